"""From an annotation to our answer. Label Studio checks nothing, so this trusts nothing."""

import re
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, FiniteFloat, TypeAdapter, ValidationError

from ...common.errors import InvalidInput
from ...common.formats import brush
from ...common.masks import polygons, rle
from ...common.masks.geometry import Mask
from ...common.masks.patch import resize_mask
from ...common.values import Value
from .api import Json
from .project import CUT_OUT, NO_OBJECT, NONE_FITS, HeldTask

MAX_REGIONS = 200
_MAX_SECONDS = 1e8
_MAX_NAME = 200


class _Choice(Value):
    type: Literal["choices"]
    choices: tuple[str]


class _Box(Value):
    """In percent of the picture's width and height, as a polygon's points are."""

    type: Literal["rectanglelabels"]
    x: FiniteFloat
    y: FiniteFloat
    width: FiniteFloat
    height: FiniteFloat
    rotation: float = Field(0, ge=0, le=0)


class _Polygon(Value):
    type: Literal["polygonlabels"]
    points: list[tuple[FiniteFloat, FiniteFloat]]
    polygonlabels: list[str] = []


class _Strokes(Value):
    type: Literal["brushlabels"]
    rle: Any


class _Result(Value):
    type: str
    value: Json = {}


_Region = _Choice | _Box | _Polygon | _Strokes
_RESULTS = TypeAdapter[list[_Result]](Annotated[list[_Result], Field(max_length=MAX_REGIONS)])
_REGION = TypeAdapter[_Region](Annotated[_Region, Field(discriminator="type")])
_READ_TYPES = ("choices", "rectanglelabels", "polygonlabels", "brushlabels")


def answer_from(annotation: Json, held: HeldTask) -> Json:
    """The body for `POST /v1/tasks/{id}/answer`. Raises `InvalidInput` for unusable work."""
    author, seconds = annotation["completed_by"] or {}, annotation["lead_time"]
    is_timed = seconds is not None and 0 <= seconds <= _MAX_SECONDS
    return _work(_regions(annotation["result"]), held) | {
        "lease": held.lease,
        "worker": author.get("email", "")[:_MAX_NAME] or None,
        "seconds": seconds if is_timed else None,
    }


def _regions(result: object) -> list[_Region]:
    """Results of other types, such as relations, say nothing about the mask."""
    try:
        return [
            _REGION.validate_python(part.value | {"type": part.type})
            for part in _RESULTS.validate_python(result)
            if part.type in _READ_TYPES
        ]
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "result"
        raise InvalidInput(f"The annotation is malformed at {place}: {fault['msg']}.") from None


def _work(regions: list[_Region], held: HeldTask) -> Json:
    choices = [region.choices[0] for region in regions if isinstance(region, _Choice)]
    if NO_OBJECT in choices:  # even beside a mask, which is ours, left where it was
        return {"no_object": True}
    if held.kind == "pick":
        return {"choice": _choice(choices)}
    if held.kind == "box":
        return {"box": _box([region for region in regions if isinstance(region, _Box)], held)}
    drawn = [region for region in regions if isinstance(region, _Polygon | _Strokes)]
    return {"mask": rle.encode(_mask(drawn, held))}


def _choice(choices: list[str]) -> int | None:
    if choices == [NONE_FITS]:
        return None
    if len(choices) == 1 and (number := re.fullmatch(r"Mask ([1-9][0-9]?)", choices[0])):
        return int(number[1]) - 1
    raise InvalidInput("A pick needs one of its choices.")


def _box(boxes: list[_Box], held: HeldTask) -> list[float]:
    if len(boxes) != 1:
        raise InvalidInput(f"The task needs one box, and the annotation has {len(boxes)}.")
    (box,), (height, width) = boxes, held.shape
    percents = np.clip([box.x, box.y, box.width, box.height], -1e6, 1e6)
    return [round(float(value), 3) for value in percents * (width, height, width, height) / 100]


def _mask(regions: list[_Polygon | _Strokes], held: HeldTask) -> Mask:
    """Regions add to the mask, or cut out of it, in the order in which they were drawn."""
    height, width = held.shape
    mask = np.zeros(held.shape, bool)
    for region in regions:
        if isinstance(region, _Strokes):
            mask |= resize_mask(brush.decode(region.rle, held.shown), held.shape)
        else:
            ring = [(x * width / 100, y * height / 100) for x, y in region.points]
            mask[polygons.fill([ring], held.shape)] = CUT_OUT not in region.polygonlabels
    if not mask.any():
        raise InvalidInput(f'The annotation marks no pixel, and does not say "{NO_OBJECT}".')
    return mask
