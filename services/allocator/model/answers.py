"""An answer as it arrives, and whether it fits its task."""

import hashlib
import json
from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import Field, Strict

from ...common.choices import MOST_CHECKED, TaskKind, Verdict
from ...common.errors import InvalidInput
from ...common.masks import polygons
from ...common.masks.geometry import Box, Shape, bounding_box
from ...common.masks.hints import check_hint
from ...common.masks.overlap import mask_overlap
from ...common.masks.patch import MaskPatch
from ...common.values import Value
from .changes import Changes, Clicks, GivenMask, Name, unknown_object

_ANSWERED_WITH: dict[TaskKind, tuple[str, ...]] = {
    "pick": ("choice",),
    "box": ("box",),
    "outline": ("polygons", "mask"),
    "draw": ("polygons", "mask"),
    "click": ("mask", "polygons"),
    "check": ("verdicts",),
    "find": ("remove", "relabel", "add", "unfinished"),
}
_FORMS = ("no_object", "box", "polygons", "mask", *_ANSWERED_WITH["check"], *_ANSWERED_WITH["find"])
_CLICKS_A_BOX = 2

_UNCHANGED = 0.998  # not 1, since a tool may resample a mask that nobody has touched

Vertex = Annotated[list[float], Field(min_length=2, max_length=2)]
Ring = Annotated[list[Vertex], Field(min_length=3)]


def is_unchanged(drawing: MaskPatch, start: MaskPatch) -> bool:
    return mask_overlap(drawing, start) >= _UNCHANGED


class CheckedAnswer(Value):
    """What a person gave, checked against the task. With nothing set, it is "none of these"."""

    choice: int | None = None
    box: Box | None = None
    mask: MaskPatch | None = None
    no_object: bool = False
    clicks: int = 0

    @classmethod
    def from_mask(cls, mask: MaskPatch, kind: TaskKind) -> Self:
        if "mask" not in _ANSWERED_WITH[kind] and kind != "box":
            raise _wrong_kind(kind, "mask")
        part, left, top = mask.render_part()
        if not np.any(part):
            return cls(no_object=True)
        if kind != "box":
            return cls(mask=mask)
        x, y, width, height = bounding_box(part)
        return cls(box=(left + x, top + y, width, height))

    @property
    def fingerprint(self) -> str:
        return _digest(self.model_dump_json(exclude={"clicks"}))


class AnswerBody(Changes):
    choice: int | None = Field(None, ge=0, description="For a pick; null for none of them")
    box: Annotated[Box, Strict(False)] | None = None
    polygons: list[Ring] | None = Field(None, min_length=1)
    mask: GivenMask | None = None
    no_object: bool = False
    clicks: Clicks = []
    verdicts: dict[Name, Verdict] = Field({}, max_length=MOST_CHECKED, description="For a check")
    unfinished: bool = Field(False, description="For a find whose view holds more to do")

    def check_form(self, kind: TaskKind) -> None:
        forms = [name for name in _FORMS if getattr(self, name)]
        if self.choice is not None or (
            "choice" in self.model_fields_set and not forms and kind != "find"
        ):
            forms.append("choice")
        if kind == "click" and self.box and self.mask:
            forms.remove("box")
        is_about_one = kind not in ("check", "find")
        if is_about_one and len(forms) != 1:
            raise InvalidInput("give exactly one of choice, box, polygons, mask and no_object")
        for form in forms:
            if form not in _ANSWERED_WITH[kind] and not (is_about_one and form == "no_object"):
                raise _wrong_kind(kind, form)

    @property
    def changes_fingerprint(self) -> str:
        changes = self.model_dump(include=set(_ANSWERED_WITH["find"]))
        return _digest(json.dumps(changes, sort_keys=True))

    def verdicts_on(self, names: Sequence[str]) -> list[Verdict]:
        if strangers := self.verdicts.keys() - names:
            raise unknown_object(min(strangers))
        if lacking := [name for name in names if name not in self.verdicts]:
            message = f"The object {lacking[0]} has no verdict. Give good, poor or wrong for each."
            raise InvalidInput(message, code="missing_verdict")
        return [self.verdicts[name] for name in names]

    def read(self, kind: TaskKind, shape: Shape, candidates: int) -> CheckedAnswer:
        """An answer about one item, whose form has been checked."""
        if self.no_object:
            return CheckedAnswer(no_object=True)
        if self.mask:
            checked = CheckedAnswer.from_mask(self.mask.decode(shape), kind)
            clicks = len(self.clicks) + _CLICKS_A_BOX * bool(self.box)
            is_clicked = kind == "click" and checked.mask
            return checked.model_copy(update={"clicks": clicks}) if is_clicked else checked
        if self.polygons:
            return CheckedAnswer(mask=_filled(self.polygons, shape))
        if self.box:
            return CheckedAnswer(box=_within(self.box, shape))
        if self.choice is not None and self.choice >= candidates:
            message = f"The choice must be from 0 to {candidates - 1}, or null for none of them."
            raise InvalidInput(message, code="invalid_choice")
        return CheckedAnswer(choice=self.choice)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def _wrong_kind(kind: TaskKind, form: str) -> InvalidInput:
    message = (
        f"A task of kind {kind} is answered with {' or '.join(_ANSWERED_WITH[kind])}, not {form}."
    )
    return InvalidInput(message, code="wrong_answer_kind")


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
