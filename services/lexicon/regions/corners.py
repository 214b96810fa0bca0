"""Boxes as rows of left, top, right and bottom."""

import numpy as np

from ...common.arrays import Singles
from ...common.masks.overlap import box_overlaps


def corners_of(reaches: Singles) -> Singles:
    """From how far each shape goes in each of DIRECTIONS."""
    return np.ascontiguousarray(reaches[:, [8, 12, 0, 4]] * [-1, -1, 1, 1], np.float32)


def boxes_of(corners: Singles) -> Singles:
    """As rows of left, top, width and height."""
    return np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])


def overlaps_of_corners(first: Singles, second: Singles) -> Singles:
    """(first, second): the overlap of each pair."""
    return np.asarray(box_overlaps(boxes_of(first)[:, None], boxes_of(second)), np.float32)
