"""Boxes as rows of left, top, right and bottom."""

import numpy as np

from ...common.arrays import Singles
from ...common.masks.overlap import box_overlaps


def corners_of(reaches: Singles) -> Singles:
    """From how far each shape goes in each of DIRECTIONS."""
    return np.ascontiguousarray(reaches[:, [8, 12, 0, 4]] * [-1, -1, 1, 1], np.float32)


def overlaps_of_corners(first: Singles, second: Singles) -> Singles:
    """(first, second): the overlap of each pair."""
    boxes = [np.hstack([rows[:, :2], rows[:, 2:] - rows[:, :2]]) for rows in (first, second)]
    return np.asarray(box_overlaps(boxes[0][:, None], boxes[1]), np.float32)
