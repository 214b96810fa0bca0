"""Chooses the images that best stand for a batch, from vectors that say what each looks like."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Singles

POOL = 1500  # images that are compared with each other; a larger batch is sampled


def covering(looks: ArrayLike, count: int, covered: Iterable[int] = ()) -> list[int]:
    """The places in `looks` of `count` more images, or of all that are not `covered` already.

    Each in turn is the one that most lowers the batch's summed squared distance to the nearest
    chosen image. So a common look comes first, and a distinct one before a second of the same.
    """
    points = np.asarray(looks, np.float32)
    is_taken = np.zeros(len(points), bool)
    is_taken[list(covered)] = True
    order = np.random.default_rng(0).permutation(len(points))
    chosen: list[int] = []
    while len(chosen) < count and not is_taken.all():
        pool = np.sort(order[~is_taken[order]][:POOL])
        between = squared_distances(points[pool], points[pool])
        nearest = between.max(axis=1)
        if is_taken.any():
            nearest = squared_distances(points[pool], points[is_taken]).min(axis=1)
        for _ in range(min(count - len(chosen), len(pool))):
            left = np.minimum(between, nearest).sum(axis=1)
            best = int(np.where(is_taken[pool], np.inf, left).argmin())
            nearest = np.minimum(nearest, between[best])
            is_taken[pool[best]] = True
            chosen.append(int(pool[best]))
    return chosen


def squared_distances(first: Singles, second: Singles) -> Singles:
    """From each row of `first` to each row of `second`."""
    lengths = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1)
    return np.asarray(np.maximum(lengths - 2 * first @ second.T, 0))
