"""A random sample of masks is redrawn, to put an interval on the quality of the rest.

The estimate is prediction-powered (Angelopoulos et al., 2023): the predictions cover every mask,
and the sample measures their bias.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ...common.arrays import Flags, Floats, Indices
from ..model.options import BatchOptions
from ..model.plan import QualityReport
from ..model.summaries import Rows

SMALLEST_AUDIT = 5
MOST_AUDITS = 3

Z_90 = 1.645
_UNSEEN_FAILURES = 0.5


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


def student_t(freedom: int) -> float:
    """The half width of a 90% interval, in standard errors that were themselves estimated."""
    return Z_90 + (Z_90**3 + Z_90) / (4 * freedom)


def estimate(predicted: Floats, agreement: Floats, unaudited: Floats) -> Interval:
    """The mean agreement that the unaudited masks would show, given their predicted quality."""
    size = len(agreement)
    centred = predicted - predicted.mean()
    slope = np.clip((centred @ agreement + 0.05) / (centred @ centred + 0.05), 0, 1)  # leans to 1
    mean = agreement.mean() + slope * (unaudited.mean() - predicted.mean())
    errors = agreement - agreement.mean() - slope * centred

    # Failures are rare and large, and a sample that happens to hold none looks too sure.
    failure = -agreement.mean() * 0.8
    freedom = max(size - 2, 1)
    variance = (errors @ errors + _UNSEEN_FAILURES * failure**2) / freedom + 1e-12
    skew = ((errors**3).sum() + _UNSEEN_FAILURES * failure**3) / size / variance**1.5
    error = math.sqrt(variance * (1 / size + 1 / len(unaudited)))
    student = student_t(freedom)
    # Cornish-Fisher: the interval leans towards the long tail.
    sampled = size / (size + len(unaudited))
    lean = skew * (1 - 2 * sampled) * (2 * Z_90**2 + 1) / (6 * math.sqrt(size))
    lean = np.clip(lean, -student / 2, student / 2)
    ends = mean + error * np.array([0, lean - student, lean + student])
    return Interval(*np.clip(ends, 0, 1).tolist())


@dataclass(frozen=True)
class Audit:
    """The audit of the masks as they stand. More work makes it an earlier one."""

    number: int  # the work bought before it, in milliseconds
    rows: Rows
    earlier: int
    spent_before_ms: int  # on earlier audits and the work that led up to them
    options: BatchOptions

    @classmethod
    def of(cls, rows: Rows, options: BatchOptions) -> Self:
        number = int(rows["work_ms"].sum())
        past = rows["audit"][(rows["audit"] >= 0) & (rows["audit"] != number)]
        spent = int(past.max(initial=0)) + len(past) * options.prices.ms("draw")
        return cls(number, rows, len(np.unique(past)), spent, options)

    @property
    def members(self) -> Indices:
        return np.flatnonzero(self.rows["audit"] == self.number)

    @property
    def is_complete(self) -> bool:
        agreement = self.rows["audit_agreement"][self.members]
        return len(agreement) >= self._least_size() and not np.isnan(agreement).any()

    @property
    def is_under_way(self) -> bool:
        return bool(len(self.members)) and not self.is_complete

    def reserve_ms(self, budget_ms: int) -> int:
        """What work must leave for the next audit: at most half of what there was to share."""
        spent = self.spent_before_ms
        if len(self.members):
            spent = self.number + int((self.rows["audit"] >= 0).sum()) * self._price
        return self._size((budget_ms - spent) // 2) * self._price

    def still_to_draw(self, left_ms: int) -> Indices:
        """The sample's images that have no task yet. The same masks always give the same sample."""
        size = self._size(left_ms + len(self.members) * self._price)
        rng = np.random.default_rng([self.options.seed, self.number])
        shuffled = rng.permutation(len(self.rows))
        sample: Indices = shuffled[np.isin(shuffled, self._frame())][:size]
        return np.extract(self.rows["audit"][sample] < 0, sample)

    def report(self, quality: Floats) -> QualityReport:
        """Audited and accepted images count as they stand. The sample speaks for the others."""
        rows, members = self.rows, self.members
        unaudited = self._unaudited
        totals = np.full(3, quality[~unaudited].sum())
        if unaudited.any():
            interval = estimate(
                rows["audit_predicted"][members].astype(float),
                rows["audit_agreement"][members].astype(float),
                rows["quality"][unaudited].astype(float),
            )
            totals += unaudited.sum() * np.array(interval)
        mean, low, high = (totals / rows["has_mask"].sum()).tolist()
        return QualityReport(
            mean=mean, low=low, high=high, basis="audited", audited_images=len(members)
        )

    @property
    def _price(self) -> int:
        return self.options.prices.ms("draw")

    def _frame(self) -> Indices:
        return np.flatnonzero(self._unaudited | (self.rows["audit"] == self.number))

    @property
    def _unaudited(self) -> Flags:
        """Those that the sample speaks for. Nothing is spent on a mask that has been accepted."""
        return np.asarray(self.rows["has_mask"] & (self.rows["audit"] < 0) & ~self.rows["accepted"])

    def full_price_ms(self) -> int:
        """What is left to pay for the next audit, if there were a target and money enough."""
        return max(self._largest_size() - len(self.members), 0) * self._price

    def _largest_size(self) -> int:
        if "draw" not in self.options.kinds:
            return 0
        half = max(math.ceil(len(self._frame()) / 2), self._least_size())
        return min(self.options.audit_size, half, len(self._frame()))

    def _least_size(self) -> int:
        return max(min(SMALLEST_AUDIT, self.options.audit_size, len(self._frame())), 1)

    def _size(self, money_ms: int) -> int:
        if self.options.target_quality is None or self.earlier >= MOST_AUDITS:
            return 0
        size = min(self._largest_size(), money_ms // self._price)
        return size if size >= self._least_size() else 0
