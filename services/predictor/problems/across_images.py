"""Holds each item against the rest of its category.

A category is a Gaussian over appearances, fitted without the item in question. How far to believe
those, and how common wrong categories are, is estimated from the data set itself. So where the
categories look alike, or nothing contradicts the labels, no item is doubted.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Floats, Indices
from ...common.messages.findings import Finding

LEAST_ITEMS = 30
SAMPLE = 8192  # items from which the spread, the sharpness and the error rate are estimated
AT_ONCE = 4096  # items; it bounds the memory
SHRINKAGE = 8  # in mean variances: only directions that vary far more are scaled down
PRIOR_ITEMS = 2  # a category's centre is found as if it also had this many average items
SHARPNESSES = np.r_[0, np.geomspace(0.5, 64, 15)]
ERROR_RATES = 0.003, 0.01, 0.02, 0.04, 0.08
USUAL_RATE = 0.01  # the mean of an exponential prior, for when the evidence is weak
LIKELY = 0.5


def compare_with_categories(findings: Sequence[Finding]) -> list[Finding]:
    """The final findings, in the same order, from those of `inspect_image` for every image."""
    final = [finding.model_copy(update={"appearance": None}) for finding in findings]
    known = [i for i, f in enumerate(findings) if f.category and f.appearance is not None]
    numbers: dict[str, int] = {}
    labels = np.array([numbers.setdefault(findings[i].category, len(numbers)) for i in known])
    if len(known) < LEAST_ITEMS or len(numbers) < 2:
        return final
    doubts = _doubts(np.array([findings[item].appearance for item in known]), labels)
    for item, doubt in zip(known, doubts.tolist(), strict=True):
        # A mask that is known to be wrong shows something else, so its look proves nothing.
        is_named = doubt > LIKELY and final[item].problem in ("", "poor mask")
        final[item] = final[item].lowered(1 - doubt, "wrong category" if is_named else "")
    return final


def _doubts(appearances: NDArray[np.int8], labels: Indices) -> Floats:
    """For each item, the chance that its category is wrong, beyond the chance that any is."""
    categories = _Categories.fit(appearances, labels)
    sample = _sample(len(labels))
    closeness = categories.closeness(appearances[sample], labels[sample])

    def surprise(sharpness: float, rate: float) -> float:
        support = categories.support(closeness, labels[sample], sharpness)
        return rate / USUAL_RATE - float(np.log(rate + (1 - rate) * support).sum())

    sharpness, rate = min(product(SHARPNESSES, ERROR_RATES), key=lambda pair: surprise(*pair))
    doubts = np.zeros(len(labels))
    for start in range(0, len(labels), AT_ONCE):
        rows = slice(start, start + AT_ONCE)
        closeness = categories.closeness(appearances[rows], labels[rows])
        support = categories.support(closeness, labels[rows], sharpness)
        doubts[rows] = rate / (rate + (1 - rate) * support)
    return np.maximum(doubts - rate, 0) / (1 - rate)


@dataclass(frozen=True)
class _Categories:
    mean: Floats
    whitening: Floats
    sums: Floats  # (categories, length), of their items' directions
    counts: Floats

    @classmethod
    def fit(cls, appearances: NDArray[np.int8], labels: Indices) -> Self:
        counts, rows = np.bincount(labels).astype(float), _sample(len(labels))
        sample = _unit(appearances[rows])
        spread = np.cov(sample, rowvar=False)
        powers, axes = np.linalg.eigh(spread)
        whitening = axes / np.sqrt(powers.clip(0) + SHRINKAGE * powers.mean() + 1e-12)
        fitted = cls(sample.mean(axis=0), whitening, np.zeros((len(counts), len(axes))), counts)
        for start in range(0, len(labels), AT_ONCE):
            part = slice(start, start + AT_ONCE)
            np.add.at(fitted.sums, labels[part], fitted.directions(appearances[part]))
        return fitted

    def directions(self, appearances: NDArray[np.int8]) -> Floats:
        return _unit((_unit(appearances) - self.mean) @ self.whitening)

    def closeness(self, appearances: NDArray[np.int8], labels: Indices) -> Floats:
        """(items, categories): each item's log likelihood in each, up to a scale and an offset."""
        directions, own = self.directions(appearances), (np.arange(len(labels)), labels)
        centres = self.sums / (self.counts + PRIOR_ITEMS)[:, None]
        closeness = directions @ centres.T - np.square(centres).sum(axis=1) / 2
        others = (self.sums[labels] - directions) / (self.counts[labels, None] - 1 + PRIOR_ITEMS)
        closeness[own] = ((directions - others / 2) * others).sum(axis=1)
        return np.asarray(closeness)

    def support(self, closeness: Floats, labels: Indices, sharpness: float) -> Floats:
        """How many times likelier each item's own category is for the look that it has."""
        scores = sharpness * closeness
        overall = np.logaddexp.reduce(scores + np.log(self.counts / self.counts.sum()), axis=1)
        return np.asarray(np.exp(scores[np.arange(len(labels)), labels] - overall))


def _unit(rows: NDArray[Any]) -> Floats:
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9))


def _sample(count: int) -> Indices:
    return np.random.default_rng(0).permutation(count)[:SAMPLE]
