"""One image of a batch: its masks, its tasks and their answers. Masks are named by opaque keys."""

from typing import Literal, Protocol

from pydantic import BaseModel

from ..common.choices import TaskKind
from ..common.masks import Box, MaskPatch, Shape
from ..common.values import Value
from .options import Hint

Purpose = Literal["work", "redundancy", "gold", "audit"]
Source = Literal["auto", "pick", "box", "outline", "draw"]
Basis = Literal["predicted", "audited"]


class MaskStore(Protocol):
    def put(self, mask: MaskPatch) -> str: ...

    def get(self, key: str) -> MaskPatch: ...


class Answer(Value):
    """What a person gave. A `pick` with no `choice` means none of those offered."""

    worker: str = ""  # empty when the platform did not say
    seconds: float | None = None
    choice: int | None = None
    box: Box | None = None
    mask: str | None = None  # an outline or a drawing
    no_object: bool = False


class Task(BaseModel):
    number: int  # its place in `Item.tasks`
    kind: TaskKind
    purpose: Purpose = "work"
    price_ms: int
    candidates: list[str] = []  # to pick from, or the one mask that a drawing starts from
    excluded: list[str] = []  # workers who may not take it
    only: list[str] = []  # if any, the only workers who may
    state: Literal["open", "answered", "withdrawn"] = "open"
    answer: Answer | None = None

    def allows(self, worker: str) -> bool:
        return worker not in self.excluded and (not self.only or worker in self.only)


class MaskVersion(Value):
    """A mask that has been the item's best, and who or what made it."""

    mask: str
    source: Source
    origin: str  # the algorithm, "person", "consensus" or "no-object"
    quality: float  # predicted Jaccard index
    low: float  # the ends of its 90% interval
    high: float
    workers: list[str] = []


class Offer(Value):
    mask: str
    origin: str
    quality: float
    low: float
    high: float


class Item(BaseModel):
    """At any moment an item waits for at most one thing: a task or an order."""

    index: int  # its place in the batch
    image: str
    name: str = ""
    shape: Shape
    hint: Hint | None = None
    gold: str | None = None  # a mask that the operator knows to be right

    versions: list[MaskVersion] = []  # append-only; the last one stands
    tasks: list[Task] = []
    error: str | None = None
    accepted: bool = False  # the operator has approved the mask, so nothing more is bought
    requested: TaskKind | None = None  # the operator wants a person to do this
    audited_quality: float | None = None  # agreement of the standing mask with an auditor

    revision: int = 0  # grows with every change
    ticket: int = 0  # names the latest order
    awaiting: Literal["find", "refine"] | None = None
    offers: list[Offer] = []
    prospects: dict[TaskKind, float] = {}

    @property
    def current(self) -> MaskVersion | None:
        return self.versions[-1] if self.versions else None

    @property
    def status(self) -> Literal["pending", "ok", "failed"]:
        return "ok" if self.versions else "failed" if self.error else "pending"

    @property
    def quality(self) -> float | None:
        if self.audited_quality is not None:
            return self.audited_quality
        return self.current.quality if self.current else None

    @property
    def quality_basis(self) -> Basis:
        return "predicted" if self.audited_quality is None else "audited"

    @property
    def open_task(self) -> Task | None:
        return self.tasks[-1] if self.tasks and self.tasks[-1].state == "open" else None

    @property
    def busy(self) -> bool:
        return self.awaiting is not None or self.open_task is not None
