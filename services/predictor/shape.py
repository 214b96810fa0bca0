"""The nine shape features of Gurari et al., "Pull the Plug?" (CVPR 2016), section 2.2."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from ..common.imaging.picture import CLASSIC_SIDE
from ..common.masks.geometry import Mask, bounding_box

FEATURE_NAMES = (
    "radius_mean",
    "radius_deviation",
    "extent",
    "solidity",
    "shape_factor",
    "centre_x",
    "centre_y",
    "coverage",
    "box_coverage",
)


def shape_features(mask: Mask) -> NDArray[np.float64]:
    """Describe a mask by `FEATURE_NAMES`. An empty mask gives zeros.

    A radius runs from the centroid to a boundary pixel. It is measured in pixels, as in the paper,
    of the image shrunk to `CLASSIC_SIDE`, so that a large photo looks like the training images.
    """
    left, top, width, height = bounding_box(mask)
    if not width:
        return np.zeros(len(FEATURE_NAMES))
    inside = np.ascontiguousarray(mask[top : top + height, left : left + width]).view(np.uint8)
    per_column = cv2.reduce(inside, 0, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel()
    per_row = cv2.reduce(inside, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel()
    area = int(per_row.sum())
    x, y = per_column @ np.arange(width) / area, per_row @ np.arange(height) / area

    outlines, _ = cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    boundary = np.concatenate(outlines).reshape(-1, 2)
    radii = np.hypot(boundary[:, 0] - x, boundary[:, 1] - y) * min(
        1, CLASSIC_SIDE / max(mask.shape)
    )
    # Outlines run through pixel centres, half a pixel inside the true edge.
    perimeter = sum(cv2.arcLength(outline, True) + math.pi for outline in outlines)
    hull = cv2.convexHull(boundary)
    hull_area = cv2.contourArea(hull) + cv2.arcLength(hull, True) / 2 + 1
    return np.array(
        [
            radii.mean(),
            radii.std(),
            area / inside.size,
            min(area / hull_area, 1),
            min(4 * math.pi * area / perimeter**2, 1),
            (left + x + 0.5) / mask.shape[1],
            (top + y + 0.5) / mask.shape[0],
            area / mask.size,
            inside.size / mask.size,
        ]
    )
