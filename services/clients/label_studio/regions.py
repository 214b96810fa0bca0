"""The parts of an annotation. Label Studio checks nothing, so this trusts nothing."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, FiniteFloat, TypeAdapter, ValidationError

from ...common.errors import InvalidInput
from ...common.values import Value
from .api import Json

MAX_REGIONS = 200
MAX_DOTS = 5000  # a `find` has one for each object

Percent = Annotated[FiniteFloat, AfterValidator(lambda share: min(max(share, -1e6), 1e6))]


class Choice(Value):
    type: Literal["choices"]
    choices: tuple[str]


class Rectangle(Value):
    """In percent of the picture's width and height, as a polygon's points are."""

    type: Literal["rectanglelabels"]
    x: Percent
    y: Percent
    width: Percent
    height: Percent
    rotation: float = Field(0, ge=0, le=0)
    rectanglelabels: list[str] = []


class Dot(Value):
    type: Literal["keypointlabels"]
    id: str
    x: Percent
    y: Percent
    keypointlabels: tuple[str]


class Polygon(Value):
    type: Literal["polygonlabels"]
    points: list[tuple[FiniteFloat, FiniteFloat]]
    polygonlabels: list[str] = []


class Strokes(Value):
    type: Literal["brushlabels"]
    rle: Any


class _Result(Value):
    id: str = ""
    type: str
    value: Json = {}


Region = Choice | Rectangle | Dot | Polygon | Strokes
_RESULTS = TypeAdapter[list[_Result]](Annotated[list[_Result], Field(max_length=MAX_DOTS)])
_REGION = TypeAdapter[Region](Annotated[Region, Field(discriminator="type")])
_READ_TYPES = ("choices", "rectanglelabels", "keypointlabels", "polygonlabels", "brushlabels")


def read_regions(result: object) -> list[Region]:
    """Results of other types, such as relations, say nothing about the mask."""
    try:
        regions = [
            _REGION.validate_python(part.value | {"type": part.type, "id": part.id})
            for part in _RESULTS.validate_python(result)
            if part.type in _READ_TYPES
        ]
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "result"
        raise InvalidInput(f"The annotation is malformed at {place}: {fault['msg']}.") from None
    if sum(not isinstance(region, Dot) for region in regions) > MAX_REGIONS:
        raise InvalidInput(f"The annotation may have at most {MAX_REGIONS} regions.")
    return regions
