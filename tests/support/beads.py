"""Pictures of shaded beads on a noisy ground, with their masks."""

import cv2
import numpy as np

from maskwright.common.imaging.picture import Picture
from maskwright.common.masks.patch import MaskPatch
from maskwright.common.messages.objects import Example, MarkedObject

COLOURS = {"red": (190, 60, 50), "blue": (60, 90, 190), "green": (60, 150, 70)}


def beads(seed, shape=(256, 256), radius=12, gap=3.5, kinds=("red", "blue")):
    """One in each square of `gap` radii."""
    rng, step = np.random.default_rng(seed), round(radius * gap)
    pixels = rng.integers(195, 215, (*shape, 3), np.uint8)
    objects = []
    for number, (row, column) in enumerate(np.ndindex(shape[0] // step, shape[1] // step)):
        own, kind = radius * rng.uniform(0.85, 1.1), kinds[(number + row) % len(kinds)]
        y, x = np.indices((step, step)) - rng.uniform(own, step - own, (2, 1, 1))
        mask, shade = np.hypot(y, x) < own, 1.1 - 0.3 * (np.hypot(y, x) / own) ** 2
        part = pixels[row * step : (row + 1) * step, column * step : (column + 1) * step]
        part[mask] = shade[mask, None] * COLOURS[kind]
        patch = MaskPatch.of(mask, shape, (column * step, row * step, step, step))
        objects.append(MarkedObject(category=kind, mask=patch))
    return Picture(cv2.GaussianBlur(pixels, (3, 3), 0)), objects


def whole(name, picture, objects):
    return Example(image=name, objects=objects, complete=[(0, 0, *picture.shape[::-1])])
