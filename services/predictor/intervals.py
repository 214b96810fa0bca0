"""The 90% interval that goes with a predicted quality."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..common.arrays import Floats
from ..common.values import Value

ENDS = (0.05, 0.95)
_COVERAGE = 0.95  # more than is promised, since a few sets understate how sets differ
_MOST_STRETCH = 2  # beyond which an interval says little


class Intervals(Value):
    """At each predicted level, the range that the true quality kept to."""

    levels: list[float]
    lows: list[float]
    highs: list[float]

    @classmethod
    def fit(cls, predicted: ArrayLike, true: ArrayLike, bins: int) -> Self:
        predicted, true = np.asarray(predicted), np.asarray(true)
        groups = np.array_split(np.argsort(predicted), bins)
        lows, highs = np.transpose([np.quantile(true[rows], ENDS) for rows in groups])
        levels = [float(predicted[rows].mean()) for rows in groups]
        return cls(levels=levels, lows=lows.tolist(), highs=highs.tolist())

    @classmethod
    def across(cls, sets: Sequence[Floats]) -> Self:
        """From each set's (predicted, true) rows, stretched to hold on a set that was not seen.

        A user's images are a new set. So the intervals are stretched as far as it takes for those
        of the other sets to cover each set in turn.
        """
        stretch = 1.0
        for left_out, pairs in enumerate(sets if len(sets) > 1 else ()):
            others = cls._pooled([*sets[:left_out], *sets[left_out + 1 :]])
            while stretch < _MOST_STRETCH and others._stretched(stretch)._covers(pairs) < _COVERAGE:
                stretch = round(stretch + 0.1, 1)
        return cls._pooled(sets)._stretched(stretch)

    @classmethod
    def _pooled(cls, sets: Sequence[Floats]) -> Self:
        predicted, true = np.concatenate(sets).T
        return cls.fit(predicted, true, bins=min(1 + len(true) // 60, 24))

    def _stretched(self, factor: float) -> Self:
        lows, highs = np.power(self.lows, factor), 1 - np.subtract(1, self.highs) / factor
        return type(self)(levels=self.levels, lows=lows.tolist(), highs=highs.tolist())

    def _covers(self, pairs: Floats) -> float:
        low, high = (np.interp(pairs[:, 0], self.levels, ends) for ends in (self.lows, self.highs))
        return float(np.mean((low <= pairs[:, 1]) & (pairs[:, 1] <= high)))

    def around(self, quality: float) -> tuple[float, float]:
        low, high = (np.interp(quality, self.levels, ends) for ends in (self.lows, self.highs))
        return min(float(low), quality), max(float(high), quality)
