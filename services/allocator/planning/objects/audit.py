"""Random windows are labelled afresh, to put an interval on precision, recall and outlines.

As for one object, the predictions cover everything and the sample measures their bias.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ....common.arrays import Floats
from ....common.masks.geometry import Box
from ...model.correction import Correction
from ...model.options import BatchOptions
from ...model.summaries import Rows
from ...model.survey_summaries import FindSummary
from ...model.surveys import Audited
from ...model.tally import Score
from ...quality_control.audit import MOST_AUDITS, SMALLEST_AUDIT, Z_90, student_t
from .errors import ExpectedErrors
from .views import Views

_OBJECTS_A_WINDOW = 8  # many small windows say more than a few whole images
_LARGEST_SHARE = 0.25  # of the batch
_ALLOWANCE = 4  # times what a window is expected to take. One left unfinished shows nothing
# Fresh labels come from clicks, so they are not the truth either, and they resemble the computer's.
_AUDITORS_ERROR, _AUDITORS_FLATTERY = 0.025, 0.025


class Window(NamedTuple):
    survey: int  # its place
    box: Box
    weight: float  # one over the chance of drawing it


class Bias(NamedTuple):
    precision: float = 0
    recall: float = 0
    outline: float = 0  # of the computer's own masks
    margin: float = 0  # half the width of the interval on panoptic quality


class ViewAudit:
    """The audit of the masks as they stand. More work makes it an earlier one."""

    def __init__(
        self, options: BatchOptions, views: Views, rows: Rows, errors: ExpectedErrors
    ) -> None:
        self._options, self._views = options, views
        finds = [each for survey in views.surveys for each in survey.finds.values()]
        bought = [each for each in finds if each.purpose in ("work", "redundancy")]
        self.number = int(rows["work_ms"].sum()) + sum(each.price_ms for each in bought)
        self._finds = [each for each in finds if each.purpose == "audit"]
        self.members = [each for each in self._finds if each.audit == self.number]
        self._last = max((each.audit for each in self._finds), default=0)

        objects = views.shown + errors.missed + 1
        is_open = np.array([not (each.is_example or each.failed) for each in views.surveys], bool)
        self._sizes = np.bincount(views.survey, objects, len(views.surveys)) * is_open
        self._across = np.round(np.sqrt(self._sizes / _OBJECTS_A_WINDOW)).clip(1).astype(int)
        self._windows = int((self._across**2 * (self._sizes > 0)).sum())
        each = self._sizes.sum() / max(self._windows, 1)
        adding_ms = each * errors.clicks * options.prices.click_ms
        self.price_ms: int = round(options.prices.looking_ms(0) + adding_ms)
        self.allowance_ms: int = round(_ALLOWANCE * adding_ms)

    def is_complete(self, left_ms: int) -> bool:
        is_answered = not any(each.is_open for each in self.members)
        is_enough = len(self._results(self.members)) >= max(self._least_size(), 1)
        return is_answered and is_enough and not self.lacking(left_ms)

    def lacking(self, left_ms: int) -> int:
        """How many more windows to draw, as far as the money goes."""
        earlier = {each.audit for each in self._finds} - {self.number}
        if self._options.target_quality is None or len(earlier) >= MOST_AUDITS:
            return 0
        affordable = len(self.members) + max(left_ms - self.allowance_ms // 2, 0) // self.price_ms
        size = min(self._largest_size(), affordable)
        return max(size - len(self.members), 0) if size >= self._least_size() else 0

    def reserve_ms(self, left_ms: int) -> int:
        """What work must leave for the next audit: at most half of what there was to share."""
        windows = self.lacking((left_ms + self.number - self._last) // 2)
        return windows * self.price_ms + self.allowance_ms // 2 if windows else 0

    def full_price_ms(self) -> int:
        return max(self._largest_size() - len(self.members), 0) * self.price_ms

    def draw(self, count: int) -> Iterator[Window]:
        """Each object is about as likely as any other to be in the next window."""
        chances = self._sizes / max(self._sizes.sum(), 1e-9)
        for place in range(len(self.members), len(self.members) + count):
            rng = np.random.default_rng([self._options.seed, self.number, place])
            survey = int(rng.choice(len(chances), p=chances))
            across, (height, width) = self._across[survey], self._views.surveys[survey].shape
            column, row = rng.integers(across, size=2)
            left, right = (np.array([column, column + 1]) * width // across).tolist()
            top, bottom = (np.array([row, row + 1]) * height // across).tolist()
            box = left, top, right - left, bottom - top
            yield Window(survey, box, float(across**2 / chances[survey]))

    def bias(self, correction: Correction, expected: Score, auto_share: float) -> Bias | None:
        """From the latest audit. `auto_share` of the real items have the computer's own mask."""
        results = self._results([each for each in self._finds if each.audit == self._last])
        if len(results) < max(self._least_size(), 1):
            return None
        sums = np.array([_sums(each, correction) for each in results])
        whole = _shifts(sums.sum(axis=0))
        without = _shifts((sums.sum(axis=0) - sums).T)  # the jackknife
        precision, recall = np.array(expected[:2])[:, None] + without[:2]
        jaccard = expected.jaccard + auto_share * without[2]
        qualities = jaccard * 2 * precision * recall / np.maximum(precision + recall, 1e-6)
        size = len(results)
        variance = qualities.var() * (size - 1) + 1 / (1 + sum(each.true for each in results)) ** 2
        student = student_t(max(size - 1, 1))
        margin = math.hypot(student * math.sqrt(variance), Z_90 * _AUDITORS_ERROR)
        return Bias._make([*whole.tolist(), margin])

    @staticmethod
    def _results(finds: list[FindSummary]) -> list[Audited]:
        return [each.audited for each in finds if each.audited and each.counts]

    def _largest_size(self) -> int:
        if "find" not in self._options.kinds or not self._sizes.any():
            return 0
        return min(
            self._options.audit_size, max(math.ceil(_LARGEST_SHARE * self._windows), SMALLEST_AUDIT)
        )

    def _least_size(self) -> int:
        return min(SMALLEST_AUDIT, self._options.audit_size)


def _sums(window: Audited, correction: Correction) -> Floats:
    real, true = window.expected.real_and_true(correction.counts)
    predicted, observed = np.reshape(window.outlines, (-1, 2)).T
    error = (observed - _AUDITORS_FLATTERY - correction.apply("auto", predicted)).sum()
    sums = window.matches, window.found, window.true, real, true, error, len(predicted)
    return np.asarray(window.weight * np.array(sums, float))


def _shifts(sums: Floats) -> Floats:
    matches, found, true, real, expected_true, error, outlines = sums
    found, true, expected_true, outlines = np.maximum([found, true, expected_true, outlines], 1e-6)
    return np.array(
        [(matches - real) / found, matches / true - real / expected_true, error / outlines]
    )
