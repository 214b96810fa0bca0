"""What the examples' objects have in common: their look, their size and their place."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from ...common.arrays import Singles
from ...common.values import Array, Value
from ..learned.saliency import CUES
from .reading import Reading

RIDGE = 3
LEAST_SIZE_SPREAD, LEAST_OFFSET = 0.17, 0.03  # a few examples can agree by chance
RINGS = (0.12, 0.22, 0.35)  # distances from the middle, as shares of the picture's side


class Profile(Value):
    look: Array  # weights that turn a patch into the share of it that the object covers
    size: float  # the mean logarithm of the object's share of its picture
    size_spread: float
    offset: float  # how far from the middle it tends to lie

    @classmethod
    def fit(cls, readings: Sequence[Reading], covers: Singles) -> Self:
        """`covers` says how much of each patch each example's object covers."""
        patches = np.vstack([_patches(reading) for reading in readings])
        gram = patches.T @ patches + RIDGE * np.eye(patches.shape[1], dtype=np.float32)
        sizes, offsets = _sizes(covers), _offsets(covers)
        return cls(
            look=np.linalg.solve(gram, patches.T @ covers.ravel()),
            size=sizes.mean(),
            size_spread=np.hypot(sizes.std(), LEAST_SIZE_SPREAD),
            offset=np.sqrt(np.mean(offsets**2) + LEAST_OFFSET**2),
        )

    def map(self, reading: Reading) -> Singles:
        """Where such an object seems to be, from 0 to 1 over DINOv2's patches."""
        shares = (_patches(reading) @ self.look).clip(0, 1)
        return np.asarray((2.5 * shares / (shares.max() + 1e-6) - 0.6).clip(0, 1))

    def signs(self, reading: Reading) -> Singles:
        """How well each entry matches in look, size and place. Tails are heavy, for odd ones."""
        covers, wanted = reading.covers, self.map(reading)
        shared, either = (pick(covers, wanted).sum(axis=1) for pick in (np.minimum, np.maximum))
        return np.column_stack(
            [
                shared / (either + 1e-3),
                -2.5 * np.log1p(((_sizes(covers) - self.size) / self.size_spread) ** 2 / 4),
                -3 * np.log1p((_offsets(covers) / self.offset) ** 2 / 2),
            ]
        )


def _patches(reading: Reading) -> Singles:
    assert reading.description.patches is not None
    patches = reading.description.patches.astype(np.float32)
    directions = patches[:, CUES:] / np.linalg.norm(patches[:, CUES:], axis=1, keepdims=True)
    radii = np.hypot(*_places(len(patches)).T)
    rings = [np.exp(-((radii / ring) ** 2)) for ring in RINGS]
    others = np.column_stack([*reading.maps, patches[:, 0], *rings, np.ones_like(radii)])
    return np.hstack([directions - directions.mean(axis=0), others], dtype=np.float32)


def _places(count: int) -> Singles:
    side = round(count**0.5)
    return np.asarray((np.indices((side, side), np.float32).reshape(2, -1).T + 0.5) / side - 0.5)


def _sizes(covers: Singles) -> Singles:
    return np.asarray(np.log(covers.mean(axis=1) + 1e-3))


def _offsets(covers: Singles) -> Singles:
    centres = covers @ _places(covers.shape[1]) / (covers.sum(axis=1, keepdims=True) + 1e-3)
    return np.asarray(np.hypot(*centres.T))
