"""What is believed about a batch now: how good each mask is, and how far off the target."""

from functools import cached_property

import numpy as np

from ...common.arrays import Floats
from ..model.options import BatchOptions
from ..model.plan import QualityReport
from ..model.summaries import ASSISTED, NO_TASK, Table
from ..quality_control.audit import Audit
from ..quality_control.calibration import Calibration
from .control import QualityControl

_SHARED_ERROR = 0.5  # the part of a mask's uncertainty that a batch does not average away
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
        self.quality = quality_control.discount(self._calibrated_quality())
        self.prospects = self.calibration.prospects(self.rows["prospects"].astype(float))

    @cached_property
    def report(self) -> QualityReport:
        if self.audit.is_complete:
            return self.audit.report(self.quality)
        mean = float(self.quality.sum()) / self.images
        spread = self.rows["spread"].astype(float)
        error = float(np.hypot(np.linalg.norm(spread), _SHARED_ERROR * spread.sum())) / self.images
        return QualityReport(mean=mean, low=max(mean - error, 0), high=min(mean + error, 1))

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
        """Summed over the images. The dearer a second audit would be, the higher the aim."""
        if self.options.target_quality is None:
            return np.inf
        audit_ms = self.audit.reserve_ms(budget_ms)
        margin_ms = self.images * self.options.prices.ms("box")  # about what the widest one costs
        margin = float(np.interp(audit_ms / (audit_ms + margin_ms), (0, 1), _MARGINS))
        aim = self.options.target_quality + margin
        return (aim - self._steering_mean - self.gain_under_way) * self.images

    @property
    def _steering_mean(self) -> float:
        """The auditors' own errors lower their agreement, but are no reason to buy more."""
        return self.report.mean / (self._auditors_sharpness if self.audit.is_complete else 1)

    def _calibrated_quality(self) -> Floats:
        """Corrected by every answer, then levelled by the last audit, which alone is unbiased."""
        rows = self.rows
        quality = self.calibration.quality(rows["quality"].astype(float), rows["basis"])
        audited = rows[~np.isnan(rows["audit_agreement"])]
        if len(audited):
            last = audited[audited["audit"] == audited["audit"].max()]
            expected = self.calibration.quality(last["audit_predicted"], last["audit_basis"])
            errors = last["audit_agreement"] / self._auditors_sharpness - expected
            bias = errors.sum() / (len(errors) + 2)  # a first answer or two move it less
            quality = np.clip(quality + bias * (rows["basis"] <= ASSISTED), 0, 1)
        return np.asarray(quality * rows["has_mask"])
