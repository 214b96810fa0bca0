"""The few fixed views of a picture that clicks are answered in, so that objects share encodings.

Zoom 1 is the whole picture. At zoom n, that many overlapping tiles span its longer side.
"""

import math
from itertools import product

import numpy as np

from ...common.masks.geometry import Box, Shape
from ..networks.sam import SIDE

Tile = tuple[int, int, int, int]  # x, y, width, height

ZOOMS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
OVERLAP = 0.25  # of a tile's side
LEAST_TILE = 96  # pixels; more enlargement would show SAM nothing new
CLEAR_SIDE = 40  # encoded pixels; an object this wide gains little from more


def tile_side(shape: Shape, zoom: int) -> int:
    return math.ceil(max(shape) / (zoom - (zoom - 1) * OVERLAP))


def zooms_of(shape: Shape) -> list[int]:
    return [zoom for zoom in ZOOMS if zoom == 1 or tile_side(shape, zoom) >= LEAST_TILE]


def zoom_for(shape: Shape, object_side: float) -> int:
    """The least zoom that shows an object of this size clearly, or else the greatest."""
    *lesser, greatest = zooms_of(shape)
    is_clear = (z for z in lesser if object_side * SIDE >= CLEAR_SIDE * tile_side(shape, z))
    return next(is_clear, greatest)


def tile_at(shape: Shape, zoom: int, box: Box) -> Tile:
    """The tile whose centre is nearest to the box's."""
    (left, width), (top, height) = (
        min(
            _spans(length, tile_side(shape, zoom)), key=lambda span: abs(span[0] + span[1] / 2 - at)
        )
        for length, at in ((shape[1], box[0] + box[2] / 2), (shape[0], box[1] + box[3] / 2))
    )
    return left, top, width, height


def tiles_over(shape: Shape, zoom: int, box: Box) -> list[Tile]:
    """Every tile that `tile_at` may give for a point in the box."""
    x, y, width, height = box
    first, last = (tile_at(shape, zoom, (*at, 0, 0)) for at in ((x, y), (x + width, y + height)))
    columns, rows = (
        [span for span in _spans(length, tile_side(shape, zoom)) if low <= span[0] <= high]
        for length, low, high in zip(shape[::-1], first, last, strict=False)
    )
    return [(left, top, across, down) for (top, down), (left, across) in product(rows, columns)]


def holds(tile: Tile, box: Box, shape: Shape) -> bool:
    """Whether the tile shows all of the box that is in the picture."""
    return all(
        max(box[axis], 0) >= tile[axis]
        and min(box[axis] + box[axis + 2], shape[1 - axis]) <= tile[axis] + tile[axis + 2]
        for axis in (0, 1)
    )


def _spans(length: int, side: int) -> list[tuple[int, int]]:
    """The start and length of each tile along one axis."""
    count = math.ceil((length - side) / (side * (1 - OVERLAP)) - 1e-6) + 1
    if length <= side * (1 + OVERLAP / 2):  # SAM minds a slight squeeze less than a seam
        return [(0, length)]
    return [(round(start), side) for start in np.linspace(0, length - side, count)]
