"""The images and annotations that a request brings to a batch."""

import json
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, Strict, model_validator

from ...allocator.model.answers import Ring
from ...allocator.model.changes import GivenMask, Name
from ...common.choices import Side
from ...common.limits import MAX_CATEGORIES, MAX_IMAGE_ITEMS, MAX_REQUEST_IMAGES
from ...common.masks.geometry import Box, Point
from ...common.masks.hints import Hint
from ...common.values import Choice
from ..nulls import NullMeansDefault

MAX_GOLD_IMAGES = 1000

Id = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
Cause = Annotated[str, Field(min_length=1, max_length=2000)]


def _parsed(record: dict[str, Any] | str) -> dict[str, Any]:
    try:
        parsed = json.loads(record) if isinstance(record, str) else record
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    if not isinstance(parsed, dict):
        raise ValueError("the text must be that of a JSON object")
    return parsed


Record = Annotated[
    dict[str, Any] | str,
    AfterValidator(_parsed),
    Field(description="Exports give it back. It may come as JSON text, which can hold NaN"),
]


class Marking(NullMeansDefault, Choice):
    """One object. A `box` may stand beside a mask, which is then held against it."""

    category: Name | None = None
    box: Annotated[Box, Strict(False)] | None = None
    point: Annotated[Point, Strict(False)] | None = None
    mask: GivenMask | None = None
    polygons: list[Ring] | None = Field(None, min_length=1)
    score: float | None = Field(None, ge=0, le=1, description="The chance that it is real")
    id: int | Name | None = None
    record: Record | None = None
    position: int | None = Field(None, ge=0, description="Its record's place in the file")
    error: Cause | None = Field(None, description="Why its record marks nothing")

    @model_validator(mode="after")
    def _one_mark(self) -> Self:
        marks = [self.point, self.mask, self.polygons]
        given = sum(mark is not None for mark in marks)
        if given > 1 or (self.point and self.box) or not (given or self.box or self.error):
            raise ValueError("give one of box, point, mask and polygons")
        return self


class GivenAnnotation(Marking):
    image: Id


class ImageDetails(Choice):
    split: Side | None = None
    record: Record | None = None


class MissingImage(NullMeansDefault, ImageDetails):
    """What a file says of an image that could not be uploaded, kept so that none of it is lost."""

    name: str = Field(max_length=1024)
    error: Cause
    after: int = Field(MAX_REQUEST_IMAGES, ge=0, description="How many of `images` precede it")
    annotations: list[Marking] = Field([], max_length=4 * MAX_IMAGE_ITEMS)  # for one script


class ImagesRequest(NullMeansDefault, Choice):
    images: list[Id] = Field([], max_length=MAX_REQUEST_IMAGES)
    annotations: list[GivenAnnotation] | None = Field(
        None, description="The objects. A box or point gets a mask, and a mask is kept"
    )
    examples: list[Id] = Field(
        [], max_length=MAX_REQUEST_IMAGES, description="Whose annotations are complete and right"
    )
    categories: list[Name] = Field([], max_length=MAX_CATEGORIES)
    hints: dict[str, Hint] = Field({}, description="Which object is meant, by image id")
    gold: dict[str, GivenMask] = Field(
        {}, max_length=MAX_GOLD_IMAGES, description="Known masks to test workers on, by image id"
    )
    image_details: dict[str, ImageDetails] = Field({}, description="By image id")
    missing_images: list[MissingImage] = Field([], max_length=MAX_REQUEST_IMAGES)
    file_fields: Record | None = Field(
        None, description="A COCO file's own fields, such as licenses and categories"
    )
