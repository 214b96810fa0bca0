"""Masks, shapes, boxes and points."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from ..errors import InvalidInput

Mask = NDArray[np.bool_]
Shape = tuple[int, int]  # height, width
Box = tuple[float, float, float, float]  # x, y, width, height
WholeBox = tuple[int, int, int, int]
Point = tuple[float, float]  # x, y

_REACH = 0.8  # from the middle of an object's surroundings, in its own longer sides
_LEAST_REACH = 12  # pixels


def bounding_box(mask: Mask) -> WholeBox:
    """The tight box, or zeros for an empty mask."""
    x, y, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
    return x, y, width, height


def centre(box: Box) -> Point:
    return box[0] + box[2] / 2, box[1] + box[3] / 2


def holds(box: Box, point: Point) -> bool:
    """Of boxes that tile an image, exactly one holds each point."""
    return box[0] <= point[0] < box[0] + box[2] and box[1] <= point[1] < box[1] + box[3]


def shared_box_area(first: Box, second: Box) -> float:
    across = min(first[0] + first[2], second[0] + second[2]) - max(first[0], second[0])
    down = min(first[1] + first[3], second[1] + second[3]) - max(first[1], second[1])
    return max(across, 0) * max(down, 0)


def clip_box(box: Box, shape: Shape) -> Box | None:
    """The part of a box that is in an image of `shape`, if any is."""
    left, top = max(box[0], 0), max(box[1], 0)
    right, bottom = min(box[0] + box[2], shape[1]), min(box[1] + box[3], shape[0])
    return (left, top, right - left, bottom - top) if right > left and bottom > top else None


def surroundings(boxes: Sequence[Box], shape: Shape) -> WholeBox:
    """Whole pixels that show these boxes with a margin, or else the image."""
    if not (shown := np.reshape([box for box in boxes if box[2]], (-1, 4))).size:
        return 0, 0, shape[1], shape[0]
    start, end = shown[:, :2].min(axis=0), (shown[:, :2] + shown[:, 2:]).max(axis=0)
    reach = max(_REACH * (end - start).max(), _LEAST_REACH)
    left, top = (
        np.clip((start + end) / 2 - reach, 0, np.array(shape[::-1]) - 1).astype(int).tolist()
    )
    right, bottom = np.minimum(np.ceil((start + end) / 2 + reach), shape[::-1]).astype(int).tolist()
    return left, top, max(right - left, 1), max(bottom - top, 1)


def check_mask_shape(found: Shape, expected: Shape | None) -> None:
    if expected is not None and found != tuple(expected):
        is_turned = found[::-1] == tuple(expected)
        raise InvalidInput(
            f"The mask's size is {found[1]} x {found[0]}, but the image is {expected[1]} x "
            f"{expected[0]} (width x height)."
            + (" Masks must match the upright image, after any EXIF rotation." * is_turned),
            code="wrong_mask_size",
        )
