"""A box or a point that says which object is meant."""

from typing import Annotated, Self

from pydantic import Field, Strict, model_validator

from ..errors import InvalidInput
from ..values import Choice
from .geometry import Box, Point, Shape

_FARTHEST = 1e9  # far beyond this, a network's numbers overflow


def check_hint(box: Box | None, point: Point | None, shape: Shape) -> None:
    """A box must overlap the image, and a point must lie in it."""
    height, width = shape
    size = f"the {width} x {height} image"
    if box is not None:
        x, y, across, down = box
        if not all(abs(number) <= _FARTHEST for number in box):
            raise InvalidInput(
                f"The box {list(box)} reaches far outside {size}.", code="invalid_box"
            )
        overlaps = x < width and y < height and x + across > 0 and y + down > 0
        if not (across > 0 and down > 0 and overlaps):
            raise InvalidInput(
                f"The box {list(box)} covers no part of {size}. It is [x, y, width, height].",
                code="invalid_box",
            )
        if _looks_normalised(box, shape):
            raise InvalidInput(
                f"The box {list(box)} looks normalised. Give [x, y, width, height] in pixels of "
                f"{size}, from the box's top left corner.",
                code="invalid_box",
            )
    if point is not None and _looks_normalised(point, shape):
        raise InvalidInput(
            f"The point {list(point)} looks normalised. Give [x, y] in pixels of {size}.",
            code="invalid_point",
        )
    if point is not None and not (0 <= point[0] <= width and 0 <= point[1] <= height):
        raise InvalidInput(
            f"The point {list(point)} lies outside {size}. It is [x, y].", code="invalid_point"
        )


def _looks_normalised(numbers: Box | Point, shape: Shape) -> bool:
    """Shares of the image, read as pixels, all fall within its first pixel or two."""
    is_within_one = all(0 <= number <= 1 for number in numbers)
    return is_within_one and any(number % 1 for number in numbers) and min(shape) > 2


Coordinate = Annotated[float, Field(ge=0, le=_FARTHEST)]
BoxInput = Annotated[tuple[Coordinate, Coordinate, Coordinate, Coordinate], Strict(False)]
PointInput = Annotated[tuple[Coordinate, Coordinate], Strict(False)]


class Hint(Choice):
    """Says which object is meant."""

    box: BoxInput | None = None
    point: PointInput | None = None

    @model_validator(mode="after")
    def _one_mark(self) -> Self:
        if (self.box is None) == (self.point is None):
            raise ValueError("give either box or point")
        if self.box and min(self.box[2:]) <= 0:
            raise ValueError("a box needs a width and a height above zero")
        return self
