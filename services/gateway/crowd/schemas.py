"""The requests and replies of the task routes."""

from typing import Literal

from pydantic import BaseModel, Field

from ...allocator.model.answers import AnswerBody
from ...allocator.model.budgets import Prices
from ...allocator.model.options import WorkerName
from ...common.choices import TaskKind
from ...common.masks.geometry import Box, WholeBox
from ...common.masks.hints import Hint
from ...common.masks.rle import Rle
from ...common.values import Choice
from ..batches.image_schemas import Id
from ..nulls import NullMeansDefault

MAX_TASKS_A_CALL = 1000
_WEEK = 7 * 86_400


class TaskFilter(Choice):
    batch: Id | None = Field(None, description="Default: the oldest batch that has a task")
    kinds: list[TaskKind] | None = Field(None, min_length=1)


class LeaseRequest(TaskFilter):
    worker: WorkerName
    by_switch: bool = Field(
        False, description="The worker answers by yes and no, and gets what that is quick at"
    )
    reclaim: bool = Field(
        False, description="First let the leases lapse that this worker holds in `batch`"
    )


class TypedName(Choice):
    worker: WorkerName
    batch: Id | None = None


class KnownWorker(BaseModel):
    worker: str


class LeaseManyRequest(TaskFilter):
    count: int = Field(ge=1, le=MAX_TASKS_A_CALL)
    lease_seconds: float | None = Field(None, gt=0, le=_WEEK)


class OnLease(Choice):
    lease: str = Field(min_length=1, max_length=200)


class AnswerRequest(NullMeansDefault, AnswerBody, OnLease):
    worker: WorkerName | None = Field(None, description="For a task from lease-many")
    seconds: float | None = Field(None, ge=0, le=1e8, description="The time really taken")


class TaskImage(BaseModel):
    id: str
    url: str
    width: int
    height: int


class TaskObject(BaseModel):
    id: str
    category: str
    mask: Rle
    image: TaskImage
    view: WholeBox = Field(description="The object with a margin")
    crop_url: str | None = Field(description="In a check: a small picture of `view`")


class LeasedTask(BaseModel):
    id: str
    lease: str
    kind: TaskKind
    batch: str
    image: TaskImage
    candidates: list[Rle] = Field(description="To pick from, or the best mask so far")
    mask: Rle | None = Field(description="The best mask so far, for a drawing to start from")
    instruction: str
    category: str
    hint: Hint | None
    objects: list[TaskObject] = Field(description="Of a check or a find")
    view: Box | None = Field(description="What a find is about: the objects centred in this box")
    categories: list[str] = Field(description="Those that a find may give")
    allowance_seconds: float | None = Field(description="The most that its actions are paid")
    prices: Prices | None = Field(description="Of those actions")
    price_seconds: float = Field(description="A click or a find is charged only for what is done")
    lease_seconds: float
    expires_at: float = Field(description="Unix time")


class LeasedTasks(BaseModel):
    tasks: list[LeasedTask]
    finished: bool = Field(description="No task was given, and none is to come")


class Receipt(BaseModel):
    id: str
    outcome: Literal["accepted", "released"]


class Renewal(BaseModel):
    id: str
    lease: str
    expires_at: float
    image_url: str = Field(description="A link to the picture that outlasts the renewed lease")
