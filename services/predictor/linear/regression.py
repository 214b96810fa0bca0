"""Multiple linear regression with M5 attribute selection, which the paper takes from WEKA."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Floats
from ...common.values import Value

RIDGE = 1e-8
COLLINEAR = 1.5  # a standardised coefficient this large only arises when two attributes cancel


class Regression(Value):
    weights: list[float]  # zero for the attributes that selection dropped
    intercept: float

    @classmethod
    def fit(cls, features: Floats, targets: Floats, select: bool = True) -> Self:
        """Least squares on (n, d) features, after M5 selection unless `select` is off."""
        means, spreads = features.mean(axis=0), features.std(axis=0)
        scale = targets.std() or 1.0
        x = (features - means) / np.where(spreads > 0, spreads, 1)
        y = (targets - targets.mean()) / scale
        kept = np.flatnonzero(spreads > 0)
        if select:
            kept = _select_m5(x, y, _drop_collinear(x, y, kept))
        weights = np.zeros(features.shape[1])
        weights[kept] = _solve(x[:, kept], y)[0] * scale / spreads[kept]
        return cls(weights=weights.tolist(), intercept=targets.mean() - weights @ means)

    def predict(self, features: Floats) -> Floats:
        return np.asarray(features @ np.array(self.weights) + self.intercept)


def _solve(x: Floats, y: Floats) -> tuple[Floats, float]:
    """The standardised coefficients, and the sum of squared errors."""
    coefficients = np.linalg.solve(x.T @ x + RIDGE * np.eye(x.shape[1]), x.T @ y)
    return coefficients.astype(np.float64), float(np.square(x @ coefficients - y).sum())


def _drop_collinear(x: Floats, y: Floats, kept: NDArray[np.intp]) -> NDArray[np.intp]:
    while (sizes := np.abs(_solve(x[:, kept], y)[0])).max(initial=0) > COLLINEAR:
        kept = np.delete(kept, sizes.argmax())
    return kept


def _select_m5(x: Floats, y: Floats, kept: NDArray[np.intp]) -> NDArray[np.intp]:
    """Drop the attribute with the smallest coefficient for as long as Akaike's criterion falls."""
    coefficients, error = _solve(x[:, kept], y)
    noise = error / max(len(y) - len(kept) - 1, 1)
    while len(kept):
        fewer = np.delete(kept, np.abs(coefficients).argmin())
        coefficients, fewer_error = _solve(x[:, fewer], y)
        if fewer_error - error >= 2 * noise:
            break
        kept, error = fewer, fewer_error
    return kept
