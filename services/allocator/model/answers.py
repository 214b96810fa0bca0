"""An answer as it arrives, and whether it fits its task."""

import hashlib
from typing import Annotated, Self

import numpy as np
from pydantic import Field, Strict, StrictInt, model_validator

from ...common.choices import TaskKind
from ...common.errors import InvalidInput
from ...common.masks import polygons, rle
from ...common.masks.geometry import Box, Shape, bounding_box
from ...common.masks.hints import check_hint
from ...common.masks.overlap import mask_overlap
from ...common.masks.patch import MaskPatch
from ...common.values import Choice, Value

_ANSWERED_WITH: dict[TaskKind, tuple[str, ...]] = {
    "pick": ("choice",),
    "box": ("box",),
    "outline": ("polygons", "mask"),
    "draw": ("polygons", "mask"),
}

_UNCHANGED = 0.998  # not 1, since a tool may resample a mask that nobody has touched

Vertex = Annotated[list[float], Field(min_length=2, max_length=2)]
Ring = Annotated[list[Vertex], Field(min_length=3)]


def is_unchanged(drawing: MaskPatch, start: MaskPatch) -> bool:
    return mask_overlap(drawing, start) >= _UNCHANGED


class GivenMask(Value):
    """COCO RLE, compressed or not."""

    size: list[StrictInt] = Field(min_length=2, max_length=2, description="Height and width")
    counts: str | list[StrictInt]

    def decode(self, shape: Shape) -> MaskPatch:
        return rle.decode_patch(dict(self), shape)


class CheckedAnswer(Value):
    """What a person gave, checked against the task. With nothing set, it is "none of these"."""

    choice: int | None = None
    box: Box | None = None
    mask: MaskPatch | None = None
    no_object: bool = False

    @classmethod
    def from_mask(cls, mask: MaskPatch, kind: TaskKind) -> Self:
        part, left, top = mask.render_part()
        if not np.any(part):
            return cls(no_object=True)
        if kind != "box":
            return cls(mask=mask)
        x, y, width, height = bounding_box(part)
        return cls(box=(left + x, top + y, width, height))

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:24]


class AnswerBody(Choice):
    choice: int | None = Field(None, ge=0, description="For a pick; null for none of them")
    box: Annotated[Box, Strict(False)] | None = None
    polygons: list[Ring] | None = Field(None, min_length=1)
    mask: GivenMask | None = None
    no_object: bool = False

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if len(self._forms()) != 1:
            raise ValueError("give exactly one of choice, box, polygons, mask and no_object")
        return self

    def _forms(self) -> list[str]:
        forms = [name for name in ("box", "polygons", "mask", "no_object") if getattr(self, name)]
        is_choice = self.choice is not None or ("choice" in self.model_fields_set and not forms)
        return [*forms, "choice"] if is_choice else forms

    def read(self, kind: TaskKind, shape: Shape, candidates: int) -> CheckedAnswer:
        if self.no_object:
            return CheckedAnswer(no_object=True)
        if (form := self._forms()[0]) not in _ANSWERED_WITH[kind]:
            wanted = " or ".join(_ANSWERED_WITH[kind])
            message = f"A task of kind {kind} is answered with {wanted}, not {form}."
            raise InvalidInput(message, code="wrong_answer_kind")
        if self.mask:
            return CheckedAnswer.from_mask(self.mask.decode(shape), kind)
        if self.polygons:
            return CheckedAnswer(mask=_filled(self.polygons, shape))
        if self.box:
            return CheckedAnswer(box=_within(self.box, shape))
        if self.choice is not None and self.choice >= candidates:
            message = f"The choice must be from 0 to {candidates - 1}, or null for none of them."
            raise InvalidInput(message, code="invalid_choice")
        return CheckedAnswer(choice=self.choice)


def _filled(rings: list[Ring], shape: Shape) -> MaskPatch:
    mask = polygons.fill(rings, shape)
    if not mask.any():
        raise InvalidInput(
            "The polygons cover no pixel of the image. If it shows no object, send no_object.",
            code="invalid_polygon",
        )
    return MaskPatch.of(mask)


def _within(box: Box, shape: Shape) -> Box:
    check_hint(box, None, shape)
    x, y, width, height = box
    left, top = max(x, 0), max(y, 0)
    return left, top, min(x + width, shape[1]) - left, min(y + height, shape[0]) - top
