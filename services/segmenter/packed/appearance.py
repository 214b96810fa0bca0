"""A short description of what an object looks like, by which its category can be checked."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Singles
from ...common.imaging.crops import crop_round
from ...common.imaging.picture import Picture
from ...common.masks.patch import MaskPatch, extent
from ..networks.dino import PATCH, load_dino

GRID = 7  # patches a side
MARGIN, LEAST_CROP = 0.1, 16
LENGTH = 256


def describe_object(picture: Picture, mask: MaskPatch) -> NDArray[np.int8]:
    """The mean of DINOv2's patches under the mask. Only its direction matters."""
    pixels, view = crop_round(picture, extent(mask), MARGIN, LEAST_CROP, PATCH * GRID)
    patches = load_dino().encode(pixels, PATCH * GRID)[0][0, 1:]
    shares = mask.render((4 * GRID, 4 * GRID), view).reshape(GRID, 4, GRID, 4).mean(axis=(1, 3))
    short = (shares.ravel() + 1e-3) @ patches @ _projection(patches.shape[1])
    return np.asarray(np.rint(127 * short / np.abs(short).max()), np.int8)


@cache
def _projection(channels: int) -> Singles:
    """Rows of a cosine transform, which keep angles about as well as random ones and never vary."""
    phases = np.outer(np.arange(channels) + 0.5, np.arange(1, LENGTH + 1)) * np.pi / channels
    return np.cos(phases, dtype=np.float32)
