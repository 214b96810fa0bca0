"""A box or a point that says which object is meant."""

from math import isfinite

from .errors import InvalidInput
from .masks import Box, Point, Shape


def check_hint(box: Box | None, point: Point | None, shape: Shape) -> None:
    """A box must overlap the image, and a point must lie in it."""
    height, width = shape
    size = f"the {width} x {height} image"
    if box is not None:
        x, y, across, down = box
        overlaps = x < width and y < height and x + across > 0 and y + down > 0
        if not (all(map(isfinite, box)) and across > 0 and down > 0 and overlaps):
            raise InvalidInput(
                f"The box {list(box)} covers no part of {size}. It is [x, y, width, height].",
                code="invalid_box",
            )
    if point is not None and not (0 <= point[0] <= width and 0 <= point[1] <= height):
        raise InvalidInput(
            f"The point {list(point)} lies outside {size}. It is [x, y].", code="invalid_point"
        )
