"""Opens the holes that a plain background shows through.

SAM offers a ring both with and without its hole, and the predictor, which learned from labels that
mostly fill holes, would choose the disc. Where the picture leaves no doubt, that choice is removed.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from ...common.arrays import Singles
from ...common.imaging.picture import Pixels
from ...common.masks.geometry import Mask
from .views import GridCandidate

LEAST_HOLE = 0.03  # of the area of the object with its holes filled
PLAINNESS = 0.25  # how far the background's colour may stray, against the object's contrast
ENCLOSED = 0.9  # a mask that holds this much of a ring and of its hole is that ring, filled

_STEP = np.ones((3, 3), np.uint8)


def open_holes(
    pixels: Pixels, pool: Sequence[GridCandidate], spared: int = 0
) -> list[GridCandidate]:
    """Cut each sure hole of any candidate from all the others, except the first `spared`."""
    pool = list(pool)
    colours = cv2.resize(pixels, pool[0].mask.shape[::-1]).astype(np.float32)
    for ring in list(pool):
        for hole in _sure_holes(colours, ring.mask):
            near = _grown(hole, 1)
            for index, other in enumerate(pool[spared:], spared):
                if min(other.mask[hole].mean(), other.mask[ring.mask].mean()) >= ENCLOSED:
                    logits = np.where(near, np.minimum(other.logits, ring.logits), other.logits)
                    pool[index] = other.variant(logits, other.origin)
    return pool


def _sure_holes(colours: Singles, mask: Mask) -> Iterator[Mask]:
    contours, nesting = cv2.findContours(
        mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE
    )
    for contour, (*_, parent) in zip(contours, nesting[0] if contours else (), strict=True):
        if parent < 0 or cv2.contourArea(contour) < LEAST_HOLE * cv2.contourArea(contours[parent]):
            continue
        whole, hole = (_filled(outline, mask) for outline in (contours[parent], contour))
        hole &= ~mask
        # Pixels at an edge mix two colours, so each region is sampled away from its edges.
        body, within = (~_grown(~region, 1) for region in (whole & mask, hole))
        around = _grown(whole, 5) & ~_grown(whole, 2)
        if body.any() and within.any() and around.any():
            distance = np.linalg.norm(colours - np.median(colours[around], axis=0), axis=2)
            stray = max(np.percentile(distance[region], 90) for region in (around, within))
            if stray < PLAINNESS * np.percentile(distance[body], 10):
                yield hole


def _filled(contour: np.ndarray, like: Mask) -> Mask:
    canvas = np.zeros(like.shape, np.uint8)
    cv2.drawContours(canvas, [contour], -1, 1, cv2.FILLED)
    return canvas.view(bool)


def _grown(mask: Mask, steps: int) -> Mask:
    return np.asarray(cv2.dilate(mask.view(np.uint8), _STEP, iterations=steps), bool)
