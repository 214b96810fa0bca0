"""GrabCut (Rother, Kolmogorov and Blake, 2004), run coarse to fine.

The iterations that learn the colours run on a small copy. Each finer copy then cuts once more,
and only in a band round the boundary that it inherits.
"""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from ..common.compiled import kernel
from ..common.masks import Mask, resize_mask
from ..common.picture import Pixels, shrink
from .colour_models import Mixture, colour_cost, fit_mixture
from .min_cut import DEGREE, Flows, Links, min_cut

Models = tuple[Mixture, Mixture]  # the object's, the background's

ITERATIONS = 5
SMOOTHNESS = 50.0  # the paper's gamma
COARSE_AREA = 6000  # the most undecided pixels on the smallest copy
BAND = 3  # pixels on either side of the inherited boundary
SLACK = 0.1
POWER = 1.0

STEPS = np.array([(-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1)])


def grabcut(pixels: Pixels, start: Mask, slack: float = SLACK) -> Mask:
    """Refine `start`, which may grow by `slack` times the square root of its area.

    With no slack, as for a box, everything outside `start` is background for certain.
    """
    allowed = reach_of(start, slack)
    side = max(start.shape)
    halvings = math.ceil(math.log(max(np.count_nonzero(allowed) / COARSE_AREA, 1), 4))
    copies = [pixels]
    for _ in range(halvings):
        copies.append(shrink(copies[-1], math.ceil(max(copies[-1].shape[:2]) / 2)))

    mask, models = start, None
    for copy in reversed(copies):
        shape = copy.shape[0], copy.shape[1]
        mask, undecided = resize_mask(mask, shape), resize_mask(allowed, shape)
        coarsest = copy is copies[-1]
        if not coarsest:
            mask = mask & undecided
            undecided = undecided & _near_boundary(mask)
        # Halving an image quarters its areas but only halves its boundaries.
        smoothness = SMOOTHNESS * (max(shape) / side) ** POWER
        for _ in range(ITERATIONS if coarsest else 1):
            if not mask.any():
                return np.zeros_like(start)
            models = _learn_colours(copy, mask, models)
            previous, mask = mask, _cut(copy, mask, undecided, models, smoothness)
            if np.array_equal(mask, previous):
                break
    return mask


def reach_of(start: Mask, slack: float = SLACK) -> Mask:
    """The pixels that `grabcut` may give to the object."""
    if not slack:
        return start
    distance = cv2.distanceTransform((~start).view(np.uint8), cv2.DIST_L2, 3)
    return np.asarray(distance <= slack * math.sqrt(np.count_nonzero(start)))


def _near_boundary(mask: Mask) -> Mask:
    square = np.ones((2 * BAND + 1, 2 * BAND + 1), np.uint8)
    return np.asarray(cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_GRADIENT, square) > 0)


def _learn_colours(pixels: Pixels, mask: Mask, previous: Models | None) -> Models:
    stride = max(1, math.isqrt(np.count_nonzero(mask) // 2000))
    if mask[::stride, ::stride].any():
        pixels, mask = pixels[::stride, ::stride], mask[::stride, ::stride]
    background = ~mask
    if not background.any():  # the border is then the best guess at it
        background[[0, -1]] = background[:, [0, -1]] = True
    inside, outside = previous or (None, None)
    return fit_mixture(_pick(pixels, mask), inside), fit_mixture(_pick(pixels, background), outside)


def _pick(pixels: Pixels, mask: Mask) -> NDArray[np.uint8]:
    return pixels.reshape(-1, 3).take(np.flatnonzero(mask), axis=0)


def _cut(pixels: Pixels, mask: Mask, undecided: Mask, models: Models, smoothness: float) -> Mask:
    """Relabel the undecided pixels at least cost, while the others keep their labels."""
    colours = _pick(pixels, undecided)
    excess = colour_cost(colours, models[1]) - colour_cost(colours, models[0])
    pixels, mask = np.ascontiguousarray(pixels), mask.copy()
    links = _link(pixels, mask, np.ascontiguousarray(undecided), excess, smoothness, _beta(pixels))
    mask[undecided] = min_cut(excess, *links)
    return mask


def _beta(pixels: Pixels) -> float:
    """The paper's contrast scale: one over twice the mean squared difference of neighbours."""
    pairs = [
        (pixels[1:], pixels[:-1]),
        (pixels[:, 1:], pixels[:, :-1]),
        (pixels[1:, 1:], pixels[:-1, :-1]),
        (pixels[1:, :-1], pixels[:-1, 1:]),
    ]
    squares = sum(cv2.norm(a, b, cv2.NORM_L2SQR) for a, b in pairs if a.size)
    return float(sum(a.size / 3 for a, _ in pairs) / (2 * squares)) if squares else 0.0


@kernel
def _link(
    pixels: Pixels, mask: Mask, undecided: Mask, excess: Flows, smoothness: float, beta: float
) -> tuple[Links, Flows]:
    """Join undecided neighbours. The pull of a decided neighbour is added to `excess`."""
    rows, columns = mask.shape
    ys, xs = np.nonzero(undecided)
    number = np.empty((rows, columns), np.int32)
    neighbours = np.empty((len(ys), DEGREE), np.int32)
    capacity = np.zeros((len(ys), DEGREE), np.float32)
    for node in range(len(ys)):
        y, x = ys[node], xs[node]
        number[y, x] = node
        for k in range(DEGREE):
            neighbours[node, k] = node
            v, u = y + STEPS[k, 0], x + STEPS[k, 1]
            # An edge between two nodes is made when the later one is reached.
            if not (0 <= v < rows and 0 <= u < columns) or (undecided[v, u] and k >= 4):
                continue
            difference = 0.0
            for channel in range(3):
                difference += (float(pixels[y, x, channel]) - float(pixels[v, u, channel])) ** 2
            weight = smoothness * math.exp(np.float32(-beta * difference))
            if v != y and u != x:
                weight *= math.sqrt(0.5)
            if undecided[v, u]:
                other = number[v, u]
                neighbours[node, k], neighbours[other, 7 - k] = other, node
                capacity[node, k] = capacity[other, 7 - k] = weight
            else:
                excess[node] += weight if mask[v, u] else -weight
    return neighbours, capacity
