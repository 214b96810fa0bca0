"""The few fixed views of a picture that clicks are answered in, so that objects share encodings.

Zoom 1 is the whole picture. At zoom n, that many overlapping tiles span its longer side.
"""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from ...common.masks.geometry import Box, Shape
from ...common.messages.clicks import Click
from ..networks.sam import SIDE

Tile = tuple[int, int, int, int]  # x, y, width, height

ZOOMS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
OVERLAP = 0.25  # of a tile's side
LEAST_TILE = 96  # pixels; more enlargement would show SAM nothing new
CLEAR_SIDE = 40  # encoded pixels; an object this wide gains little from more
FAINT_SIDE = 16  # one below this is worth the wait for another tile's encoding


def tile_side(shape: Shape, zoom: int) -> int:
    return math.ceil(max(shape) / (zoom - (zoom - 1) * OVERLAP))


def zooms_of(shape: Shape) -> list[int]:
    return [zoom for zoom in ZOOMS if zoom == 1 or tile_side(shape, zoom) >= LEAST_TILE]


def zoom_to_see(shape: Shape, usual_side: float | None, own_side: float | None = None) -> int:
    """The zoom that suits the usual object, unless this one would be too small to see there."""
    zoom = _zoom_for(shape, usual_side) if usual_side else zooms_of(shape)[:2][-1]
    is_faint = own_side and own_side * SIDE < FAINT_SIDE * tile_side(shape, zoom)
    return _zoom_for(shape, own_side) if own_side and is_faint else zoom


def zoom_to_hold(shape: Shape, zoom: int, box: Box) -> int:
    """`zoom`, or a lesser one if the box does not fit into its tile."""
    lesser = min(zoom, _zoom_for(shape, max(box[2:])))
    return next((z for z in (zoom, lesser) if holds(tile_at(shape, z, box), box, shape)), 1)


def _zoom_for(shape: Shape, side: float) -> int:
    """The least zoom that shows an object of this size clearly, or else the greatest."""
    *lesser, greatest = zooms_of(shape)
    return next((z for z in lesser if side * SIDE >= CLEAR_SIDE * tile_side(shape, z)), greatest)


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


def holds(view: Box, box: Box, shape: Shape) -> bool:
    """Whether the view shows all of the box that is in the picture."""
    return all(
        max(box[axis], 0) >= view[axis] - 1e-6
        and min(box[axis] + box[axis + 2], shape[1 - axis]) <= view[axis] + view[axis + 2] + 1e-6
        for axis in (0, 1)
    )


def spanning(clicks: Sequence[Click], *boxes: Box | None) -> Box:
    """The least box that holds them all."""
    points = [click[:2] for click in clicks]
    for x, y, width, height in filter(None, boxes):
        points += [(x, y), (x + width, y + height)]
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


def grown(box: Box, margin: float) -> Box:
    return box[0] - margin, box[1] - margin, box[2] + 2 * margin, box[3] + 2 * margin


def _spans(length: int, side: int) -> list[tuple[int, int]]:
    """The start and length of each tile along one axis."""
    count = math.ceil((length - side) / (side * (1 - OVERLAP)) - 1e-6) + 1
    if length <= side * (1 + OVERLAP / 2):  # SAM minds a slight squeeze less than a seam
        return [(0, length)]
    return [(round(start), side) for start in np.linspace(0, length - side, count)]
