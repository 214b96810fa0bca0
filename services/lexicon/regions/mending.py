"""Turns the answers that contradict the likeliest mask into clicks, for SAM to mend its edge."""

from collections.abc import Sequence

import cv2
import numpy as np

from ...common.masks.patch import MaskPatch
from ...common.messages.clicks import Click
from ...common.messages.windows import WindowRequest
from ..model.questions import Area, Disc
from .hypotheses import Hypotheses
from .likelihood import to_probes

MOST_CLICKS = 4
_SETTLED = 0.4  # the posterior that one mask must hold before its edge is worth mending
_BELIEVED = 0.15  # the posterior behind an answer. It is low, since no mask yet explains it
_SIDE = 64
_LEAST_DEPTH = 1.5  # cells. A click on the very edge could mean either side
_SMALL_DISC = 0.15  # of the mask's side. A yes to a wider one does not say where the object is


def mending_request(
    hypotheses: Hypotheses,
    answered: Sequence[tuple[Area, float]],
    asked: Sequence[WindowRequest],
    turn: int,
) -> WindowRequest | None:
    masks = hypotheses.masks
    shares = np.bincount(masks.sources, hypotheses.weights[: len(masks)])
    if not answered or shares.max(initial=0) < _SETTLED:
        return None
    touches = hypotheses.touch(to_probes([area for area, _ in answered])) @ hypotheses.weights
    believed = [
        (area, signal > 0.5)
        for (area, signal), chance in zip(answered, touches, strict=True)
        if (chance if signal > 0.5 else 1 - chance) > _BELIEVED
    ]
    own = np.flatnonzero(masks.sources == shares.argmax())
    left, top, right, bottom = np.average(hypotheses.corners[own], 0, hypotheses.weights[own])
    box = round(left), round(top), max(round(right - left), 1), max(round(bottom - top), 1)
    windows = [
        (x, y, width, height)
        for x, y, width, height in (request.window for request in asked)
        if x <= max(left, 0)
        and y <= max(top, 0)
        and x + width + 1 >= right
        and y + height + 1 >= bottom
    ]
    clicks = _clicks(masks.patches[int(shares.argmax())], believed)
    if not (clicks and windows) or any(request.clicks == clicks for request in asked):
        return None
    window = min(windows, key=lambda each: each[2])
    return WindowRequest(turn=turn, window=window, boxes=[box], clicks=clicks)


def _clicks(mask: MaskPatch, answered: Sequence[tuple[Area, bool]]) -> list[Click]:
    """Off where a no lies deepest in the mask, and on where a small yes lies outside it."""
    x, y, width, height = mask.window
    inside = mask.render((_SIDE, _SIDE), mask.window)
    steps = (np.arange(_SIDE) + 0.5) / _SIDE
    xs, ys = np.meshgrid(x + steps * width, y + steps * height)
    clicks: list[Click] = []
    for area, said in answered[::-1]:
        shared = inside & area.holds(xs, ys)
        if said:
            is_small = isinstance(area, Disc) and area.radius < _SMALL_DISC * max(width, height)
            if isinstance(area, Disc) and is_small and not shared.any():
                clicks.append((area.x, area.y, 1))
        elif shared.any() and 2 * shared.sum() < inside.sum():
            depths = cv2.distanceTransform(np.pad(shared, 1).view(np.uint8), cv2.DIST_L2, 3)
            at = np.unravel_index(depths[1:-1, 1:-1].argmax(), shared.shape)
            if depths.max() >= _LEAST_DEPTH:
                clicks.append((round(float(xs[at]), 1), round(float(ys[at]), 1), 0))
    return clicks[:MOST_CLICKS]
