"""Views of the part of a picture that lies round a box."""

import math

import numpy as np

from ..masks.geometry import Box, Shape
from ..masks.patch import MaskPatch
from .picture import Picture, Pixels, shrink


def filled_box(box: Box, shape: Shape) -> MaskPatch:
    return MaskPatch.of(np.ones((1, 1), bool), shape, box)


def crop_round(
    picture: Picture, box: Box, margin: float, least: int, most: int
) -> tuple[Pixels, Box]:
    """Crop `box` with a margin, `least` pixels a side if there is room, and shrink it to `most`."""
    x, y, width, height = box
    pad = 2 * margin * max(width, height)
    top, rows = _span(y + height / 2, max(height + pad, least), picture.shape[0])
    left, columns = _span(x + width / 2, max(width + pad, least), picture.shape[1])
    crop = picture.pixels[top : top + rows, left : left + columns]
    return np.ascontiguousarray(shrink(crop, most)), (left, top, columns, rows)


def _span(centre: float, length: float, limit: int) -> tuple[int, int]:
    """The start and length of the run of whole pixels nearest `centre` that fits in `limit`."""
    length = min(math.ceil(length), limit)
    return min(max(round(centre - length / 2), 0), limit - length), length
