"""One image of a batch: its masks, its tasks and their answers. Masks are named by opaque keys."""

from typing import Literal, NamedTuple, Protocol

from pydantic import BaseModel

from ...common.choices import TaskKind
from ...common.masks.geometry import Box, Shape
from ...common.masks.hints import Hint
from ...common.masks.patch import MaskPatch
from ...common.values import Value

Purpose = Literal["work", "redundancy", "gold", "audit"]
Source = Literal["auto", "pick", "box", "outline", "draw"]
TaskState = Literal["open", "answered", "withdrawn"]
Basis = Literal["predicted", "audited"]
Test = Literal["pick", "box", "shape", "peer", "gold"]
Topic = Literal["auto", "assisted", "pick", "box", "outline", "drawings"]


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


class Check(NamedTuple):
    """Evidence about a worker: an answer held against the computer's masks, a peer or gold."""

    worker: str
    test: Test
    passed: bool


class Observation(NamedTuple):
    """Evidence about a prediction: what was expected, and what an answer showed.

    The topic is the quality of an `auto` or `assisted` mask, the quality that a kind of task
    would leave, or the agreement between two people's `drawings`.
    """

    worker: str
    topic: Topic
    expected: float
    observed: float
    by_drawing: bool = False  # observed against a drawing, which has errors of its own


class Task(BaseModel):
    number: int  # its place in `Item.tasks`
    kind: TaskKind
    purpose: Purpose = "work"
    price_ms: int
    candidates: list[str] = []  # to pick from, or the one mask that a drawing starts from
    excluded: list[str] = []  # workers who may not take it
    only: list[str] = []  # if any, the only workers who may
    answer: Answer | None = None
    withdrawn: bool = False

    first_task: int = 0  # the number of the first task that asked the same thing
    about: int = 0  # the version that stood when it did
    audit: int = 0
    requested: bool = False  # by the operator, or following on from such a task
    distrusted: bool = False  # paid for, but left out of the mask
    checks: list[Check] = []
    observations: list[Observation] = []

    @property
    def state(self) -> TaskState:
        """Whether an open task is waiting or leased is known only to the store."""
        return "answered" if self.answer else "withdrawn" if self.withdrawn else "open"

    def allows(self, worker: str) -> bool:
        return worker not in self.excluded and (not self.only or worker in self.only)


class StoredCandidate(Value):
    mask: str
    origin: str  # the algorithm, "person", "consensus", "gold" or "no-object"
    quality: float  # predicted Jaccard index
    low: float  # the ends of its 90% interval
    high: float


class MaskVersion(StoredCandidate):
    """A mask that has been the item's best, who or what made it, and what could improve it."""

    source: Source = "auto"
    workers: list[str] = []
    first_task: int | None = None  # whose answers it came from
    rough: bool = False  # only a start for the refinement tool
    at_stake: float = 0  # the quality lost if the answers behind it were careless
    doubtful: bool = False  # it looks far worse than the mask that it replaced
    candidates: list[StoredCandidate] = []  # what a `pick` would show
    prospects: dict[TaskKind, float] = {}  # expected quality after each task still worth trying


class Item(BaseModel):
    """At any moment an item waits for at most one thing: a task or a job."""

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
    job_number: int = 0  # names the latest job
    awaiting: Literal["find", "refine", "answer", "score"] | None = None  # "answer": refining one
    settling: int = 0  # the first task whose answers the job serves
    unstaffed: bool = False  # no different worker came when one was needed
    extents: list[Box] = []  # of the computer's candidates, to check people's boxes against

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

    @property
    def workers(self) -> list[str]:
        """Everyone known to have answered on this image."""
        return sorted({task.answer.worker for task in self.tasks if task.answer} - {""})

    @property
    def last_first_task(self) -> Task | None:
        """The first task of the latest question that was asked to improve the mask."""
        asked = (task for task in reversed(self.tasks) if task.purpose in ("work", "redundancy"))
        return next((self.tasks[task.first_task] for task in asked), None)

    def answers_to(self, first_task: int) -> list[Answer]:
        """The answers that count: one a worker, and none that is distrusted."""
        latest = {
            task.answer.worker or task.number: task.answer
            for task in self.tasks
            if task.first_task == first_task and task.answer and not task.distrusted
        }
        return list(latest.values())

    def stand(self, version: MaskVersion) -> None:
        self.versions.append(version)
        self.audited_quality = None
