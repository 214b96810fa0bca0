"""An image is stretched over a canvas of overlapping tiles, to give its objects a good size."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from ...common.arrays import Singles
from ...common.imaging.picture import Picture, Pixels, shrink
from ...common.masks.geometry import Box, Shape
from ..networks.encoder import square
from ..networks.sam import SIDE
from .look import stretched

OVERLAP = 64
STEP = SIDE - OVERLAP
GOOD_SIZE = 20  # pixels of the canvas, as the square root of a typical object's area
CLOSE_SIZE = 24  # the same, for objects that are hard to part
MOST_ZOOM = 2.0  # enlarging further shows nothing more
MOST_TILES = 160
MOST_SQUEEZE = 1.55  # of one axis against the other
LONGEST_STRIP = 8  # tiles that are spent only on keeping a long image's proportions


class Tile(NamedTuple):
    left: int
    top: int


class Canvas(NamedTuple):
    image_shape: Shape
    rows: int  # of tiles
    columns: int

    @property
    def shape(self) -> Shape:
        return self.rows * STEP + OVERLAP, self.columns * STEP + OVERLAP

    @property
    def zoom(self) -> float:
        return float(np.sqrt(np.prod(self.shape) / np.prod(self.image_shape)))

    @property
    def tiles(self) -> list[Tile]:
        return [Tile(x * STEP, y * STEP) for y, x in np.ndindex(self.rows, self.columns)]

    def in_image(self, box: Box) -> Box:
        down, across = (a / b for a, b in zip(self.image_shape, self.shape, strict=True))
        return box[0] * across, box[1] * down, box[2] * across, box[3] * down

    def draw(self, picture: Picture) -> Pixels:
        if self.rows == self.columns == 1:  # the very pixels whose features `look_of` has cached
            return square(stretched(picture.working, picture), SIDE)
        pixels = stretched(shrink(picture.pixels, 2 * max(self.shape)), picture)
        return np.asarray(cv2.resize(pixels, self.shape[::-1]))

    def share(self, tile: Tile, stride: int) -> Singles:
        """How much a tile counts at each of its cells. Neighbours fade into each other."""
        rising = np.clip(
            (np.arange(0, SIDE, stride) + stride / 2 - OVERLAP / 8) / OVERLAP * 4 / 3, 0, 1
        )
        down, across = (
            np.minimum(rising if start else 1, rising[::-1] if start + SIDE < length else 1)
            * np.ones(len(rising))
            for start, length in zip(tile[::-1], self.shape, strict=True)
        )
        return np.outer(down, across).astype(np.float32)[..., None]


def window(tile: Tile, stride: int = 1) -> tuple[slice, slice]:
    top, left, side = tile.top // stride, tile.left // stride, SIDE // stride
    return slice(top, top + side), slice(left, left + side)


def canvas_for(
    shape: Shape, object_size: float, least: float = GOOD_SIZE, most_tiles: int = MOST_TILES
) -> Canvas:
    """The smallest canvas on which objects of this size in the image measure `least` pixels."""
    canvases = _canvases(shape)
    chosen = next(canvases)
    for canvas in canvases:
        is_too_large = canvas.zoom > MOST_ZOOM or canvas.rows * canvas.columns > most_tiles
        if object_size * chosen.zoom >= least or is_too_large:
            break
        chosen = canvas
    return chosen


def _canvases(shape: Shape) -> Iterator[Canvas]:
    """From the smallest up, each with a row or a column more."""
    canvas, is_first = Canvas(shape, 1, 1), True
    while canvas.rows * canvas.columns <= MOST_TILES and max(canvas[1:]) <= MOST_TILES // 2:
        down, across = np.divide(canvas.shape, shape)
        is_even = max(down / across, across / down) <= MOST_SQUEEZE
        if is_even or (is_first and max(canvas[1:]) == LONGEST_STRIP):
            is_first = False
            yield canvas
        is_short = bool(down < across)
        canvas = Canvas(shape, canvas.rows + is_short, canvas.columns + (not is_short))
