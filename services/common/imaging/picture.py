"""A decoded image: upright 8-bit RGB, with a working copy of bounded size."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from ..masks.geometry import Shape

Pixels = NDArray[np.uint8]  # (rows, columns, 3)

WORKING_SIDE = 1024
CLASSIC_SIDE = 400  # at which the batch paper's candidates are found and described
DISPLAY_SIDE = 4096  # of the copy that browsers are sent


def fit_within(shape: Shape, side: int) -> Shape:
    """Scale a shape down, never up, until its longer side is at most `side`."""
    scale = min(1.0, side / max(shape))
    return max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))


def shrink(pixels: Pixels, side: int) -> Pixels:
    """Average pixels down until the longer side is at most `side`."""
    rows, columns = fit_within((pixels.shape[0], pixels.shape[1]), side)
    if (rows, columns) == pixels.shape[:2]:
        return pixels
    if max(pixels.shape[:2]) >= 2 * WORKING_SIDE:
        # OpenCV halves several times as fast as it averages by other factors. So halve, and then
        # interpolate, by less than two, to a size that halves exactly.
        while max(pixels.shape[:2]) >= 4 * side:
            pixels = cv2.resize(pixels, ((pixels.shape[1] + 1) // 2, (pixels.shape[0] + 1) // 2))
        if max(pixels.shape[:2]) >= 2 * side:
            pixels = cv2.resize(pixels, (2 * columns, 2 * rows))
    return np.asarray(cv2.resize(pixels, (columns, rows), interpolation=cv2.INTER_AREA))


@dataclass(frozen=True, eq=False)
class Picture:
    pixels: Pixels

    @property
    def shape(self) -> Shape:
        return self.pixels.shape[0], self.pixels.shape[1]

    @cached_property
    def working(self) -> Pixels:
        return shrink(self.pixels, WORKING_SIDE)
