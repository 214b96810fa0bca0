"""Where the examples' author draws the edge: a logistic regression, on top of the tracer."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ...common.arrays import Singles
from ...common.values import Array, Value
from ..learned.canvas import Canvas
from ..learned.perceptron import Perceptron, logistic

PIXELS = 600  # drawn from each example's band
WORTH = 30  # neighbours err together, so they count as this many
FIRMNESS = 6  # with which each weight is held at 0
STEPS = 5


class Band(NamedTuple):
    """The pixels of a canvas that are in question."""

    odds: Singles  # that each is inside, by the model
    rows: Singles

    @classmethod
    def of(cls, canvas: Canvas, tracer: Perceptron, wanted: Singles) -> Self:
        """`wanted` is the profile's map."""
        odds = tracer.odds(canvas.features)
        rows = np.column_stack([odds, canvas.read(wanted), canvas.features, canvas.looks])
        return cls(odds, rows)


class Edge(Value):
    bounds: Array  # (2, inputs); an input is held to the range that the examples had
    weights: Array  # with the bias last

    @classmethod
    def fit(cls, bands: Sequence[Band], truths: Sequence[Singles]) -> Self:
        """By Newton's method. scikit-learn's regression cannot start from given odds."""
        odds, rows = (np.concatenate(column) for column in zip(*bands, strict=True))
        inside, bounds = np.concatenate(truths), np.quantile(rows, [0.005, 0.995], axis=0)
        rows = rows.clip(*bounds.astype(np.float32))
        mean, spread = rows.mean(axis=0), rows.std(axis=0) + 0.05
        inputs = np.c_[(rows - mean) / spread, np.ones(len(rows), np.float32)]
        firmness = FIRMNESS * len(rows) / (WORTH * len(bands))
        weights = np.zeros(inputs.shape[1], np.float32)
        for _ in range(STEPS):
            chances = logistic(odds + inputs @ weights)
            gradient = (chances - inside) @ inputs + firmness * weights
            # The floor keeps a step short where the tracer is sure and wrong.
            scaled = inputs * np.sqrt(np.maximum(chances * (1 - chances), 0.05))[:, None]
            curvature = scaled.T @ scaled + firmness * np.eye(len(weights))
            weights -= np.linalg.solve(curvature, gradient)
        slopes = weights[:-1] / spread
        return cls(
            bounds=bounds.astype(np.float32), weights=np.r_[slopes, weights[-1] - mean @ slopes]
        )

    def odds(self, band: Band) -> Singles:
        shift = band.rows.clip(*self.bounds) @ self.weights[:-1] + self.weights[-1]
        return np.asarray(band.odds + shift)
