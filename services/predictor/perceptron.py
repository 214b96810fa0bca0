"""A network with one hidden layer, which turns a row of network features into a probability."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..common.values import Array, Value
from .features import Singles

BATCH, PEAK_RATE, DECAY = 512, 5e-3, 0.3


class Perceptron(Value):
    hidden: Array  # (inputs + 1, units), with the bias last
    output: Array  # (units + 1,)

    @classmethod
    def fit(cls, rows: NDArray[Any], targets: Singles, units: int, steps: int) -> Self:
        """Minimise cross-entropy by AdamW. scikit-learn's would need the rows in full precision."""
        rng = np.random.default_rng(0)
        sample = rows[rng.integers(len(rows), size=8 * BATCH)].astype(np.float32)
        mean, spread = sample.mean(axis=0), sample.std(axis=0) + 0.01
        shapes = (rows.shape[1] + 1, units), (units + 1,)
        layers = [np.float32(rng.normal(0, (3 * s[0]) ** -0.5, s)) for s in shapes]
        moments = [np.zeros((2, *shape), np.float32) for shape in shapes]
        for step in range(1, steps + 1):
            chosen = rng.integers(len(rows), size=BATCH)
            inputs = (rows[chosen].astype(np.float32) - mean) / spread
            rate = PEAK_RATE * min(step / (0.2 * steps), (steps + 1 - step) / (0.8 * steps))
            gradients = _gradients(*layers, inputs, targets[chosen])
            for layer, gradient, (drift, power) in zip(layers, gradients, moments, strict=True):
                drift += 0.1 * (gradient - drift)
                power += 0.01 * (gradient**2 - power)
                layer -= rate * (drift / (np.sqrt(power) + 1e-8) + DECAY * layer)
        weights = layers[0][:-1] / spread[:, None]
        return cls(hidden=np.vstack([weights, layers[0][-1] - mean @ weights]), output=layers[1])

    @classmethod
    def mean(cls, members: Sequence[Self]) -> Self:
        """One wider network that averages the members' log odds."""
        outputs = np.array([member.output for member in members]) / len(members)
        return cls(
            hidden=np.hstack([member.hidden for member in members]),
            output=np.append(outputs[:, :-1], outputs[:, -1].sum()),
        )

    def predict(self, rows: NDArray[Any]) -> Singles:
        return _forward(self.hidden, self.output, np.asarray(rows, np.float32))[1]


def _forward(hidden: Singles, output: Singles, inputs: Singles) -> tuple[Singles, Singles]:
    units = np.maximum(inputs @ hidden[:-1] + hidden[-1], 0)
    return units, (1 + np.tanh((units @ output[:-1] + output[-1]) / 2)) / 2


def _gradients(
    hidden: Singles, output: Singles, inputs: Singles, targets: Singles
) -> list[Singles]:
    units, predicted = _forward(hidden, output, inputs)
    errors = (predicted - targets) / len(targets)
    blame = np.outer(errors, output[:-1]) * (units > 0)
    return [
        np.vstack([inputs.T @ blame, blame.sum(axis=0)]),
        np.append(errors @ units, errors.sum()),
    ]
