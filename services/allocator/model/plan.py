"""What the planner is told and what it decides."""

from typing import Literal, NamedTuple

from ...common.choices import TaskKind
from ...common.values import Value
from .items import Basis, Purpose


class Situation(Value):
    """The batch's ledger and workforce when a plan is asked for."""

    budget_ms: int
    committed_ms: int = 0  # charged, plus reserved for open tasks
    started: bool = True  # until then a plan only forecasts
    workers: list[str] = []  # everyone who has asked for a task, served or not
    stalled: bool = False  # for `patience_seconds`, all who asked were refused the open tasks


class Directive(NamedTuple):
    """One decision about one item, for `Events.follow`.

    buy       open a new question
    repeat    put the last question to one more person
    refine    run the tool on the computer's own mask
    withdraw  stop waiting for a different worker
    distrust  set aside the answers of `workers` behind the standing mask
    """

    item: int
    revision: int
    action: Literal["buy", "repeat", "refine", "withdraw", "distrust"]
    kind: TaskKind = "draw"
    purpose: Purpose = "work"
    workers: tuple[str, ...] = ()  # those to distrust, or to keep from the task
    audit: int = 0  # which audit a task belongs to


class CurvePoint(Value):
    seconds: float  # total human time, what is already committed included
    quality: float


class QualityReport(Value):
    """The batch's mean Jaccard index with a 90% interval."""

    mean: float
    low: float
    high: float
    basis: Basis = "predicted"
    audited_images: int = 0


class Notice(Value):
    code: str
    message: str


class WorkerScore(Value):
    worker: str
    answers: int
    score: float  # the chance that this worker is careful
    barred: bool


class Report(Value):
    """What the operator sees. Each plan's report replaces the last."""

    quality: QualityReport | None = None  # None when no image has a mask
    expected_quality: float | None = None  # once the budget is spent
    curve: list[CurvePoint] = []
    notices: list[Notice] = []
    workers: list[WorkerScore] = []

    @property
    def barred(self) -> list[str]:
        return [score.worker for score in self.workers if score.barred]


class Plan(NamedTuple):
    directives: list[Directive]
    report: Report
    done: bool  # nothing is under way and nothing is worth buying
    replan_at: int  # plan again once this many items, or fewer, are busy
    held_back: bool  # more is worth buying: plan again if a worker finds no task
