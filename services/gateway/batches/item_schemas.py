"""The requests and replies of the routes for a batch's items and images."""

from typing import Literal

from pydantic import BaseModel, Field

from ...allocator.model.changes import Changes
from ...allocator.model.items import Basis, Purpose, Review, Source, TaskState
from ...allocator.store.items import Listing
from ...common.choices import TaskKind
from ...common.masks.geometry import Box, WholeBox
from ...common.masks.hints import Hint
from ...common.masks.rle import Rle
from ...common.values import Choice
from ..nulls import NullMeansDefault

Status = Literal["pending", "ok", "failed"]


class MaskQuery(BaseModel):
    mask_side: int = Field(0, ge=0, le=65_000, description="Shrink masks to fit this; 0: don't")


class ItemQuery(MaskQuery):
    order: Listing = Field(
        "given",
        description="worst: failed, by quality, accepted, pending. "
        "doubtful: only those that may be no object, lowest score first",
    )
    category: str = Field("", max_length=200)
    problem: str = Field("", max_length=200, description="A problem's name, or `any`")
    removed: bool = Field(False, description="Only those that people say are no object")
    status: Status | Literal["all"] = "all"
    limit: int = Field(100, ge=1, le=500)
    cursor: str = Field("", pattern=r"^[0-9.-]{0,400}$")


class AcceptRequest(Choice):
    version: int | None = Field(None, description="Refuse if the mask has changed since")
    gold: bool = Field(False, description="Offer it for testing workers, which the budget pays for")


class RestoreRequest(Choice):
    version: int = Field(ge=1, description="Its place in the item's versions, counted from 1")


class SendRequest(Choice):
    kind: TaskKind = "draw"


class ItemReply(BaseModel):
    id: str
    image: str | None = Field(description="Null if an imported file names one that is missing")
    category: str
    annotation: str | None = Field(description="The id of the annotation that it came from")
    hint: Hint | None
    problem: str | None = Field(description="What the computer finds wrong with its mask")
    name: str
    width: int
    height: int
    url: str | None
    thumbnail_url: str | None
    status: Status
    error: str | None
    source: Source
    origin: str | None = Field(description="The method, tool or consensus that made the mask")
    worker: str | None = Field(description="Whose answers made it")
    quality: float | None
    quality_basis: Basis
    mask: Rle | None
    score: float | None = Field(description="Among many: the chance that it is a wanted object")
    removed: bool = Field(description="People say that it is no object, so its mask is empty")
    view: WholeBox | None = Field(description="The object with a margin")
    crop_url: str | None = Field(description="A small picture of `view`")
    version: int = Field(description="How many masks the item has had")
    accepted: bool
    gold: bool = Field(description="Offered for testing workers")
    review: Review | None = Field(description="What the operator last decided")
    confirmed_by: list[str] = Field(description="Others who found the mask right")
    doubted: bool = Field(description="It rests on an answer that is surprising or disputed")
    requested: bool = Field(description="Whether the operator asked for the task that it awaits")
    waiting: TaskKind | None = Field(description="The task that is open or has been asked for")


class ItemPage(BaseModel):
    items: list[ItemReply]
    next: str | None


class VersionReply(BaseModel):
    source: Source
    origin: str
    workers: list[str]
    quality: float
    low: float
    high: float
    mask: Rle


class AnswerRecord(BaseModel):
    worker: str
    seconds: float | None
    late: bool
    set_aside: bool = Field(description="Paid for but left out, since its worker is barred")
    unchanged: bool = Field(description="A drawing that only approves the mask it began from")
    choice: int | None
    box: Box | None
    mask: Rle | None
    no_object: bool


class TaskRecord(BaseModel):
    id: str
    kind: TaskKind
    purpose: Purpose
    state: TaskState
    answers: list[AnswerRecord]


class ItemHistory(ItemReply):
    versions: list[VersionReply] = Field(description="Oldest first; the last one stands")
    tasks: list[TaskRecord]


class MemberQuery(BaseModel):
    limit: int = Field(100, ge=1, le=500)
    cursor: str = Field("", pattern=r"^[0-9]{0,7}$")
    only: Literal["", "unlike", "failed", "pending", "example"] = Field(
        "", description="Of a batch that looks for objects"
    )


class Member(BaseModel):
    id: str
    name: str
    width: int
    height: int
    plane: str | None
    digest: str = Field(description="The first 32 hex digits of its file's SHA-256")
    split: str | None
    url: str
    thumbnail_url: str
    status: Status = Field(description="`ok` once it is known what it holds, and all have masks")
    error: str | None
    items: int
    objects: int = Field(description="Items that have a mask and have not been removed")
    by_category: dict[str, int]
    missed: float | None = Field(None, description="How many objects it probably still lacks")
    unlike_examples: bool = False
    example: bool = False
    looked_over: bool = Field(False, description="People have looked over all of it")
    looked_over_by: list[str] = Field([], description="Workers who have finished a view of it")
    version: str = Field(description="Changes whenever its objects do")


class MemberPage(BaseModel):
    images: list[Member]
    next: str | None


class FindRecord(BaseModel):
    id: str
    view: Box
    purpose: Purpose
    worker: str
    by_operator: bool
    late: bool
    set_aside: bool
    removed: int
    relabelled: int
    added: int
    unfinished: bool


class MemberDetails(Member):
    rows: list[ItemReply] = Field(description="Its items, removed ones included")
    finds: list[FindRecord] = Field(description="Each time that someone looked it over")


class MendRequest(NullMeansDefault, Changes):
    complete: bool = Field(False, description="With these changes, every object in it is marked")
    version: str | None = Field(
        None, max_length=64, description="As shown. If it has changed, `complete` is not taken"
    )
