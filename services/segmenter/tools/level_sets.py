"""Two region-based level sets, evolved only in a narrow band round the contour.

Chan and Vese, "Active Contours Without Edges" (2001), move the contour until the inside and the
outside are each as close as possible to one colour. Lankton and Tannenbaum, "Localizing
Region-Based Active Contours" (2008), measure that energy in a window round each contour point, so
that the two colours may change along the contour.

The level set `phi` is positive inside. The *front* is every pixel with a 4-neighbour on the other
side, and only those pixels move. Each is pushed by the colours of its own window. The force is
divided by the contrast, which makes one smoothness weight right for dim and vivid images alike.
"""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from ...common.compiled import kernel
from ...common.imaging.picture import Pixels
from ...common.masks.geometry import Mask

Field = NDArray[np.float32]  # (rows, columns)
Speeds = NDArray[np.float64]  # outwards, one for each pixel of the front
Sums = NDArray[np.float64]  # (rows, columns, 4): red, green, blue, and the number of pixels
Places = NDArray[np.int32]  # (n, 2): row, column

STEP = 0.9  # pixels an iteration, at most: the contour cannot jump over the front
MAX_ITERATIONS = 200
CHECK_EVERY = 10
SETTLED = 0.004  # stop once fewer than this share of the front changes sides between checks
CONTRAST_FLOOR = 1.25  # in standard deviations of the image; fainter contrast pushes more gently
# These two are shares of the start's size, the square root of its area.
SMOOTHNESS = 1 / 300
RADIUS = 0.12
STABLE_SMOOTHNESS = 0.5  # more would make the contour oscillate


def chan_vese(pixels: Pixels, start: Mask) -> Mask:
    """Refine `start` towards one colour inside and another outside."""
    return _level_set(pixels, start, 0)


def lankton(pixels: Pixels, start: Mask) -> Mask:
    """Refine `start` by the colours in a square round each contour point, sized to suit `start`."""
    return _level_set(pixels, start, int(np.clip(RADIUS * _size(start), 5, 25)))


def _size(mask: Mask) -> float:
    return math.sqrt(np.count_nonzero(mask))


def _level_set(pixels: Pixels, start: Mask, radius: int) -> Mask:
    start = np.ascontiguousarray(start)
    smoothness = min(SMOOTHNESS * _size(start), STABLE_SMOOTHNESS)
    colours = cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)
    colours[..., 3] = 1
    inside = _window_sums(cv2.copyTo(colours, start.view(np.uint8)), radius)
    variance = float(np.square(cv2.meanStdDev(pixels)[1]).sum())
    floor = CONTRAST_FLOOR**2 * variance + 1e-3
    phi = np.where(start, np.float32(0.5), np.float32(-0.5))
    total = _window_sums(colours, radius)
    _evolve(phi, colours, inside, total, radius, floor, smoothness, MAX_ITERATIONS)
    return phi > 0


def _window_sums(colours: NDArray[np.uint8], radius: int) -> Sums:
    """Sums over each pixel's window. With radius 0, one window holds the whole image."""
    if not radius:
        return np.array(cv2.sumElems(colours), np.float64).reshape(1, 1, 4)
    side = 2 * radius + 1
    return np.asarray(
        cv2.boxFilter(colours, cv2.CV_64F, (side, side), None, (-1, -1), False, cv2.BORDER_CONSTANT)
    )


@kernel
def _evolve(
    phi: Field,
    colours: NDArray[np.uint8],
    inside: Sums,
    total: Sums,
    radius: int,
    floor: float,
    smoothness: float,
    iterations: int,
) -> None:
    rows, columns = phi.shape
    front, band = np.empty((phi.size, 2), np.int32), np.empty((phi.size, 2), np.int32)
    visited = np.zeros((rows, columns), np.int32)
    for y in range(rows):
        for x in range(columns):
            band[y * columns + x, 0], band[y * columns + x, 1] = y, x
    band_size = phi.size
    checked = phi > 0
    for iteration in range(1, iterations + 1):
        size = _find_front(phi, band[:band_size], front)
        band_size = _rebuild_band(phi, front[:size], band, visited, 2 * iteration)
        if iteration % CHECK_EVERY == 0:
            moved = 0
            for i in range(band_size):
                y, x = band[i, 0], band[i, 1]
                moved += checked[y, x] != (phi[y, x] > 0)
            if moved <= SETTLED * size:
                return
            checked = phi > 0
        speeds = smoothness * _curvatures(phi, front[:size])
        _add_region_force(speeds, front[:size], colours, inside, total, floor)
        for i in range(size):
            y, x = front[i, 0], front[i, 1]
            was_inside = phi[y, x] > 0
            phi[y, x] = min(max(phi[y, x] + STEP * min(max(speeds[i], -1), 1), -1), 1)
            if was_inside != (phi[y, x] > 0):
                _change_side(colours, inside, y, x, radius, -1 if was_inside else 1)


