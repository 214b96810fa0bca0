"""The eight candidate masks of Gurari et al., "Pull the Plug?" (CVPR 2016), footnote 1.

The paper leaves its Hough transform open. Here Canny edges vote for circle centres, and the mask
is the union of every disc whose rim is well enough covered by edges.
"""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from ...common.imaging.picture import CLASSIC_SIDE, Pixels, shrink
from ...common.masks.geometry import Mask, Point
from ...common.masks.patch import resize_mask

Grey = NDArray[np.uint8]

WINDOW = 45
HOUGH_RADII = (3, 5, 10)
EDGE_BLUR = 1.0
EDGE_LEVELS = (1.5, 3.0)  # Canny's thresholds, in units of the image's mean gradient
RIM_COVERAGE = 0.2  # the share of a rim that must lie on edges


def classic_candidates(pixels: Pixels, point: Point | None = None) -> dict[str, Mask]:
    """Eight masks of the size of `pixels`, by the name of their algorithm. Some may be empty.

    Each is one object without holes: the largest, or the one under `point` if that is given.
    """
    height, width = pixels.shape[:2]
    grey = cv2.cvtColor(shrink(pixels, CLASSIC_SIDE), cv2.COLOR_RGB2GRAY)
    if point:
        point = (point[0] * grey.shape[1] / width, point[1] * grey.shape[0] / height)
    return {
        name: resize_mask(_one_solid_object(mask, point), (height, width))
        for name, mask in _raw_masks(grey).items()
    }


def _one_solid_object(mask: Mask, point: Point | None = None) -> Mask:
    """Fill all holes, then keep the largest object, or the one under `point`."""
    rows, columns = mask.shape
    framed = cv2.copyMakeBorder(mask.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=0)
    outside = 2
    cv2.floodFill(framed, None, (0, 0), outside)
    filled: Mask = framed[1:-1, 1:-1] != outside
    # Counting 16-bit labels in a histogram is several times as fast as asking for statistics.
    count, labels = cv2.connectedComponents(filled.view(np.uint8), ltype=cv2.CV_16U)
    if count <= 2 and not point:
        return filled
    if point:
        label = labels[min(int(point[1]), rows - 1), min(int(point[0]), columns - 1)]
    else:
        label = 1 + cv2.calcHist([labels], [0], None, [count], [0, count]).ravel()[1:].argmax()
    kept: Mask = labels == int(label)
    return kept & filled


def _raw_masks(grey: Grey) -> dict[str, Mask]:
    level, _ = cv2.threshold(grey, 0, 1, cv2.THRESH_BINARY | cv2.THRESH_OTSU)
    bright = grey > int(level)
    above_median = grey > cv2.medianBlur(grey, WINDOW)
    above_mean = grey > cv2.boxFilter(grey, cv2.CV_32F, (WINDOW, WINDOW))
    edges = _edges(grey)
    return {
        "otsu": bright,
        "otsu-complement": ~bright,
        "median": above_median,
        "median-complement": ~above_median,
        "mean": above_mean,
        **{f"hough-{radius}": _hough_discs(edges, radius) for radius in HOUGH_RADII},
    }


def _edges(grey: Grey) -> Grey:
    """Canny edges as 0 and 1, whatever the image's contrast."""
    stretched = cv2.normalize(grey, None, 0, 255, cv2.NORM_MINMAX)
    dx, dy = cv2.spatialGradient(cv2.GaussianBlur(stretched, (0, 0), EDGE_BLUR))
    gradient = (cv2.norm(dx, cv2.NORM_L1) + cv2.norm(dy, cv2.NORM_L1)) / grey.size
    low, high = (level * gradient for level in EDGE_LEVELS)
    return np.asarray(cv2.Canny(dx, dy, low, high) & 1)


def _hough_discs(edges: Grey, radius: int) -> Mask:
    rows, columns = edges.shape
    disc, rim = _circle(radius)
    padded = cv2.copyMakeBorder(edges, radius, radius, radius, radius, cv2.BORDER_CONSTANT, value=0)
    votes = np.zeros_like(edges)
    for y, x in rim:
        cv2.add(votes, padded[y : y + rows, x : x + columns], votes)
    centres = votes >= int(np.ceil(RIM_COVERAGE * len(rim)))
    return np.asarray(cv2.dilate(centres.view(np.uint8), disc).view(bool))


@cache
def _circle(radius: int) -> tuple[Grey, list[list[int]]]:
    """A disc, and the row and column of each pixel on its rim."""
    blank = np.zeros((2 * radius + 1, 2 * radius + 1), np.uint8)
    disc = cv2.circle(blank.copy(), (radius, radius), radius, 1, cv2.FILLED)
    rim = cv2.circle(blank, (radius, radius), radius, 1)
    return disc, np.argwhere(rim).tolist()
