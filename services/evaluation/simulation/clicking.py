"""A simulated person who clicks an object. They see only the reference and the mask on screen."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from ...common.masks.geometry import Mask, Shape
from ...common.masks.overlap import jaccard
from ...common.masks.patch import MaskPatch
from ...common.masks.rle import Crop
from ...common.messages.clicks import Click
from .people import Skill

Assist = Callable[[list[Click]], MaskPatch]  # from all of an object's clicks so far to its mask

GOOD_ENOUGH, MOST_CLICKS = 0.8, 5
CROWD_SLIP = 0.1  # a click's standard deviation, as a share of the root of the object's area

_NOTHING = Crop(np.zeros((0, 0), bool), 0, 0)


class Clicked(NamedTuple):
    clicks: list[Click]  # all are paid for, even those that came after the best mask
    mask: MaskPatch
    jaccard: float


def click_object(
    assist: Assist,
    reference: MaskPatch,
    skill: Skill,
    rng: np.random.Generator,
    start: MaskPatch | None = None,
) -> Clicked:
    """Click the heart of the largest error until the mask is good enough, and keep the best mask.

    `start` is on screen at first, and `assist` should start from it too. If it is good enough, it
    comes back with no clicks. A careless person clicks once, anywhere near the object.
    """
    truth, shape = Crop(*reference.render_part()).tight(), reference.image_shape
    shown = _compare(truth, start)
    if skill == "careless":
        clicks = [_anywhere_near(truth, shape, rng)]
        mask = assist(clicks)
        return Clicked(clicks, mask, _compare(truth, mask).jaccard)

    slip = CROWD_SLIP * np.sqrt(np.count_nonzero(truth.mask)) if skill == "crowd" else 0
    best, quality = start or MaskPatch.empty(shape), shown.jaccard
    clicks = []
    while quality < GOOD_ENOUGH and len(clicks) < MOST_CLICKS:
        x, y, on = shown.largest_error()
        clicks.append(_within(rng.normal(x, slip), rng.normal(y, slip), on, shape))
        mask = assist(list(clicks))
        shown = _compare(truth, mask)
        if shown.jaccard > quality:
            best, quality = mask, shown.jaccard
    return Clicked(clicks, best, quality)


class _Comparison(NamedTuple):
    """Two masks, over a window that holds both with a pixel to spare."""

    wanted: Mask
    shown: Mask
    left: int
    top: int

    @property
    def jaccard(self) -> float:
        return jaccard(self.wanted, self.shown)

    def largest_error(self) -> Click:
        """The wrong pixel that lies deepest in its error, as in Xu et al. (2016)."""
        hearts = []
        for on, error in enumerate((self.shown & ~self.wanted, self.wanted & ~self.shown)):
            depths = cv2.distanceTransform(error.view(np.uint8), cv2.DIST_L2, 5)
            _, depth, _, (column, row) = cv2.minMaxLoc(depths)
            hearts.append((depth, on, column, row))
        _, on, column, row = max(hearts)
        return self.left + column + 0.5, self.top + row + 0.5, on


def _compare(truth: Crop, mask: MaskPatch | None) -> _Comparison:
    crops = truth, Crop(*mask.render_part()).tight() if mask else _NOTHING
    windows = [crop.window for crop in crops if crop.mask.size] or [truth.window]
    top, left = (min(window[axis].start for window in windows) - 1 for axis in (0, 1))
    bottom, right = (max(window[axis].stop for window in windows) + 1 for axis in (0, 1))
    wanted, shown = np.zeros((2, bottom - top, right - left), bool)
    for canvas, crop in zip((wanted, shown), crops, strict=True):
        if crop.mask.size:
            canvas[Crop(crop.mask, crop.left - left, crop.top - top).window] = crop.mask
    return _Comparison(wanted, shown, left, top)


def _anywhere_near(truth: Crop, shape: Shape, rng: np.random.Generator) -> Click:
    """In a box twice as wide and as high as the object's."""
    rows, columns = truth.mask.shape
    across, down = rng.uniform(-0.5, 1.5, 2)
    return _within(truth.left + across * columns, truth.top + down * rows, 1, shape)


def _within(x: float, y: float, on: int, shape: Shape) -> Click:
    return float(min(max(x, 0.5), shape[1] - 0.5)), float(min(max(y, 0.5), shape[0] - 0.5)), on