@kernel
def _find_front(phi: Field, band: Places, front: Places) -> int:
    last_row, last_column = phi.shape[0] - 1, phi.shape[1] - 1
    size = 0
    for i in range(len(band)):
        y, x = band[i, 0], band[i, 1]
        side = phi[y, x] > 0
        if (
            ((phi[max(y - 1, 0), x] > 0) != side)
            | ((phi[min(y + 1, last_row), x] > 0) != side)
            | ((phi[y, max(x - 1, 0)] > 0) != side)
            | ((phi[y, min(x + 1, last_column)] > 0) != side)
        ):
            front[size, 0], front[size, 1] = y, x
            size += 1
    return size


@kernel
def _rebuild_band(
    phi: Field, front: Places, band: Places, visited: NDArray[np.int32], stamp: int
) -> int:
    """List the front and its neighbours, and make `phi` a distance again at the neighbours."""
    rows, columns = phi.shape
    size = len(front)
    for i in range(size):
        y, x = front[i, 0], front[i, 1]
        visited[y, x] = stamp + 1
        band[i, 0], band[i, 1] = y, x
    for i in range(len(front)):
        y, x = front[i, 0], front[i, 1]
        for v in range(max(y - 1, 0), min(y + 2, rows)):
            for u in range(max(x - 1, 0), min(x + 2, columns)):
                if visited[v, u] > stamp:
                    continue
                side = np.float32(1 if phi[v, u] > 0 else -1)
                distance = side * phi[y, x] + np.float32(1 if v == y or u == x else 1.4142135)
                if visited[v, u] < stamp:
                    visited[v, u] = stamp
                    band[size, 0], band[size, 1] = v, u
                    size += 1
                    phi[v, u] = side * distance
                elif distance < side * phi[v, u]:
                    phi[v, u] = side * distance
    return size


@kernel
def _add_region_force(
    speeds: Speeds, front: Places, colours: Pixels, inside: Sums, total: Sums, floor: float
) -> None:
    """How much better each colour fits its window's inside mean than its outside mean."""
    for i in range(len(front)):
        y, x = front[i, 0], front[i, 1]
        v, u = (y, x) if inside.size > 4 else (0, 0)
        within = 1 / max(inside[v, u, 3], 1)
        without = 1 / max(total[v, u, 3] - inside[v, u, 3], 1)
        gain = contrast = 0.0
        for channel in range(3):
            inner = inside[v, u, channel] * within
            outer = (total[v, u, channel] - inside[v, u, channel]) * without
            # (colour - outer)² - (colour - inner)²
            gain += (inner - outer) * (2.0 * colours[y, x, channel] - inner - outer)
            contrast += (inner - outer) ** 2
        # This is gain / contrast, which is 1 at the inside mean, faded out below the floor.
        speeds[i] += gain * contrast / (contrast**2 + floor**2)


@kernel
def _curvatures(phi: Field, front: Places) -> Speeds:
    curvatures = np.empty(len(front))
    for i in range(len(front)):
        y, x = front[i, 0], front[i, 1]
        up, down = max(y - 1, 0), min(y + 1, phi.shape[0] - 1)
        left, right = max(x - 1, 0), min(x + 1, phi.shape[1] - 1)
        dx, dy = (phi[y, right] - phi[y, left]) / 2, (phi[down, x] - phi[up, x]) / 2
        dxx = phi[y, right] - 2 * phi[y, x] + phi[y, left]
        dyy = phi[down, x] - 2 * phi[y, x] + phi[up, x]
        dxy = (phi[down, right] - phi[down, left] - phi[up, right] + phi[up, left]) / 4
        # The 0.01 gives a lone pixel, whose gradient vanishes, a curvature that removes it.
        dx2, dy2 = dx * dx + 0.01, dy * dy + 0.01
        curvatures[i] = (dxx * dy2 - 2 * dx * dy * dxy + dyy * dx2) / (dx2 + dy2)
    return curvatures


@kernel
def _change_side(
    colours: NDArray[np.uint8], inside: Sums, y: int, x: int, radius: int, sign: int
) -> None:
    """Add a pixel to the inside sums of every window that holds it, or take it out."""
    red, green = float(sign * colours[y, x, 0]), float(sign * colours[y, x, 1])
    blue, one = float(sign * colours[y, x, 2]), float(sign)
    if not radius:
        y = x = 0
    left, right = max(x - radius, 0), min(x + radius + 1, inside.shape[1])
    for v in range(max(y - radius, 0), min(y + radius + 1, inside.shape[0])):
        row = inside[v].reshape(-1)[4 * left : 4 * right]
        for u in range(right - left):
            row[4 * u] += red
            row[4 * u + 1] += green
            row[4 * u + 2] += blue
            row[4 * u + 3] += one
