"""A network with one hidden layer, which turns a row of features into a number from 0 to 1."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Singles
from ...common.values import Array, Value

BATCH = 640  # rows
MOST_PASSES = 40  # over the rows, so that a small set is not learned by heart
DECAY = 0.3
CONTRAST, TIE = 3, 0.04  # how sharply log odds, and true values, are turned into a choice


@dataclass(frozen=True)
class Hyperparameters:
    units: int
    steps: int
    rate: float = 0.01  # at its peak
    dropout: float = 0  # the share of features hidden at a time, so that none is relied on
    ranking: float = 0  # the weight of choosing each block's best row, against fitting every row


class Perceptron(Value):
    bounds: Array  # (2, inputs); a feature is held to the range that training saw
    hidden: Array  # (inputs + 1, units), with the bias last
    output: Array  # (units + 1,)

    @classmethod
    def fit(
        cls,
        blocks: Sequence[NDArray[Any]],
        targets: Sequence[Singles],
        hyperparameters: Hyperparameters,
    ) -> Self:
        """Minimise cross-entropy by AdamW. scikit-learn's has no ranking loss and no dropout."""
        rng = np.random.default_rng(0)
        rows, truths = np.concatenate(blocks), np.concatenate(targets)
        sizes = np.array(
            [len(block) for block in blocks] if hyperparameters.ranking else [1] * len(rows)
        )
        steps = min(hyperparameters.steps, 100 + MOST_PASSES * len(rows) // BATCH)
        starts, count = np.cumsum(sizes) - sizes, round(BATCH / sizes.mean())
        sample = rows[rng.integers(len(rows), size=8 * BATCH)].astype(np.float32)
        bounds = np.quantile(sample, [0.005, 0.995], axis=0).astype(np.float32)
        mean, spread = sample.clip(*bounds).mean(axis=0), sample.clip(*bounds).std(axis=0) + 1e-3
        shapes = (rows.shape[1] + 1, hyperparameters.units), (hyperparameters.units + 1,)
        layers = [rng.normal(0, (3 * s[0]) ** -0.5, s).astype(np.float32) for s in shapes]
        moments = [np.zeros((2, *shape), np.float32) for shape in shapes]

        for step in range(1, steps + 1):
            drawn = rng.integers(len(sizes), size=count)
            lengths = sizes[drawn]
            chosen = np.repeat(starts[drawn] + lengths - lengths.cumsum(), lengths)
            chosen += np.arange(len(chosen))
            inputs = _within(rows[chosen], bounds)
            inputs -= mean
            inputs /= spread
            if hyperparameters.dropout:
                kept = rng.random((count, len(mean)), np.float32) >= hyperparameters.dropout
                inputs *= np.repeat(kept / np.float32(1 - hyperparameters.dropout), lengths, axis=0)
            gradients = _gradients(layers, inputs, truths[chosen], lengths, hyperparameters.ranking)
            rate = hyperparameters.rate * min(
                step / (0.2 * steps), (steps + 1 - step) / (0.8 * steps)
            )
            for layer, gradient, (drift, power) in zip(layers, gradients, moments, strict=True):
                drift += 0.1 * (gradient - drift)
                power += 0.01 * (gradient**2 - power)
                layer -= rate * (drift / (np.sqrt(power) + 1e-8) + DECAY * layer)

        weights = layers[0][:-1] * (spread > 1.001e-3)[:, None] / spread[:, None]
        hidden = np.vstack([weights, layers[0][-1] - mean @ weights])
        return cls(bounds=bounds, hidden=hidden, output=layers[1])

    @classmethod
    def mean(cls, members: Sequence[Self]) -> Self:
        """One wider network that averages the members' log odds."""
        outputs = np.array([member.output for member in members]) / len(members)
        return cls(
            bounds=np.mean([member.bounds for member in members], axis=0),
            hidden=np.hstack([member.hidden for member in members]),
            output=np.append(outputs[:, :-1], outputs[:, -1].sum()),
        )

    def predict(self, rows: NDArray[Any]) -> Singles:
        return logistic(self.odds(rows))

    def odds(self, rows: NDArray[Any]) -> Singles:
        """The log odds of `predict`."""
        return _forward(self.hidden, self.output, _within(rows, self.bounds))[1]


def _within(rows: NDArray[Any], bounds: Singles) -> Singles:
    """A new array. With a bound for each column, `clip` is several times slower."""
    inputs = rows.astype(np.float32)
    np.minimum(np.maximum(inputs, bounds[0], out=inputs), bounds[1], out=inputs)
    return inputs


def _forward(hidden: Singles, output: Singles, inputs: Singles) -> tuple[Singles, Singles]:
    """The hidden units, and the log odds."""
    units = np.maximum(inputs @ hidden[:-1] + hidden[-1], 0)
    return units, units @ output[:-1] + output[-1]


def _gradients(
    layers: Sequence[Singles],
    inputs: Singles,
    truths: Singles,
    lengths: NDArray[np.intp],
    ranking: float,
) -> list[Singles]:
    hidden, output = layers
    units, odds = _forward(hidden, output, inputs)
    errors = (logistic(odds) - truths) / len(truths)
    if ranking:
        misplaced = shares(CONTRAST * odds, lengths) - shares(truths / TIE, lengths)
        errors += ranking * CONTRAST * misplaced / len(lengths)
    blame = np.outer(errors, output[:-1]) * (units > 0)
    return [
        np.vstack([inputs.T @ blame, blame.sum(axis=0)]),
        np.append(errors @ units, errors.sum()),
    ]


def logistic(odds: Singles) -> Singles:
    return np.asarray((1 + np.tanh(odds / 2)) / 2)


def shares(values: Singles, lengths: NDArray[np.intp]) -> Singles:
    """The softmax of each run of values."""
    starts = lengths.cumsum() - lengths
    powers = np.exp(values - np.repeat(np.maximum.reduceat(values, starts), lengths))
    return np.asarray(powers / np.repeat(np.add.reduceat(powers, starts), lengths))
