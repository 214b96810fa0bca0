"""Fill polygons by the even-odd rule. A pixel is inside when its centre is."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InvalidInput, TooLarge
from ..limits import MAX_POLYGON_CROSSINGS, MAX_POLYGON_POINTS, check_shape
from .geometry import Mask, Shape

MAX_COORDINATE = 1e7


def fill(rings: Iterable[ArrayLike], shape: Shape) -> Mask:
    """Each ring is a list of [x, y] points. A ring inside another is a hole."""
    height, width = shape
    check_shape(height, width)
    mask = np.zeros(shape, bool)
    rows, columns = _crossings(check_rings(rings), shape)
    if rows.size:
        top, left = rows.min(), columns.min()
        bottom, right = rows.max() + 1, columns.max()
        toggles = np.zeros((bottom - top, right - left + 1), np.uint8)
        np.add.at(toggles, (rows - top, columns - left), np.uint8(1))
        # A closed ring crosses every row an even number of times, so the rows can be chained.
        edges = np.flatnonzero((toggles & 1).view(bool))
        runs = np.diff(edges, prepend=0, append=toggles.size)
        inside = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(toggles.shape)
        mask[top:bottom, left:right] = inside[:, :-1]
    return mask


def check_rings(rings: Iterable[ArrayLike]) -> list[NDArray[np.float64]]:
    """The rings as (points, 2) arrays, or an error that says what is wrong with them."""
    malformed = InvalidInput(
        "A polygon is a list of rings, each of at least three [x, y] points in pixels.",
        code="invalid_polygon",
    )
    try:
        arrays = [np.asarray(ring, np.float64) for ring in rings]
    except (TypeError, ValueError, OverflowError) as error:
        raise malformed from error
    if sum(ring.size for ring in arrays) > 2 * MAX_POLYGON_POINTS:
        raise TooLarge(f"The polygons are past the limit of {MAX_POLYGON_POINTS:,} points.")
    for ring in arrays:
        if ring.shape[1:] != (2,) or len(ring) < 3 or not (abs(ring) <= MAX_COORDINATE).all():
            raise malformed
    return arrays


def _crossings(
    rings: list[NDArray[np.float64]], shape: Shape
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Where edges cross the centre line of a row: the row, and the first column past the edge."""
    height, width = shape
    nothing = np.empty((0, 2))
    x0, y0 = np.concatenate([nothing, *rings]).T
    x1, y1 = np.concatenate([nothing, *(np.roll(ring, -1, axis=0) for ring in rings)]).T
    first, stop = np.ceil(np.sort([y0, y1], axis=0) - 0.5).clip(0, height).astype(np.int64)
    counts = stop - first
    if counts.sum() > MAX_POLYGON_CROSSINGS:
        raise TooLarge(
            f"The polygons' edges cross more than {MAX_POLYGON_CROSSINGS:,} pixel rows in all. "
            "Send a mask instead."
        )
    edge = np.repeat(np.arange(len(counts)), counts)
    rows = np.arange(len(edge)) + (stop - np.cumsum(counts))[edge]
    x = x0[edge] + (rows + 0.5 - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
    return rows, np.ceil(x - 0.5).clip(0, width).astype(np.int64)
