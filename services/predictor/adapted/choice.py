"""Which candidate the examples' author would choose: a linear score, on top of the model's own."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Floats, Singles
from ...common.values import Array, Value
from ..learned.perceptron import shares
from .reading import Reading

# The weights of the profile's three signs and of the model's log odds, before any example is seen,
# and how firmly each is held there. Every feature of the model's own starts at 0.
START, FIRMNESS, FEATURE_FIRMNESS = (1, 0.2, 0.2, 1.5), (0.4, 12, 12, 8), 12
OWN_WEIGHT = 2  # of the model's log odds, when they stand alone
OWN = 0.3  # the say that the model's rating of the chosen mask has in its quality
TIE = 0.035  # a difference in Jaccard index that hardly matters


class Choice(Value):
    spreads: Array  # of the features, among the examples' entries
    weights: Array

    @classmethod
    def fit(
        cls, readings: Sequence[Reading], signs: Sequence[Singles], truths: Sequence[Singles]
    ) -> Self:
        """Make each example's truly best entries likeliest, in a softmax over its entries.

        Where the model was right already there is little gradient, so little changes.
        """
        from scipy.optimize import minimize

        spreads = np.vstack([reading.features for reading in readings]).std(axis=0) + 0.02
        rows = np.vstack([_rows(*pair, spreads) for pair in zip(readings, signs, strict=True)])
        lengths = np.array([len(true) for true in truths])
        wanted = shares(np.concatenate(truths) / TIE, lengths)
        start = np.r_[START, np.zeros(len(spreads))]
        give = np.r_[FIRMNESS, np.full(len(spreads), FEATURE_FIRMNESS)] ** -0.5

        def loss(steps: Floats) -> tuple[float, Floats]:
            chances = shares(rows @ (start + give * steps), lengths)
            misfit = -wanted @ np.log(chances + 1e-300)
            return misfit + steps @ steps / 2, (chances - wanted) @ rows * give + steps

        fitted = minimize(loss, 0 * start, jac=True, method="L-BFGS-B", options={"maxiter": 40})
        return cls(spreads=spreads, weights=(start + give * fitted.x).astype(np.float32))

    def qualities(self, reading: Reading, signs: Singles) -> Singles:
        """A mask that the model thought little of is not rated as highly as its own choice was."""
        scores = _rows(reading, signs, self.spreads) @ self.weights / OWN_WEIGHT
        odds = _odds(reading.ratings.qualities)
        odds = scores - scores.max() + (OWN * odds[scores.argmax()] + (1 - OWN) * odds.max())
        return np.asarray((1.04 / (1 + np.exp(-odds.clip(-30))) - 0.02).clip(1e-4, 1), np.float32)


def _rows(reading: Reading, signs: Singles, spreads: Singles) -> NDArray[np.float64]:
    own = (reading.features / spreads).clip(-3, 3)
    return np.column_stack([signs, _odds(reading.ratings.qualities), own]).astype(np.float64)


def _odds(qualities: Singles) -> Singles:
    return np.asarray(np.log((qualities + 0.02) / (1.02 - qualities)))
