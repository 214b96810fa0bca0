"""Where the segmenter should look next. It is asked only when a new mask could matter."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Floats, Singles
from ...common.masks.geometry import Shape
from ...common.messages.windows import ZOOM_STEP, Window, WindowRequest, whole_image
from .corners import overlaps_of_corners
from .hypotheses import Hypotheses

PROMPTS_A_TURN = 3
LEAST_GAIN = 0.02  # the posterior mass that a prompt must newly cover
SMALL_SHARE = 1 / 5  # an object under this part of a window's side is better seen zoomed
LEAST_WINDOW = 64  # pixels; enlarging fewer shows the network nothing new
ZOOM_MASS = 0.5  # encoding a new window is slow, so it must hold this much of the posterior
_UNZOOMED_WORTH = 0.4  # what a prompt made in a wider window counts for


def next_request(
    hypotheses: Hypotheses, shape: Shape, asked: Sequence[WindowRequest], turn: int
) -> WindowRequest | None:
    """Box prompts that cover the likeliest objects that no earlier prompt resembles."""
    corners, weights = hypotheses.corners, hypotheses.weights
    window = _choose_window(corners, weights, shape, [request.window for request in asked])
    inside = _within(corners, window)
    corners, weights = corners[inside], weights[inside]
    if not len(corners):
        return None

    covered = np.zeros(len(corners), np.float32)
    for request in asked:
        if request.boxes:
            boxes = np.array(request.boxes, np.float32)
            boxes[:, 2:] += boxes[:, :2]
            worth = 1 if request.window[2] <= window[2] else _UNZOOMED_WORTH
            covered = np.maximum(covered, worth * _resemblance(boxes, corners).max(axis=0))

    candidates = _snap(corners[:: len(corners) // 64 + 1])
    resemblance = _resemblance(candidates, corners)
    prompts = []
    for _ in range(PROMPTS_A_TURN):
        gains = np.maximum(resemblance - covered, 0) @ weights
        best = gains.argmax()
        if gains[best] < LEAST_GAIN:
            break
        covered = np.maximum(covered, resemblance[best])
        left, top, right, bottom = candidates[best].tolist()
        prompts.append((left, top, right - left, bottom - top))
    return WindowRequest(turn=turn, window=window, boxes=prompts) if prompts else None


def next_survey(
    hypotheses: Hypotheses, shape: Shape, asked: Sequence[WindowRequest], turn: int
) -> WindowRequest | None:
    """A survey of the zoomed window that holds most of the small objects still unexplained."""
    surveyed = [request.window for request in asked if not request.boxes]
    side = round(max(shape) / ZOOM_STEP)
    if side < LEAST_WINDOW or len(surveyed) > ZOOM_STEP**2:
        return None
    count = len(hypotheses.masks)
    corners, weights = hypotheses.corners[count:], hypotheses.weights[count:]
    unexplained = weights * _is_small(corners, max(shape))
    for window in surveyed[1:]:
        unexplained = unexplained * ~_within(corners, window)
    window, mass = _fullest(_windows(shape, side, corners), corners, unexplained)
    return WindowRequest(turn=turn, window=window) if mass > 0.08 else None


def _choose_window(corners: Singles, weights: Floats, shape: Shape, seen: list[Window]) -> Window:
    """Zoom in for as long as most of the posterior is on small objects within one window."""
    window, side = whole_image(shape), max(shape)
    while side / ZOOM_STEP >= LEAST_WINDOW:
        small = weights * _is_small(corners, side)
        if small.sum() < ZOOM_MASS:
            break
        side = round(side / ZOOM_STEP)
        closer, mass = _fullest(_windows(shape, side, corners), corners, small)
        familiar = [other for other in seen if other[2:] == closer[2:]]
        if familiar and (again := _fullest(familiar, corners, small))[1] > 0.7 * mass:
            closer, mass = again
        if mass < ZOOM_MASS:
            break
        window = closer
    return window


def _windows(shape: Shape, side: int, corners: Singles) -> list[Window]:
    """Half-overlapping windows around the boxes. A fixed lattice lets encodings be reused."""
    size = np.minimum(side, shape[::-1])
    origins = (corners[::4, :2] + corners[::4, 2:] - size) / 2
    snapped = np.clip(np.round(origins / (side / 2)) * (side / 2), 0, shape[::-1] - size)
    width, height = size.tolist()
    return [(x, y, width, height) for x, y in sorted(set(map(tuple, snapped.astype(int).tolist())))]


def _fullest(windows: list[Window], corners: Singles, weights: Floats) -> tuple[Window, float]:
    masses = [float(weights @ _within(corners, window)) for window in windows]
    return windows[int(np.argmax(masses))], max(masses)


def _within(corners: Singles, window: Window) -> NDArray[np.bool_]:
    x, y, width, height = window
    left, top, right, bottom = corners.T
    return np.asarray(
        (left > x - 1) & (top > y - 1) & (right < x + width + 1) & (bottom < y + height + 1)
    )


def _is_small(corners: Singles, side: int) -> NDArray[np.bool_]:
    return np.asarray((corners[:, 2:] - corners[:, :2]).prod(axis=1) < (SMALL_SHARE * side) ** 2)


def _snap(corners: Singles) -> Singles:
    """Whole pixels, and at least one of them."""
    low = np.round(corners[:, :2])
    return np.hstack([low, np.maximum(np.round(corners[:, 2:]), low + 1)])


def _resemblance(prompts: Singles, corners: Singles) -> Singles:
    """Roughly the chance that a box prompt finds the object in another box."""
    return np.clip((overlaps_of_corners(prompts, corners) - 0.3) / 0.55, 0, 1)
