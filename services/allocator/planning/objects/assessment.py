"""What is believed about a batch of many objects now, and what each task would add.

Panoptic quality is twice the matches' summed Jaccard index, over the objects found plus the true
ones. So gains are counted in that sum, and removing a false object gains half the present quality.
"""

from functools import cached_property

import numpy as np

from ....common.arrays import Floats
from ....common.choices import ITEM_KINDS
from ...model.correction import KNOTS, Correction
from ...model.expectations import AFTER_CLICKS, POOR_MATCH
from ...model.options import BatchOptions
from ...model.plan import QualityReport
from ...model.summaries import AUTO, BOX, CHECK, CLICK, NO_TASK, OUTLINE, PICK, Table
from ...model.tally import Score, Tally
from ...quality_control.calibration import Calibration
from ..assessment import stated
from ..control import QualityControl
from ..strategies import task_prices
from .audit import ViewAudit
from .errors import ExpectedErrors
from .outlines import chance_of_poor, outline_correction
from .views import Views

TARGET_MARGIN = 0.015
_NOTHING_THERE = 0.5  # of false masks. The others show part of an object, or two
_UNCHECKED, _CHECKED = 0.15, 0.04  # half the width of the interval, with no answers and with many
_FINDS_TO_HALVE = 5


class ObjectAssessment:
    def __init__(
        self,
        options: BatchOptions,
        table: Table,
        views: Views,
        control: QualityControl,
        left_ms: int,
    ) -> None:
        self.options, self.rows, self.views = options, table.rows, views
        self.calibration = Calibration.of(table, control.trust, options)
        self.errors = ExpectedErrors.of(views, self.rows, control.trust, options)
        self.audit = ViewAudit(options, views, self.rows, self.errors)
        self._left_ms = left_ms
        self.is_audited = self.audit.is_complete(left_ms)
        self._chance = self.rows["chance"].astype(float)
        own = Tally((self._chance > 0).sum(), self._chance.sum())
        self._tally = Tally(*np.sum([own, *(s.tally for s in views.surveys)], axis=0).tolist())

        counts = self.errors.correction
        levels = self.calibration.correction.levels
        if options.learns:
            levels = levels | outline_correction(table, control.trust, counts.false).levels
        self.correction = Correction(levels=levels, counts=counts)
        auto_share = self._chance @ (self.rows["evidence"] == AUTO) / max(own.real, 1e-6)
        self._bias = self.audit.bias(self.correction, self._score(), auto_share)
        if bias := self._bias:
            auto = Correction.of({"auto": self.correction.apply("auto", KNOTS) + bias.outline})
            self.correction = Correction(
                levels=self.correction.levels | auto.levels,
                counts=counts.model_copy(
                    update={"precision": bias.precision, "recall": bias.recall}
                ),
            )
        self.score = self._score()
        # What a gain is divided by, to give panoptic quality.
        self.objects = max((own.found + self._tally.real_and_true(counts)[1]) / 2, 1)

    @property
    def report(self) -> QualityReport | None:
        """None while there is no telling how many objects the other images hold."""
        is_blind = not any(each.finder for each in self.views.surveys) and not self.views.seen.all()
        if is_blind or not self._tally.found:
            return None
        checked = sum(
            any(f.counts and (f.is_random or f.audited) for f in survey.finds.values())
            for survey in self.views.surveys
        )
        checked = len(self.views.surveys) if self.views.seen.all() else checked
        margin = _CHECKED + (_UNCHECKED - _CHECKED) / np.sqrt(1 + 3 * checked / _FINDS_TO_HALVE)
        if self.is_audited and self._bias:
            margin = self._bias.margin
        mean = self.score.quality
        return QualityReport(
            mean=mean,
            low=max(mean - margin, 0),
            high=min(mean + margin, 1),
            basis="audited" if self.is_audited else "predicted",
            audited_images=len(self.audit.members) * self.is_audited,
            checked_images=checked,
            **self.score._asdict(),
        )

    @property
    def masks_are_fixed(self) -> bool:
        """While an audit is under way, and once it has found the target met."""
        if self.is_audited:
            return self.score.quality >= (self.options.target_quality or 0)
        members = self.audit.members
        return any(each.is_open for each in members) or bool(
            members and self.audit.lacking(self._left_ms)
        )

    @property
    def wanted_gain(self) -> float:
        if self.options.target_quality is None:
            return np.inf
        aim = self.options.target_quality + TARGET_MARGIN
        return (aim - self.score.quality - self.gain_under_way) * self.objects

    @cached_property
    def view_gains(self) -> Floats:
        return self._find_gains(self.errors.false, self.errors.missed)

    def find_prices(self) -> Floats:
        """What looking over each view is expected to cost."""
        prices, errors = self.options.prices, self.errors
        actions = errors.false + errors.clicks * errors.missed
        return (
            prices.ms("find") + prices.shown * 1000 * self.views.shown + prices.click_ms * actions
        )

    def _find_gains(self, false: Floats, missed: Floats) -> Floats:
        half = min(self.score.quality, self.errors.clicked) / 2
        return (false * half + missed * (self.errors.clicked - half)) / (
            1 + self.errors.correction.overlooked
        )

    def item_options(self, doubt: Floats) -> tuple[Floats, Floats]:
        """(items, kinds): expected prices, and gains if each item is false with chance `doubt`."""
        rows, real = self.rows, 1 - doubt
        quality = stated(self.correction, rows["evidence"], rows["quality"])
        prospects = self.calibration.prospects(rows["prospects"].astype(float))
        prospects[:, CLICK] += self.errors.clicked - AFTER_CLICKS
        prospects[:, [BOX, OUTLINE]] = self.correction.apply(
            "assisted", prospects[:, [BOX, OUTLINE]]
        )
        prospects[:, [kind not in self.options.kinds for kind in ITEM_KINDS]] = np.nan
        prices = np.tile(task_prices(self.options), (len(rows), 1))
        prices[:, CLICK] = self.errors.clicks * self.options.prices.click_ms

        absent = doubt * _NOTHING_THERE
        removing = absent * self.score.quality / 2
        gains = (1 - absent)[:, None] * prospects + (removing - real * quality)[:, None]
        gains[:, PICK] = real * (prospects[:, PICK] - rows["quality"]) + removing
        # A check is priced together with the clicks that follow it if the mask is poor.
        poor = real * chance_of_poor(quality)
        mended = poor + doubt - absent
        gains[:, CHECK] = 0 * prospects[:, CHECK] + removing
        if "click" in self.options.kinds:
            gains[:, CHECK] += mended * self.errors.clicked - poor * POOR_MATCH
            prices[:, CHECK] += mended * prices[:, CLICK]
        # Clicks leave a mask that is good enough as it is.
        gains[:, CLICK] = np.fmax(gains[:, CLICK], 0 * gains[:, CLICK] + gains[:, CHECK])
        return prices, gains

    @property
    def doubt(self) -> Floats:
        """The chance that each item is false."""
        return np.asarray(np.minimum((1 - self._chance) * self.errors.correction.false, 1))

    @cached_property
    def gain_under_way(self) -> float:
        """What the open tasks are expected to add."""
        rows = np.flatnonzero(self.rows["pending"] != NO_TASK)
        gains = self.item_options(self.doubt)[1][rows, self.rows["pending"][rows]]
        finds = (survey.open_find for survey in self.views.surveys)
        expected = [each.expected for each in finds if each and each.purpose == "work"]
        found = self._find_gains(*np.reshape(expected, (-1, 2)).T)
        return float(np.fmax(gains, 0).sum() + found.sum()) / self.objects

    def _score(self) -> Score:
        quality = stated(self.correction, self.rows["evidence"], self.rows["quality"])
        return self._tally.score(float(quality @ self._chance), self.correction.counts)
