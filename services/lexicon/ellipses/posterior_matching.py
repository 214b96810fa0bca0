"""Burnashev-Zigangirov posterior matching over any ordered lexicon.

A question names an entry and asks whether the wanted one is that entry or a later one. An answer
scales the mass on each side by a constant, so k answers add at most k pieces to the prior, however
many entries there are.
"""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ...common.errors import InvalidInput
from ...common.values import Array, Value


class Posterior(Value):
    """A piecewise-constant distribution over the entries 0 to `size` - 1."""

    edges: Array  # int64 (pieces + 1,): piece i holds the entries from edges[i] up to edges[i + 1]
    masses: Array  # float64 (pieces,), summing to 1

    @classmethod
    def start(cls, size: int, prior: ArrayLike = (1,)) -> Self:
        """Spread the `prior` weights over equal runs of entries: one weight each, or fewer."""
        weights = np.asarray(prior, np.float64).ravel()
        if size < 1 or not len(weights) or size % len(weights):
            raise InvalidInput(f"{len(weights)} prior weights do not divide {size} entries evenly.")
        if weights.min() < 0 or not 0 < weights.sum() < np.inf:
            raise InvalidInput("Prior weights must be finite, not negative, and not all zero.")
        edges = np.arange(len(weights) + 1, dtype=np.int64) * (size // len(weights))
        return cls(edges=edges, masses=weights / weights.sum())

    @property
    def size(self) -> int:
        return int(self.edges[-1])

    def median(self) -> int:
        return self._locate_median()[0]

    def mass_before(self, entry: int) -> float:
        return float(np.interp(entry, self.edges, np.concatenate([[0], self.masses.cumsum()])))

    def choose(self, rng: np.random.Generator) -> int:
        """The entry to ask about: an edge of the median's bin, drawn to halve the mass on average.

        The two ends of the lexicon are never chosen, since their answers are known.
        """
        median, share_below_half = self._locate_median()
        entry = median + int(rng.random() < share_below_half)
        return min(max(entry, 1), self.size - 1)

    def update(self, entry: int, if_earlier: float, if_this_or_later: float) -> Self:
        """Apply an answer about `entry`, given as its likelihood under each of the two cases.

        An answer that the posterior holds impossible changes nothing.
        """
        edges, masses = self.edges, self.masses
        piece = int(edges.searchsorted(entry))
        if edges[piece] != entry:
            left, right, mass = edges[piece - 1], edges[piece], masses[piece - 1]
            parts = mass * (entry - left) / (right - left), mass * (right - entry) / (right - left)
            edges = np.concatenate([edges[:piece], [entry], edges[piece:]])
            masses = np.concatenate([masses[: piece - 1], parts, masses[piece:]])
        masses = np.concatenate([masses[:piece] * if_earlier, masses[piece:] * if_this_or_later])
        total = masses.sum()
        return type(self)(edges=edges, masses=masses / total) if total > 0 else self

    def _locate_median(self) -> tuple[int, float]:
        """The median entry, and the share of its own mass that lies in the lower half."""
        cumulative = self.masses.cumsum()
        piece = int(cumulative.searchsorted(0.5, side="right"))
        left, width = int(self.edges[piece]), int(self.edges[piece + 1] - self.edges[piece])
        offset = max(1 - (cumulative[piece] - 0.5) / self.masses[piece], 0) * width
        whole = min(int(offset), width - 1)
        return left + whole, float(offset - whole)
