"""Fill polygons by the even-odd rule, and trace them. A pixel is inside when its centre is."""

from collections.abc import Iterable, Sequence
from functools import cache
from operator import itemgetter

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InvalidInput, TooLarge
from ..limits import MAX_POLYGON_CROSSINGS, MAX_POLYGON_POINTS, check_shape
from .geometry import Mask, Shape
from .rle import Crop, Rle, alternate, encode_crop, runs_between

Ring = NDArray[np.float64]  # (points, 2), as x and y

MAX_COORDINATE = 1e7
# OpenCV keeps the object on its left. Headings count eighths of a left turn from straight down,
# and corner n of a square lies on the outer side of headings 2n, 2n + 1 and 2n + 2.
_HEADINGS = np.array([[5, 4, 3], [6, -1, 2], [7, 0, 1]])  # by the signs of a step in y and x
_CORNERS = np.array([[-1, 1], [1, 1], [1, -1], [-1, -1]])


def fill(rings: Iterable[ArrayLike], shape: Shape) -> Mask:
    """Each ring is a list of [x, y] points. A ring inside another is a hole."""
    crop = fill_crop(rings, shape)
    mask = np.zeros(shape, bool)
    mask[crop.window] = crop.mask
    return mask


def fill_runs(rings: Iterable[ArrayLike], shape: Shape) -> Rle:
    return encode_crop(fill_crop(rings, shape), shape)


def fill_crop(rings: Iterable[ArrayLike], shape: Shape) -> Crop:
    """As `fill`, over only the window that the rings span."""
    check_shape(*shape)
    rows, columns = _crossings(check_rings(rings), shape)
    if not rows.size:
        return Crop(np.zeros((0, 0), bool), 0, 0)
    top, left = int(rows.min()), int(columns.min())
    down, across = int(rows.max()) + 1 - top, int(columns.max()) + 1 - left
    # A closed ring crosses every row an even number of times, so the rows can be chained.
    edges = np.sort(rows * across + columns - (top * across + left))
    inside = alternate(runs_between(edges, down * across)).reshape(down, across)
    return Crop(inside[:, :-1], left, top)


def trace(crop: Crop, near: float, far: float) -> list[Ring]:
    """A ring for each part of a mask, largest first. A seam of no width opens each hole.

    Rings run through the mask's outermost pixels: at `near` of the way across those on its left
    and top, and at `far` on its right and bottom. So a reader that rounds down and draws the line
    too, as OpenCV's users do, finds the same pixels as one that samples between the two.
    """
    if not crop.mask.size:
        return []
    pixels = np.ascontiguousarray(crop.mask).view(np.uint8)
    contours, links = cv2.findContours(
        pixels, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE, offset=(crop.left, crop.top)
    )
    offsets = np.where(_CORNERS > 0, far, near)
    parts: dict[int, list[Ring]] = {}
    for number, contour in enumerate(contours):
        points, corners = _widen(contour[:, 0])
        ring: Ring = offsets.take(corners, axis=0) + points
        if (parent := links[0, number, 3]) < 0:
            parts.setdefault(number, []).insert(0, ring)
        else:
            parts.setdefault(parent, []).append(ring)
    return [join(parts[n]) for n in sorted(parts, key=lambda n: -cv2.contourArea(contours[n]))]


def join(rings: Sequence[Ring]) -> Ring:
    """One ring: the first, with a seam of no width from its nearest point to each of the others."""
    main, *others = rings
    if not others:
        return main
    from scipy.spatial import KDTree  # slow to import, and most masks have one ring

    tree = KDTree(main)
    detours = []
    for ring in others:
        distances, nearest = tree.query(ring)
        start = distances.argmin()
        detours.append((int(nearest[start]), np.concatenate([ring[start:], ring[: start + 1]])))
    pieces, done = [], 0
    for place, detour in sorted(detours, key=itemgetter(0)):
        pieces += [main[done : place + 1], detour]
        done = place
    return np.concatenate([*pieces, main[done:]])


def _widen(contour: NDArray[np.int32]) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """Sweep a small square along a contour: its points, and the square's corner at each."""
    if len(contour) == 1:
        return contour.repeat(4, axis=0), np.arange(4)
    around = np.concatenate([contour[-1:], contour, contour[:1]])
    steps = np.sign(around[1:] - around[:-1]) + 1
    headings = _HEADINGS[steps[:, 1], steps[:, 0]]
    passed = _corners_passed()[headings[:-1], headings[1:]]
    places, turns = (passed >= 0).nonzero()
    return contour.take(places, axis=0), passed[places, turns]


@cache
def _corners_passed() -> NDArray[np.int64]:
    """The square's corners at a point, by the headings that arrive and leave. -1 fills up."""
    arriving, leaving, turns = np.indices((8, 8, 4))
    first, last = arriving // 2, (leaving - 1) // 2
    is_convex = (leaving - arriving) % 8 <= 4
    corners = (np.where(is_convex, first, (arriving - 1) // 2) + turns) % 4
    return np.where(turns <= is_convex * ((last - first) % 4), corners, -1)


def following(ring: Ring) -> Ring:
    """The next point after each."""
    return np.concatenate([ring[1:], ring[:1]])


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
    starts = np.concatenate([nothing, *rings]).T
    ends = np.concatenate([nothing, *map(following, rings)]).T
    # Both sides of a seam must round alike, so every edge is followed downwards.
    descends = starts[1] < ends[1]
    (x0, y0), (x1, y1) = np.where(descends, starts, ends), np.where(descends, ends, starts)
    first, stop = _first_past(np.array([y0, y1]), height)
    counts = stop - first
    if counts.sum() > MAX_POLYGON_CROSSINGS:
        raise TooLarge(
            f"The polygons' edges cross more than {MAX_POLYGON_CROSSINGS:,} pixel rows in all. "
            "Send a mask instead."
        )
    edge = np.arange(len(counts)).repeat(counts)
    rows = np.arange(len(edge)) + (stop - counts.cumsum())[edge]
    x = x0[edge] + (rows + 0.5 - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
    return rows, _first_past(x, width)


def _first_past(places: NDArray[np.float64], count: int) -> NDArray[np.int64]:
    """Of `count` pixels in a line, the first whose centre is not before each place."""
    return np.minimum(np.maximum(np.ceil(places - 0.5), 0), count).astype(np.int64)
