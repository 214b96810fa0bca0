"""Corrects the head's maps, as the examples teach: a few small networks that look at one cell each.

Each network is kept from one fold of the examples. That gives honest maps of the examples, to
calibrate by. New images get the mean of them all.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ...common.arrays import Indices, Singles
from .gradients import Adam
from .maps import CELLS, INSIDE, IS_ODDS, MAPS, OUTPUTS, from_cells, loss_slopes
from .seen import LEVEL_WIDTHS, Seen
from .tuning import Lesson

FOLDS, HIDDEN = 4, 32
# How much each level is heeded: where texture tells the objects, and where their meaning does.
LEVEL_GAINS = (1.0, 0.7, 0.25, 0.15), (0.3, 0.3, 0.35, 0.7)
NEEDED_FROM = 0.5  # the trust in the first, from which the second is worth trying
STEPS, BATCH, RATE, DECAY = 260, 256, 6e-3, 1.0


class Samples(NamedTuple):
    """Cells of the examples, one a row."""

    features: Singles
    maps: Singles  # the head's
    true: Singles
    weights: Singles
    folds: Indices


class Adapter(NamedTuple):
    first: Singles  # (features, FOLDS x HIDDEN)
    first_bias: Singles
    second: Singles  # (FOLDS, HIDDEN, OUTPUTS)
    second_bias: Singles

    def maps(self, seen: Seen, folds: Indices | None = None) -> Singles:
        """A tile's maps. Given each cell's fold, they come from the network that never saw it."""
        parts = np.split(self.first, np.cumsum(LEVEL_WIDTHS)[:-1])
        hidden = np.broadcast_to(self.first_bias, (1, 1, FOLDS * HIDDEN))
        for level, weights in zip(seen.levels[::-1], parts[::-1], strict=True):
            own = (level.reshape(-1, len(weights)) @ weights).reshape(*level.shape[:2], -1)
            hidden = np.add(own, cv2.resize(hidden, level.shape[:2]), out=own)
        hidden = np.maximum(hidden, 0, out=hidden).reshape(-1, FOLDS, HIDDEN)
        if folds is None:
            share = np.float32(1 / FOLDS)
        else:
            share, hidden = (
                np.float32(1),
                hidden * np.eye(FOLDS, dtype="f4")[folds.ravel(), :, None],
            )
        change = hidden.reshape(len(hidden), -1) @ (share * self.second.reshape(-1, OUTPUTS))
        return from_cells(seen.maps + change.reshape(seen.maps.shape) + self.second_bias)


class _Fit(NamedTuple):
    adapter: Adapter
    trust: float
    error: float


def sample(tiles: Sequence[tuple[Seen, Lesson, int]], rng: Generator) -> Samples:
    """Draw about so many cells of each tile."""
    draws = [_draw(seen, lesson, count, rng) for seen, lesson, count in tiles]
    # The features are large, so each is written straight to its place.
    ends = np.cumsum([len(worth) for _, worth in draws])
    features, others = np.empty((ends[-1], sum(LEVEL_WIDTHS)), np.float32), []
    blocks = np.split(features, ends[:-1])
    for (seen, lesson, _), (places, worth), block in zip(tiles, draws, blocks, strict=True):
        parts = np.split(block, np.cumsum(LEVEL_WIDTHS)[:-1], axis=1)
        for level, part in zip(seen.levels, parts, strict=True):
            part[:] = _between(level, *places)
        others.append((seen.maps[places], lesson.true[places], worth, lesson.folds[places]))
    return Samples(features, *map(np.concatenate, zip(*others, strict=True)))


def _draw(
    seen: Seen, lesson: Lesson, count: int, rng: Generator
) -> tuple[tuple[Indices, Indices], Singles]:
    """Rows and columns, mostly where the head errs, and weights that make up for that."""
    errors = np.abs(loss_slopes(seen.maps, lesson.true)).mean(axis=2)
    appeal = (lesson.weights * (0.03 + errors)).ravel().astype(np.float64)
    chances = np.minimum(count * appeal / appeal.sum(), 1)
    places = np.divmod(np.flatnonzero(rng.random(len(chances)) < chances), CELLS)
    return places, (lesson.weights[places] / chances.reshape(CELLS, CELLS)[places]).astype("f4")


def no_adapter() -> Adapter:
    shapes = (sum(LEVEL_WIDTHS), FOLDS * HIDDEN), (FOLDS * HIDDEN,), (FOLDS, HIDDEN, OUTPUTS)
    return Adapter(*(np.zeros(shape, np.float32) for shape in (*shapes, OUTPUTS)))


def fit_adapter(samples: Samples, rng: Generator) -> Adapter:
    """The one that best tells what is inside, on cells that it never saw.

    It centres the samples' features in place, since they are large.
    """
    fits, features = [], samples.features
    features -= (means := features.mean(axis=0))
    spreads = np.sqrt(np.einsum("ij,ij->j", features, features) / len(features))
    for level_gains in LEVEL_GAINS:
        gains = np.repeat(np.array(level_gains, "f4"), LEVEL_WIDTHS)
        fits.append(_fit(samples, means, gains / (spreads + 0.1 * spreads.mean() + 1e-3), rng))
        if fits[-1].trust < NEEDED_FROM:
            break
    return min(fits, key=lambda fit: fit.error).adapter


def _fit(samples: Samples, means: Singles, gains: Singles, rng: Generator) -> _Fit:
    count, features = len(samples.features), samples.features
    shares = (samples.folds[:, None] != np.arange(FOLDS)) * samples.weights[:, None]
    shares /= samples.weights.mean() * BATCH
    first, bias, second = no_adapter()[:3]
    first += rng.standard_normal(first.shape, np.float32) / 25
    adam = Adam([first, bias, second], RATE, STEPS, DECAY)
    for _ in range(STEPS):
        batch = rng.integers(count, size=BATCH)
        x = features.take(batch, axis=0)
        x *= gains
        hidden = np.maximum(x @ first + bias, 0).reshape(BATCH, FOLDS, HIDDEN).swapaxes(0, 1)
        slopes = loss_slopes(np.add(samples.maps[batch], hidden @ second), samples.true[batch])
        slopes *= shares[batch].T[..., None]
        back = (slopes @ second.swapaxes(1, 2) * (hidden > 0)).swapaxes(0, 1).reshape(BATCH, -1)
        adam.step([x.T @ back, back.sum(axis=0), hidden.swapaxes(1, 2) @ slopes])
    first *= gains[:, None]
    hidden = np.maximum(features @ first + bias, 0).reshape(count, FOLDS, HIDDEN).swapaxes(0, 1)
    changes = (hidden @ second)[samples.folds, np.arange(count)]
    trust, offsets = _worth_of(changes, samples)
    slopes = loss_slopes(np.add(samples.maps, trust * changes + offsets), samples.true)
    error = samples.weights @ (slopes[:, INSIDE::MAPS] ** 2).sum(axis=1)
    adapter = Adapter(first, bias - means @ first, second * trust, offsets)
    return _Fit(adapter, float(trust[INSIDE]), float(error))


def _worth_of(changes: Singles, samples: Samples) -> tuple[Singles, Singles]:
    """How much of each change helped on cells that it never saw, and a shift of every outline.

    Where the head is good already, a few examples would otherwise only add their own whims.
    """
    weights = samples.weights[:, None] / (4 * samples.weights.sum())
    trust, offsets = np.zeros((2, OUTPUTS), np.float32)

    def by_map(values: NDArray[Any]) -> Singles:
        return np.tile((values * weights).sum(axis=0).reshape(4, MAPS).sum(axis=0), 4)

    for _ in range(8):  # Newton's steps, for the trust and the offset in turn
        for values, effect, low, high in (
            (trust, changes, 0, 1),
            (offsets, IS_ODDS.astype("f4"), -2, 2),
        ):
            maps = samples.maps + trust * changes + offsets
            slopes = loss_slopes(maps, samples.true)
            curves = (loss_slopes(maps + 0.1, samples.true) - slopes) * 10 + 0.01
            values -= by_map(slopes * effect) / (by_map(curves * effect**2) + 1e-9)
            np.clip(values, low, high, out=values)
    return trust, offsets


def _between(level: Singles, rows: Indices, columns: Indices) -> Singles:
    """A level's values at the centres of these cells, interpolated."""
    side = len(level)
    if side == CELLS:
        return level[rows, columns]
    places = np.clip((np.array([rows, columns], "f4") + 0.5) * side / CELLS - 0.5, 0, side - 1.001)
    (top, left), (down, across) = places.astype(int), (places % 1)[..., None]
    corners = (top * side + left)[:, None] + (0, 1, side, side + 1)
    shares = np.hstack([1 - down, down])[..., None] * np.hstack([1 - across, across])[:, None]
    entries = shares.ravel(), corners.ravel(), 4 * np.arange(len(rows) + 1)
    return np.asarray(csr_array(entries, (len(rows), side**2)) @ level.reshape(side**2, -1))
