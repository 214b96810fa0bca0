"""How likely each hypothesis is to touch each highlighted area, and to explain the answers.

A *probe* is a row of four numbers: a half-plane is (index into DIRECTIONS, offset, 0, 0) and a
disc is (-1, x, y, radius). Ellipses are the columns of five rows: centre x and y, half the width
and height of the bounding box, and the correlation that leans the ellipse within that box.

No hypothesis is exactly the user's object, and no user judges an edge exactly, so the chance of
touching rises smoothly, over a distance that grows with the hypothesis.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Floats, Singles
from ...common.compiled import kernel
from ...common.masks.distances import DIRECTIONS, FIELD_SIDE, FIELD_STEPS
from ..model.questions import Area, Disc, HalfPlane

DISC = -1
ELLIPSE_CORE = 0.92  # an object fills less than the ellipse that reaches as far
ELLIPSE_EDGE_SOFTNESS = 0.04  # as parts of the extent
ELLIPSE_DISC_SOFTNESS = 0.09

_HALF, _ONE, _TINY = np.float32(0.5), np.float32(1), np.float32(1e-6)


def to_probes(areas: Sequence[Area]) -> Singles:
    rows = [
        (DISC, area.x, area.y, area.radius)
        if isinstance(area, Disc)
        else ((DIRECTIONS @ area.normal).argmax(), area.offset, 0, 0)
        for area in areas
    ]
    return np.array(rows, np.float32).reshape(-1, 4)


def from_probe(probe: Singles) -> Area:
    kind, first, second, radius = probe.tolist()
    if kind == DISC:
        return Disc(x=first, y=second, radius=radius)
    return HalfPlane(normal=DIRECTIONS[int(kind)].tolist(), offset=first)


@kernel
def _soft_step(overlap: np.float32, softness: np.float32) -> np.float32:
    """A sigmoid with heavy tails, which forgive a hypothesis for a limb that it lacks."""
    # A pixel counts when its centre is highlighted, half a pixel inside the object's edge.
    ratio = (overlap - _HALF) / softness
    return np.float32(_HALF + _HALF * ratio / np.sqrt(_ONE + ratio * ratio))


@kernel
def ellipses_touch(ellipses: Singles, probes: Singles, pixel: np.float32) -> Singles:
    """(probes, ellipses): the chance that the user means yes. `pixel` is the least softness."""
    xs, ys, across, down, lean = ellipses[0], ellipses[1], ellipses[2], ellipses[3], ellipses[4]
    xx, yy, xy = across * across, down * down, lean * across * down
    size = np.sqrt(across * down)
    edge_softness = np.float32(ELLIPSE_EDGE_SOFTNESS)
    disc_softness = np.float32(2 * ELLIPSE_DISC_SOFTNESS)
    inset = np.float32(1 - ELLIPSE_CORE)
    chances = np.empty((len(probes), len(xs)), np.float32)
    for row in range(len(probes)):
        chance = chances[row]
        if probes[row, 0] == DISC:
            x, y, radius = probes[row, 1], probes[row, 2], probes[row, 3]
            for i in range(len(xs)):
                gap = _ellipse_gap(x - xs[i], y - ys[i], xx[i], yy[i], xy[i])
                chance[i] = _soft_step(
                    radius - gap - inset * size[i], disc_softness * size[i] + pixel
                )
        else:
            direction, offset = int(probes[row, 0]), probes[row, 1]
            nx, ny = DIRECTIONS[direction, 0], DIRECTIONS[direction, 1]
            for i in range(len(xs)):
                reach = np.sqrt(xx[i] * nx * nx + yy[i] * ny * ny + xy[i] * (nx + nx) * ny)
                overlap = xs[i] * nx + ys[i] * ny + reach - offset
                chance[i] = _soft_step(overlap, edge_softness * (reach + size[i]) + pixel)
    return chances


@kernel
def _ellipse_gap(
    dx: np.float32, dy: np.float32, xx: np.float32, yy: np.float32, xy: np.float32
) -> np.float32:
    """Signed distance from a point to an ellipse: the better of two separating lines."""
    determinant = xx * yy - xy * xy
    gx, gy = (yy * dx - xy * dy) / determinant, (xx * dy - xy * dx) / determinant
    level = np.sqrt(abs(dx * gx + dy * gy)) + _TINY
    along_normal = level * (level - _ONE) / (np.sqrt(gx * gx + gy * gy) + _TINY * _TINY)
    length = np.sqrt(dx * dx + dy * dy) + _TINY
    reach = np.sqrt(abs(xx * dx * dx + yy * dy * dy + xy * (dx + dx) * dy)) / length
    radial = length - reach
    return np.float32(along_normal if along_normal > radial else radial)


@kernel
def masks_touch(
    extremes: Singles,
    frames: Singles,
    fields: NDArray[np.int8],
    probes: Singles,
    pixel: np.float32,
    softnesses: Floats,
) -> Singles:
    """(probes, masks): the chance that the user means yes, from the arrays of `DistanceFields`."""
    chances = np.empty((len(probes), len(frames)), np.float32)
    for i in range(len(frames)):
        points = extremes[i]
        size = np.sqrt((points[0, 0] - points[8, 0]) * (points[4, 1] - points[12, 1]))
        softness = np.float32(softnesses[i] * size + pixel)
        for row in range(len(probes)):
            if probes[row, 0] == DISC:
                gap = _mask_gap(probes[row, 1], probes[row, 2], points, frames[i], fields[i])
                overlap = probes[row, 3] - gap
            else:
                k = int(probes[row, 0])
                reach = points[k, 0] * DIRECTIONS[k, 0] + points[k, 1] * DIRECTIONS[k, 1]
                overlap = reach - probes[row, 1]
            chances[row, i] = _soft_step(np.float32(overlap), softness)
    return chances


@kernel
def _mask_gap(
    x: np.float32, y: np.float32, extremes: Singles, frame: Singles, field: NDArray[np.int8]
) -> float:
    """Signed distance from a point to a mask: its field, or beyond that its extreme points."""
    left, top, width, height = frame[0], frame[1], frame[2], frame[3]
    near_x, near_y = min(max(x, left), left + width), min(max(y, top), top + height)
    column = min(int((near_x - left) / width * FIELD_SIDE), FIELD_SIDE - 1)
    row = min(int((near_y - top) / height * FIELD_SIDE), FIELD_SIDE - 1)
    gap = field[row, column] * max(width, height) / FIELD_STEPS
    if near_x == x and near_y == y:
        return float(gap)
    squared = (max(gap, 0) + np.sqrt((x - near_x) ** 2 + (y - near_y) ** 2)) ** 2
    for k in range(len(extremes)):
        squared = min(squared, (x - extremes[k, 0]) ** 2 + (y - extremes[k, 1]) ** 2)
    return float(np.sqrt(squared))


@kernel
def information(chances: Singles, weights: Singles, meant_yes: float, meant_no: float) -> Floats:
    """The bits that each probe's answer is expected to give, at these error rates."""
    floor, swing = np.float32(meant_no), np.float32(1 - meant_yes - meant_no)
    bits = np.empty(len(chances))
    noise = np.empty(len(weights), np.float32)
    for row in range(len(chances)):
        chance = chances[row]
        for i in range(len(weights)):
            noise[i] = _entropy(floor + swing * chance[i])
        bits[row] = _entropy(floor + swing * np.dot(chance, weights)) - np.dot(noise, weights)
    return bits


@kernel
def _entropy(p: np.float32) -> np.float32:
    """Binary entropy to within 0.02 bits, as (4p(1-p))^(3/4): roots vectorise, logs do not."""
    root = np.sqrt(abs(np.float32(4) * p * (_ONE - p)))
    return np.float32(root * np.sqrt(root))
