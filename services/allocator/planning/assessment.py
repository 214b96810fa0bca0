"""What is believed about a batch now: how good each mask is, and how far off the target."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Floats
from ...common.choices import ITEM_KINDS
from ..model.correction import EVIDENCE, KNOTS, Correction, hats
from ..model.options import BatchOptions
from ..model.plan import QualityReport
from ..model.summaries import APPROVED, NO_TASK, Rows, Table
from ..quality_control.audit import Audit
from ..quality_control.calibration import Calibration
from .control import QualityControl

_SHARED_ERROR = 0.5  # the part of a mask's uncertainty that a batch does not average away
_CHECKS_TO_HALVE = 10  # the variance of that part
_MARGINS = (0.005, 0.03)  # above the target


class Assessment:
    def __init__(
        self, options: BatchOptions, table: Table, quality_control: QualityControl
    ) -> None:
        self.options, self.rows = options, table.rows
        self.images = int(self.rows["has_mask"].sum())
        self.audit = Audit.of(self.rows, options)
        self.calibration = Calibration.of(table, quality_control.trust, options)
        self._auditors_sharpness = 1 if options.trusted_workers else self.calibration.sharpness
        correction = self.calibration.correction
        self.idle_approval = _idle_approval(correction, self.rows, quality_control.careless)
        self.correction = self._levelled(self._with_approvals_doubted(correction))
        self.quality = stated(self.correction, self.rows["evidence"], self.rows["quality"])
        self.prospects = self.calibration.prospects(self.rows["prospects"].astype(float))
        self.prospects[:, [kind not in options.kinds for kind in ITEM_KINDS]] = np.nan

    @cached_property
    def report(self) -> QualityReport:
        rows, mean = self.rows, float(self.quality.sum()) / self.images
        checked = int(((rows["spot_answers"] > 0) | ~np.isnan(rows["audit_agreement"])).sum())
        if self.audit.is_complete:
            report = self.audit.report(self.quality).moved_to(mean)
        else:
            spread = rows["spread"].astype(float)
            shared = _SHARED_ERROR * spread.sum() / np.sqrt(1 + checked / _CHECKS_TO_HALVE)
            error = float(np.hypot(np.linalg.norm(spread), shared)) / self.images
            report = QualityReport(mean=mean, low=max(mean - error, 0), high=min(mean + error, 1))
        unfamiliarity = float(rows["unfamiliarity"].sum()) / self.images
        return report.model_copy(update={"checked_images": checked, "unfamiliarity": unfamiliarity})

    @cached_property
    def gain_under_way(self) -> float:
        """What the open tasks are expected to add to the mean."""
        rows = np.flatnonzero(self.rows["pending"] != NO_TASK)
        gains = self.prospects[rows, self.rows["pending"][rows]] - self.quality[rows]
        return float(np.fmax(gains, 0).sum()) / self.images

    @property
    def masks_are_fixed(self) -> bool:
        """While an audit is under way, and once it has found the target met."""
        if self.audit.is_complete:
            return self._steering_mean >= (self.options.target_quality or 0)
        return bool(len(self.audit.members))

    def wanted_gain(self, budget_ms: int) -> float:
        """Summed over the images."""
        if self.options.target_quality is None:
            return np.inf
        aim = self.options.target_quality + self.margin(self.audit.reserve_ms(budget_ms))
        return (aim - self._steering_mean - self.gain_under_way) * self.images

    def margin(self, audit_ms: int) -> float:
        """How far above a target to aim. The dearer a second audit would be, the higher."""
        margin_ms = self.images * self.options.prices.ms("box")  # about what the widest one costs
        return float(np.interp(audit_ms / (audit_ms + margin_ms), (0, 1), _MARGINS))

    @property
    def _steering_mean(self) -> float:
        """The auditors' own errors lower their agreement, but are no reason to buy more."""
        return self.report.mean / (self._auditors_sharpness if self.audit.is_complete else 1)

    def _with_approvals_doubted(self, correction: Correction) -> Correction:
        is_approved = self.rows["evidence"] == APPROVED
        loss = self.idle_approval[is_approved].mean() if is_approved.any() else 0
        return correction.model_copy(
            update={"levels": correction.levels | Correction.of({"approved": KNOTS - loss}).levels}
        )

    def _levelled(self, correction: Correction) -> Correction:
        """Every answer corrects the predictor, but an audit alone is unbiased."""
        rows = self.rows[self.rows["has_mask"]]
        audited = rows[~np.isnan(rows["audit_agreement"])]
        if not len(audited):
            return correction
        weights = hats(rows["quality"]) @ np.eye(len(EVIDENCE))[rows["evidence"]]
        quality = stated(correction, self.rows["evidence"], self.rows["quality"])
        if self.audit.is_complete:
            return correction.levelled(weights.T, self.audit.report(quality).mean * self.images)
        last = audited[audited["audit"] == audited["audit"].max()]
        expected = stated(correction, last["audit_evidence"], last["audit_predicted"])
        errors = last["audit_agreement"] / self._auditors_sharpness - expected
        bias = errors.sum() / (len(errors) + 2)  # a first answer or two move it less
        levels = {name: correction.apply(name, KNOTS) for name in EVIDENCE}
        return Correction.of(
            {
                name: level + bias * (name not in ("drawn", "particular"))
                for name, level in levels.items()
            }
        )


def _idle_approval(correction: Correction, rows: Rows, careless: Floats) -> Floats:
    """The quality likely to be lost where one person approved the computer's own mask.

    The idle approve any mask and the careful only good ones, so the more often the computer is
    wrong in this batch, the less an approval shows.
    """
    is_alone = (
        (rows["evidence"] == APPROVED) & (rows["first_tasks"] == 1) & ~rows["confirmed_twice"]
    )
    expected = correction.apply("auto", rows["first_quality"])
    chance = careless / np.maximum(careless + (1 - careless) * expected, 1e-6)
    return np.where(is_alone, chance * np.maximum(rows["quality"] - expected, 0), 0)


def stated(correction: Correction, evidence: NDArray[np.int8], quality: Floats) -> Floats:
    stated = np.zeros(len(quality))
    for code, name in enumerate(EVIDENCE):
        stated[evidence == code] = correction.apply(name, quality[evidence == code])
    return stated
