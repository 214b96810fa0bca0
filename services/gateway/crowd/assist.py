"""Masks from clicks, for an annotator's task or for the operator. They change nothing."""

import time
from typing import Annotated, Self

import numpy as np
from apiflask import APIBlueprint
from pydantic import BaseModel, Field, Strict, model_validator

from ...allocator.model.changes import GivenMask, OnOrOff
from ...common.errors import InvalidInput, TooLarge
from ...common.masks import rle
from ...common.masks.geometry import Box, Shape
from ...common.masks.hints import Coordinate, check_hint
from ...common.messages.clicks import MAX_CLICKS, Assist, ClickRequest
from ...common.values import Choice
from ..access.guard import Role, allow, limit_rate
from ..context import backend
from ..intake.request import screened_by
from ..nulls import NullMeansDefault
from .schemas import OnLease
from .screening import check_lease_and_sizes, task_records
from .task_assists import assist_for, is_editable, starting_mask

blueprint = APIBlueprint("clicks", __name__, url_prefix="/v1")

CLICKS_PER_SECOND = 20  # on one task: more than anyone makes, and a fraction of a worker
MAX_MASK_LENGTH = 1_000_000  # characters; Redis cuts off a listener that is some megabytes behind

ClickInput = Annotated[tuple[Coordinate, Coordinate, OnOrOff], Strict(False)]


class Clicks(NullMeansDefault, Choice):
    clicks: list[ClickInput] = Field(
        [], max_length=MAX_CLICKS, description="All so far: x, y, and 1 on the object or 0 off it"
    )
    box: Annotated[Box, Strict(False)] | None = None
    mask: GivenMask | None = Field(None, description="The mask from before these clicks")
    split: bool = Field(False, description="Share `mask` out between the clicks")
    object_side: float | None = Field(
        None, gt=0, le=1e9, description="The root of the area of a typical object"
    )

    @model_validator(mode="after")
    def _one_click_a_part(self) -> Self:
        if self.split and (len(self.clicks) < 2 or not all(on for *_, on in self.clicks)):
            raise ValueError("to split, give two or more clicks, each on an object of its own")
        return self


class TaskClicks(Clicks, OnLease):
    fresh: bool = Field(False, description="Do not start from a `click` task's own mask")


class ClickedMask(BaseModel):
    mask: rle.Rle
    parts: list[rle.Rle] = Field(default=[], description="After a split, one for each click")


@blueprint.post("/tasks/<task_id>/assist")
@allow(Role.CROWD, Role.CROWD_LINK)
@screened_by(check_lease_and_sizes)
@blueprint.input(TaskClicks, arg_name="given")
@blueprint.output(ClickedMask)
def assist_task(task_id: str, given: TaskClicks) -> ClickedMask:
    """Turn clicks into a mask, for a task

    It is free and changes nothing. With no clicks and no box, it waits until the picture is ready.
    """
    terms = task_records().check(task_id, given.lease)
    limit_rate(f"clicks {task_id}", CLICKS_PER_SECOND)
    if not is_editable(terms):
        raise InvalidInput(f"A {terms.kind} has no mask to edit.", code="wrong_task_kind")
    start = None if given.fresh or given.mask else starting_mask(terms)
    return _answer(assist_for(terms, start), given, terms.shape)


@blueprint.post("/images/<image_id>/assist")
@allow()
@blueprint.input(Clicks, arg_name="given")
@blueprint.output(ClickedMask)
def assist_image(image_id: str, given: Clicks) -> ClickedMask:
    """Turn clicks into a mask, for any image"""
    shape = backend().images.get(image_id).shape
    return _answer(Assist(image=image_id, request=ClickRequest()), given, shape)


def _answer(assist: Assist, given: Clicks, shape: Shape) -> ClickedMask:
    started = time.perf_counter()
    check_hint(given.box, None, shape)
    for x, y, _ in given.clicks:
        check_hint(None, (x, y), shape)
    start = _checked(given.mask, shape) if given.mask else assist.mask
    if given.split and not start:
        raise InvalidInput("To split, give the `mask` that holds the objects.")
    request = ClickRequest(
        clicks=list(given.clicks),
        box=given.box,
        object_side=given.object_side or assist.request.object_side,
    )
    changes = {"request": request, "mask": start, "split": given.split}
    masks = backend().clicks.ask(assist.model_copy(update=changes))
    if request.is_empty:
        return ClickedMask(
            mask=start or rle.encode_crop(rle.Crop(np.zeros((0, 0), bool), 0, 0), shape)
        )
    backend().metrics.observe("click_seconds", time.perf_counter() - started)
    return ClickedMask(mask=masks[0], parts=masks if given.split else [])


def _checked(mask: GivenMask, shape: Shape) -> rle.Rle:
    if len(mask.counts) > MAX_MASK_LENGTH:
        raise TooLarge(f"Clicks can start from RLE counts of up to {MAX_MASK_LENGTH:,} in length.")
    return rle.checked(dict(mask), shape)
