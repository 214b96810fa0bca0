"""Ellipse particles, which stand for every object that no proposed mask describes.

A particle's state is a column of five numbers: the centre's x and y as parts of the image, the
size in octaves below the image's longer side, the log of width over height, and the lean.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Floats, Singles
from ...common.compiled import kernel
from ...common.masks.geometry import Shape
from ...common.messages.windows import SIZE_BANDS
from ..model.channels import explain
from .likelihood import ellipses_touch

COUNT = 3072
MOVES = 3  # Metropolis steps after each answer

_JITTER = np.array([0.004, 0.004, 0.1, 0.1, 0.1], np.float32)[:, None]
_ASPECT_MEAN, _ASPECT_SPREAD = -0.1, 0.8
_LEAN_SPREAD, _MAX_LEAN = 0.4, 0.97
# The share of objects in each size band when nothing is known about the image.
_USUAL_SIZES = np.array([0.08, 0.14, 0.19, 0.22, 0.20, 0.12, 0.04, 0.01])
_UNSEEN_OBJECTS = 0.5  # how many objects the network is taken to have no inkling of
_MISSED = np.array([0.3, 0.3, 0.4, 0.6, 0.9, 1, 1, 1])  # the share of each size that the pool lacks


@dataclass(frozen=True, eq=False)
class Evidence:
    """The answers so far, in the form that the kernels read."""

    probes: Singles  # (answers, 4)
    heard: Floats  # (answers, channels, 2)
    channel_prior: Floats

    def __len__(self) -> int:
        return len(self.probes)

    def first(self, count: int) -> "Evidence":
        return Evidence(self.probes[:count], self.heard[:count], self.channel_prior)

    def explained_by(self, chances: Singles) -> Floats:
        return explain(chances, self.heard, self.channel_prior)


class Prior:
    """Where objects are expected, and how large."""

    def __init__(self, shape: Shape, density: Singles | None) -> None:
        self.shape = shape
        self.pixel = np.float32(max(0.35, max(shape) / 2000))  # no edge is sharper than this
        rows, columns = (16, 16) if density is None else density.shape[1:]
        usual = np.einsum("s,y,x->syx", _USUAL_SIZES, _hump(rows), _hump(columns))
        if density is not None:
            usual = _UNSEEN_OBJECTS * usual + density * _MISSED[:, None, None]
        self.objects = float(usual.sum())  # the particles' weight against the masks' chances
        self._cells = usual / self.objects
        self._cumulative = np.cumsum(self._cells)

    def draw(self, count: int, rng: np.random.Generator) -> Singles:
        cells = self._cumulative.searchsorted(rng.random(count) * self._cumulative[-1])
        band, row, column = np.unravel_index(cells, self._cells.shape) + rng.random((3, count))
        _, rows, columns = self._cells.shape
        aspect = rng.normal(_ASPECT_MEAN, _ASPECT_SPREAD, count)
        lean = rng.normal(0, _LEAN_SPREAD, count)
        return np.array([column / columns, row / rows, band, aspect, lean], np.float32)

    def density(self, states: Singles) -> Floats:
        return _density(states, self._cells)

    def ellipses(self, states: Singles) -> Singles:
        """Each state's ellipse, squeezed into the image as objects at its border are."""
        x, y, band, aspect, lean = states
        sides = np.array(self.shape[::-1], np.float32)[:, None]
        half = np.exp2(-1 - band) * max(self.shape) * np.exp(np.array([aspect, -aspect]) / 2)
        centre = np.clip([x, y], 0, 1) * sides
        low, high = np.maximum(centre - half, 0), np.minimum(centre + half, sides)
        radii = np.maximum((high - low) / 2, 0.5)
        return np.vstack([(low + high) / 2, radii, _MAX_LEAN * np.tanh(lean)], dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Particles:
    """Equally weighted draws from the posterior after `turn` answers."""

    prior: Prior
    states: Singles  # (5, COUNT)
    turn: int = 0
    log_evidence: float = 0.0  # the log probability of those answers under the prior

    @cached_property
    def ellipses(self) -> Singles:
        return self.prior.ellipses(self.states)

    def advanced(self, evidence: Evidence, rng: np.random.Generator) -> "Particles":
        """Take in the last answer of `evidence`: reweigh, resample, then move."""
        chances = ellipses_touch(self.ellipses, evidence.probes, self.prior.pixel)
        fit = evidence.explained_by(chances).sum(axis=0)
        weights = fit / evidence.first(self.turn).explained_by(chances[:-1]).sum(axis=0)
        kept = resample(weights, COUNT, rng.random())
        states, fit = self.states.take(kept, axis=1), fit[kept]
        density = self.prior.density(states)
        for _ in range(MOVES):
            self._move(states, fit, density, evidence, rng)
        log_evidence = self.log_evidence + float(np.log(weights.mean()))
        return Particles(self.prior, states, self.turn + 1, log_evidence)

    def _move(
        self,
        states: Singles,
        fit: Floats,
        density: Floats,
        evidence: Evidence,
        rng: np.random.Generator,
    ) -> None:
        """One Metropolis step, in place. Some walk, and some leap to a new draw from the prior."""
        # Differences between particles have the posterior's shape, and a spread of step sizes
        # suits a narrow mode among distant ones. The jitter parts particles that are all alike.
        first, second = (states.take(rng.integers(COUNT, size=COUNT), axis=1) for _ in range(2))
        stride = np.exp2(-4 * rng.random(COUNT, np.float32) ** 2)
        jitter = (rng.random(states.shape, np.float32) - 0.5) * _JITTER
        proposed = states + stride * (first - second + jitter)
        leaping = slice(int(rng.integers(8)), None, 8)
        proposed[:, leaping] = self.prior.draw(COUNT // 8, rng)

        new_density = self.prior.density(proposed)
        chances = ellipses_touch(self.prior.ellipses(proposed), evidence.probes, self.prior.pixel)
        new_fit = evidence.explained_by(chances).sum(axis=0)
        prior_ratio = new_density / density
        prior_ratio[leaping] = new_density[leaping] > 0
        accepted = rng.random(COUNT) * fit < new_fit * prior_ratio
        np.copyto(states, proposed, where=accepted)
        np.copyto(fit, new_fit, where=accepted)
        np.copyto(density, new_density, where=accepted)


def resample(weights: Floats, count: int, phase: float = 0.5) -> NDArray[np.intp]:
    """Systematic resampling: `count` indices, each about as often as its weight says."""
    cumulative = np.cumsum(weights)
    return np.asarray(cumulative.searchsorted((np.arange(count) + phase) / count * cumulative[-1]))


def _hump(cells: int) -> Floats:
    """Photographers keep objects somewhat away from the border."""
    weights = 0.5 + np.sin((np.arange(cells) + 0.5) / cells * np.pi)
    return np.asarray(weights / weights.sum())


@kernel
def _density(states: Singles, cells: Floats) -> Floats:
    _, rows, columns = cells.shape
    density = np.zeros(states.shape[1])
    for i in range(len(density)):
        x, y, band = states[0, i], states[1, i], states[2, i]
        if 0 <= x <= 1 and 0 <= y <= 1 and 0 <= band <= SIZE_BANDS:
            aspect = (states[3, i] - _ASPECT_MEAN) / _ASPECT_SPREAD
            lean = states[4, i] / _LEAN_SPREAD
            row, column = min(int(y * rows), rows - 1), min(int(x * columns), columns - 1)
            cell = cells[min(int(band), SIZE_BANDS - 1), row, column]
            density[i] = cell * np.exp(-(aspect * aspect + lean * lean) / 2)
    return density
