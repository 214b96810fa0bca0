"""GrabCut (Rother, Kolmogorov and Blake, 2004), run coarse to fine.

The iterations that learn the colours run on a small copy. Each finer copy then cuts once more,
and only in a band round the boundary that it inherits. Two departures keep small and faint objects
from shrinking away: smoothness follows the object's size, and an outline counts as weak evidence.
"""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from ...common.compiled import kernel
from ...common.imaging.picture import Pixels, shrink
from ...common.masks.geometry import Mask, bounding_box
from ...common.masks.patch import resize_mask
from .colour_models import SAMPLE, Mixture, colour_cost, fit_mixture
from .min_cut import DEGREE, Flows, Links, min_cut

Models = tuple[Mixture, Mixture]  # the object's, the background's

ITERATIONS = 5
SETTLED = 0.01  # stop sooner once an iteration changes no more than this share of the object
SMOOTHNESS = 0.125  # times the root of the start's area; the paper's 50 at 400 pixels across
OUTLINE_TRUST = 1.0  # the log odds that a pixel stays on its side of an outline
SLACK = 0.1
COARSE_AREA = 6000  # the most undecided pixels on the smallest copy
BAND = 3  # pixels on either side of the inherited boundary

STEPS = np.array([(-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1)])


def grabcut(pixels: Pixels, start: Mask, slack: float = SLACK) -> Mask:
    """Refine `start`, which may grow by `slack` times the square root of its area.

    With no slack, as for a box, everything outside `start` is background for certain.
    """
    allowed = reach_of(start, slack)
    _, _, width, height = bounding_box(start)
    is_box = np.count_nonzero(start) == width * height  # which says nothing about the shape
    trust = np.float32(0 if is_box else OUTLINE_TRUST)
    copies = [np.ascontiguousarray(pixels)]
    for _ in range(math.ceil(math.log(max(int(np.count_nonzero(allowed)) / COARSE_AREA, 1), 4))):
        copies.append(shrink(copies[-1], math.ceil(max(copies[-1].shape[:2]) / 2)))

    mask, models = start, None
    for copy in reversed(copies):
        shape, coarsest = (copy.shape[0], copy.shape[1]), copy is copies[-1]
        outline, undecided = resize_mask(start, shape), resize_mask(allowed, shape)
        if outline.all():  # something must be background, and the border is the best guess
            undecided = ~_border(outline)
        mask = resize_mask(mask, shape) & undecided
        undecided = np.ascontiguousarray(undecided if coarsest else undecided & _band(mask))
        colours, prior = _pick(copy, undecided), np.where(outline[undecided], trust, -trust)
        smoothness, beta = SMOOTHNESS * math.sqrt(np.count_nonzero(outline)), _beta(copy)
        for _ in range(ITERATIONS if coarsest else 1):
            if not mask.any():
                return np.zeros_like(start)
            models = _learn_colours(copy, mask, models)
            excess = prior + colour_cost(colours, models[1]) - colour_cost(colours, models[0])
            previous, mask = mask, mask.copy()
            mask[undecided] = min_cut(
                excess, *_link(copy, mask, undecided, excess, smoothness, beta)
            )
            if np.count_nonzero(mask != previous) <= SETTLED * np.count_nonzero(mask):
                break
    return mask


def reach_of(start: Mask, slack: float = SLACK) -> Mask:
    """The pixels that `grabcut` may give to the object."""
    if not slack:
        return start
    distance = cv2.distanceTransform((~start).view(np.uint8), cv2.DIST_L2, 3)
    return np.asarray(distance <= slack * math.sqrt(np.count_nonzero(start)))


def _border(like: Mask) -> Mask:
    border = np.ones(like.shape, bool)
    border[1:-1, 1:-1] = False
    return border


def _band(mask: Mask) -> Mask:
    square = np.ones((2 * BAND + 1, 2 * BAND + 1), np.uint8)
    return np.asarray(cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_GRADIENT, square) > 0)


def _learn_colours(pixels: Pixels, mask: Mask, previous: Models | None) -> Models:
    stride = max(1, math.isqrt(np.count_nonzero(mask) // SAMPLE))
    if mask[::stride, ::stride].any():  # a striped mask can fall between the samples
        pixels, mask = pixels[::stride, ::stride], mask[::stride, ::stride]
    background = _border(mask) if mask.all() else ~mask
    inside, outside = previous or (None, None)
    return fit_mixture(_pick(pixels, mask), inside), fit_mixture(_pick(pixels, background), outside)


def _pick(pixels: Pixels, mask: Mask) -> NDArray[np.uint8]:
    return pixels.reshape(-1, 3).take(np.flatnonzero(mask), axis=0)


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
