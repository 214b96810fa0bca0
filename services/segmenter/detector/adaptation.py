"""Corrects the shipped log odds by what people have said: a Gaussian process on top of them.

The correction can shift and tilt the odds, shift those of a category or a size, and favour
looks like those of real objects. It starts at zero. How far it may go is chosen by the evidence,
in Laplace's approximation, so examples that agree with the shipped model change little.
"""

from itertools import product
from typing import NamedTuple, Self

import numpy as np
from pydantic import model_validator
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit, log_expit

from ...common.arrays import Flags, Floats, Indices
from ...common.values import Array, Value

MOST_ROWS = 600  # fitting takes the cube of this
LEVEL_SPREADS, LOOK_SPREADS = (0.3, 1.5), (0.3, 1.0, 3.0)  # in log odds
SURPRISE = 3  # the log evidence that each step to a wider spread must earn
# Proposals on one image err together, most of all those of one category. That says nothing of other
# images.
IMAGE_SPREAD, GROUP_SPREAD = 0.6, 1.0
LOOK_REACH = 0.35  # the fall in cosine over which looks stop being alike
SIZE_REACH = 1.5  # the same for the log of areas
NEWTON_STEPS = 12


class Rows(NamedTuple):
    """Proposals, as the correction sees them."""

    log_odds: Floats
    categories: Indices
    sizes: Floats  # the log of the share of its image
    appearances: Floats


class Adaptation(Value):
    log_odds: Array
    categories: Array
    sizes: Array
    appearances: Array  # int8
    weights: Array
    spreads: tuple[float, float]

    @model_validator(mode="after")
    def _has_whole_rows(self) -> Self:
        columns = self.log_odds, self.categories, self.sizes, self.weights
        if any(column.shape != self.appearances.shape[:-1] for column in columns):
            raise ValueError("Its arrays differ in length.")
        return self

    @classmethod
    def fit(cls, rows: Rows, is_real: Flags, images: Indices) -> Self:
        """Of too many rows, those that are spread evenly through the list are used."""
        chosen = np.unique(np.linspace(0, len(is_real) - 1, MOST_ROWS).round().astype(int))
        rows, is_real, images = Rows(*(it[chosen] for it in rows)), is_real[chosen], images[chosen]
        levels, looks = _kernels(rows, rows)
        is_same = rows.categories[:, None] == rows.categories
        together = (IMAGE_SPREAD**2 + GROUP_SPREAD**2 * is_same) * (images[:, None] == images)
        fits = []
        for (steps, level), (more, look) in product(*map(enumerate, (LEVEL_SPREADS, LOOK_SPREADS))):
            kernel = level**2 * levels + look**2 * looks + together
            evidence, weights = _laplace(kernel, rows.log_odds, is_real)
            fits.append((evidence - SURPRISE * (steps + more), weights, (level, look)))
        _, weights, spreads = max(fits, key=lambda fit: fit[0])
        scaled = 127 * rows.appearances / np.abs(rows.appearances).max(axis=1, keepdims=True)
        return cls(
            log_odds=rows.log_odds,
            categories=rows.categories,
            sizes=rows.sizes,
            appearances=np.rint(scaled).astype(np.int8),
            weights=weights,
            spreads=spreads,
        )

    @property
    def is_decisive(self) -> bool:
        """Whether the examples plainly disagree with the shipped odds."""
        return self.spreads != (LEVEL_SPREADS[0], LOOK_SPREADS[0])

    def corrected(self, rows: Rows) -> Floats:
        appearances = self.appearances / np.linalg.norm(self.appearances, axis=1, keepdims=True)
        levels, looks = _kernels(
            rows, Rows(self.log_odds, self.categories, self.sizes, appearances)
        )
        kernel = self.spreads[0] ** 2 * levels + self.spreads[1] ** 2 * looks
        return np.asarray(rows.log_odds + kernel @ self.weights)


def _kernels(first: Rows, second: Rows) -> tuple[Floats, Floats]:
    is_same = first.categories[:, None] == second.categories
    levels = 1 + np.outer(first.log_odds, second.log_odds) / 16 + is_same / 2
    levels += 2 * np.exp(-(((first.sizes[:, None] - second.sizes) / SIZE_REACH) ** 2) / 2)
    alike = np.exp((first.appearances @ second.appearances.T - 1) / LOOK_REACH)
    return levels, alike * is_same


def _laplace(kernel: Floats, prior: Floats, is_real: Flags) -> tuple[float, Floats]:
    """The log evidence, and the weights that the kernel turns into the likeliest correction."""
    signs = np.where(is_real, 1, -1)

    def objective(weights: Floats) -> float:
        shift = kernel @ weights
        return float(log_expit(signs * (prior + shift)).sum() - weights @ shift / 2)

    weights = np.zeros(len(prior))
    for _ in range(NEWTON_STEPS):
        shift = kernel @ weights
        chances = expit(prior + shift)
        roots = np.sqrt(chances * (1 - chances))
        factor = cho_factor(np.eye(len(prior)) + roots[:, None] * kernel * roots)
        pull = roots**2 * shift + is_real - chances
        step = pull - roots * cho_solve(factor, roots * (kernel @ pull)) - weights
        # A full step overshoots where the examples flatly contradict the shipped odds.
        before = objective(weights)
        weights = max((weights + step / 2**halvings for halvings in range(6)), key=objective)
        if objective(weights) - before < 1e-2:
            break
    return objective(weights) - float(np.log(factor[0].diagonal()).sum()), weights
