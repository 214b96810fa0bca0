"""The multiple-choice knapsack, solved greedily along each image's concave hull."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...common.arrays import Floats, Indices


@dataclass(frozen=True)
class Steps:
    """Upgrades in the order to buy them. Each moves one row from its last option to `option`."""

    row: Indices
    option: Indices
    cost: Floats
    gain: Floats

    @classmethod
    def best_first(cls, costs: Floats, gains: Floats, least_gain: float) -> Self:
        """Order by gain per cost. Both are (rows, options), and a NaN gain is not on offer."""
        rows = np.arange(len(costs))
        paid, gained = np.zeros((2, len(rows), 1))
        steps = []
        for _ in range(costs.shape[1]):
            extra_cost, extra_gain = costs[rows] - paid, gains[rows] - gained
            worthwhile = (extra_cost > 0) & (extra_gain >= least_gain)
            rate = np.divide(extra_gain, extra_cost, np.zeros(extra_cost.shape), where=worthwhile)
            rising = np.flatnonzero(worthwhile.any(axis=1))
            rows, option = rows[rising], rate[rising].argmax(axis=1)
            steps.append((rows, option, extra_cost[rising, option], extra_gain[rising, option]))
            paid, gained = costs[rows, option, None], gains[rows, option, None]
        row, option, cost, gain = map(np.concatenate, zip(*steps, strict=True))
        sequence = np.argsort(-gain / cost, kind="stable")
        return cls(row[sequence], option[sequence], cost[sequence], gain[sequence])

    def within(self, budget: float, wanted_gain: float = np.inf) -> Self:
        """The leading steps that the budget covers, up to the one that reaches the wanted gain."""
        affordable = int(np.searchsorted(self.cost.cumsum(), budget + 1e-6, side="right"))
        needed = np.searchsorted(np.maximum.accumulate(np.r_[0, self.gain.cumsum()]), wanted_gain)
        end = min(affordable, int(needed))
        return type(self)(self.row[:end], self.option[:end], self.cost[:end], self.gain[:end])

    def first_of_each(self, budget: float) -> Self:
        """Each row's first step, passing over those that the budget no longer covers."""
        firsts, kept = np.sort(np.unique(self.row, return_index=True)[1]), []
        for step, cost in zip(firsts.tolist(), self.cost[firsts].tolist(), strict=True):
            if cost <= budget:
                kept.append(step)
                budget -= cost
        return type(self)(self.row[kept], self.option[kept], self.cost[kept], self.gain[kept])

    def choices(self) -> tuple[Indices, Indices]:
        """The rows in order of their first step, and the option that each ends on."""
        rows, first = np.unique(self.row, return_index=True)
        last = len(self.row) - 1 - np.unique(self.row[::-1], return_index=True)[1]
        sequence = np.argsort(first)
        return rows[sequence], self.option[last][sequence]

    @property
    def last_rate(self) -> float:
        """The gain for its cost of the last step, which any other use of the money must beat."""
        return float(self.gain[-1] / self.cost[-1]) if len(self.row) else 0

    def rates(self, rows: Indices) -> Floats:
        """Each row's gain for its cost, over all its steps."""
        return np.bincount(self.row, self.gain)[rows] / np.bincount(self.row, self.cost)[rows]
