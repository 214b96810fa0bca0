"""The 90% interval that goes with a predicted quality."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..common.values import Value

ENDS = (0.05, 0.95)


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

    def around(self, quality: float) -> tuple[float, float]:
        low, high = (np.interp(quality, self.levels, ends) for ends in (self.lows, self.highs))
        return min(float(low), quality), max(float(high), quality)
