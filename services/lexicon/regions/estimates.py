"""The mask with the highest expected F1 score under a posterior."""

import cv2
import numpy as np

from ...common.arrays import Floats, Indices, Singles
from ...common.compiled import kernel
from ...common.imaging.picture import fit_within
from ...common.masks.geometry import Box, Shape
from ...common.masks.patch import MaskPatch
from ..model.questions import Estimate
from .corners import overlaps_of_corners
from .hypotheses import Hypotheses
from .likelihood import ELLIPSE_CORE
from .particles import resample

GRID_SIDE = 192
DRAWN_MASKS = 16
SAME_OBJECT = 0.3  # the overlap of two boxes
EVENING = 0.65  # from 0, which changes nothing, to 1, which makes all alike
REALISM = 0.95  # real objects differ from every hypothesis
_LEVELS = 64


def estimate(hypotheses: Hypotheses, shape: Shape) -> Estimate:
    """Add up the hypotheses pixel by pixel, and cut the sum at the best level.

    A guess of area s scores 2|guess ∩ h| / (s + |h|) against hypothesis h. With s fixed that is a
    sum over the guess's pixels, each worth Σ weight(h) / (s + |h|) over the h that cover it. We
    take s from the most central hypothesis.
    """
    corners, areas, masks = hypotheses.corners, hypotheses.areas, hypotheses.masks
    central, likeness = _most_central(hypotheses)
    weights = hypotheses.weights.copy()
    rivals = np.flatnonzero(likeness[: len(masks)] > SAME_OBJECT)
    weights[rivals] = _evened(weights[rivals], masks.sources[rivals])
    worth = weights * (likeness > 0) / (areas[central] + areas)

    window = _window_round(corners[central], shape)
    grid = fit_within((int(window[3]), int(window[2])), GRID_SIDE)
    votes = _paint_ellipses(hypotheses.ellipses, worth[len(masks) :], window, grid)
    for mask, total in masks.averaged(worth[: len(masks)], DRAWN_MASKS):
        votes += mask.render(grid, window) * np.float32(total)

    cell_area = window[2] * window[3] / votes.size
    object_area = float(np.average(areas, weights=weights * likeness))
    level, score = _best_cut(votes, cell_area, float(areas[central]), object_area)
    # Keeping the slope around the cut gives a smooth edge at any larger size.
    steepness = 255 / max(float(votes.max()), 1e-30)
    coverage = cv2.convertScaleAbs(np.clip((votes - level) * steepness + 128, 0, 255))
    return Estimate(mask=MaskPatch.of(coverage, shape, window), confidence=REALISM * min(score, 1))


def _most_central(hypotheses: Hypotheses) -> tuple[int, Singles]:
    """The hypothesis whose box best matches the others', and its overlap with each of them."""
    tried = np.unique(resample(hypotheses.weights, 48))
    overlaps = overlaps_of_corners(hypotheses.corners[tried], hypotheses.corners)
    best = (overlaps / (1 + overlaps) @ hypotheses.weights).argmax()
    return int(tried[best]), overlaps[best]


def _evened(weights: Floats, sources: Indices) -> Floats:
    """Share weight more evenly between masks of one object: their consensus beats the likeliest."""
    evened = weights / np.bincount(sources, weights)[sources] ** EVENING
    return np.asarray(evened * weights.sum() / max(evened.sum(), 1e-30))


def _window_round(corners: Singles, shape: Shape) -> Box:
    low, high = corners[:2], corners[2:]
    margin = 0.3 * (high - low) + 2
    x, y = np.clip(np.floor(low - margin), 0, np.subtract(shape[::-1], 1)).tolist()
    right, bottom = np.clip(np.ceil(high + margin), 1, shape[::-1]).tolist()
    return x, y, right - x, bottom - y


def _best_cut(
    votes: Singles, cell_area: float, assumed_area: float, object_area: float
) -> tuple[float, float]:
    """The level with the highest expected F1, and that F1."""
    step = max(float(votes.max()), 1e-30) / _LEVELS
    bins = np.minimum(votes.ravel() / step, _LEVELS - 1).astype(np.intp)
    area_above = np.bincount(bins, minlength=_LEVELS)[::-1].cumsum() * cell_area
    worth_above = np.bincount(bins, votes.ravel(), _LEVELS)[::-1].cumsum() * cell_area
    scores = 2 * worth_above * (assumed_area + object_area) / (area_above + object_area)
    # Where several levels cut out much the same mask, the middle one gives the smoothest edge.
    best = int(np.median(np.flatnonzero(scores[:-1] >= 0.998 * scores[:-1].max())))
    return (_LEVELS - 1 - best) * step, float(scores[best])


@kernel
def _paint_ellipses(ellipses: Singles, worth: Floats, window: Box, grid: Shape) -> Singles:
    """Sum the ellipses' worth over a grid, by marking where each row enters and leaves them."""
    left, top, width, height = window
    rows, columns = grid
    cell_x, cell_y = width / columns, height / rows
    changes = np.zeros((rows, columns + 1))
    for i in range(len(worth)):
        x, y, across, down, lean = ellipses[:, i]
        across, down = across * ELLIPSE_CORE, down * ELLIPSE_CORE
        first = max(int(np.ceil((y - down - top) / cell_y - 0.5)), 0)
        last = min(int(np.floor((y + down - top) / cell_y - 0.5)), rows - 1)
        for row in range(first, last + 1):
            v = (top + (row + 0.5) * cell_y - y) / down
            middle = (x + lean * across * v - left) / cell_x + 0.5
            half = across * np.sqrt(max((1 - lean * lean) * (1 - v * v), 0)) / cell_x
            changes[row, int(min(max(middle - half, 0), columns))] += worth[i]
            changes[row, int(min(max(middle + half, 0), columns))] -= worth[i]
    votes = np.empty((rows, columns), np.float32)
    for row in range(rows):
        votes[row] = np.maximum(np.cumsum(changes[row, :columns]), 0)
    return votes
