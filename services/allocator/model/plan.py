"""What the planner is told and what it decides."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

from ...common.choices import TaskKind
from ...common.masks.geometry import Box
from ...common.values import Value
from .correction import Correction
from .items import Basis, Purpose, Test

Action = Literal[
    "buy", "repeat", "opinion", "refine", "search", "withdraw", "give_up", "reconsider"
]
SurveyAction = Literal["search", "find", "withdraw", "give_up", "reconsider"]
Ruling = Literal["restored", "barred"]


class Refit(Value):
    """An order to learn a finder from the examples as they now stand."""

    taught: int = 0  # how many objects people had marked or judged by then
    distrusted: list[str] = []  # workers whose answers are left out
    items: list[int] = []  # with one object an image, the indices of those to learn from


class Situation(Value):
    """The batch's ledger and workforce when a plan is asked for."""

    budget_ms: int
    committed_ms: int = 0  # charged, plus reserved for open tasks
    started: bool = True  # until then a plan only forecasts
    workers: list[str] = []  # everyone who has asked for a task, served or not
    by_switch: list[str] = []  # those of them who answer by yes and no
    rulings: dict[str, Ruling] = {}  # the operator's word on workers
    stalled: bool = False  # for `patience_seconds`, all who asked were refused the open tasks
    arrivals: int = 0  # grows whenever a wait that was in vain is worth trying again
    finder: int = 0  # the revision of the batch's finder; 0 until it has one
    refit: Refit | None = None  # the latest that was ordered, whatever came of it
    is_refitting: bool = False
    can_refit: bool = False  # whether anything would carry out a one-object batch's refit


class Directive(NamedTuple):
    """One decision about one item, for `Events.follow`.

    buy         ask something new
    repeat      put the last task to one more person
    opinion     have someone else judge the standing mask
    refine      run the tool on the computer's own mask
    search      look for its object again, with what the batch has learned
    withdraw    take back the open task
    give_up     the same, since no different worker came for it
    reconsider  set aside the answers of `workers`, and put back those of everyone else
    """

    item: int
    revision: int
    action: Action
    kind: TaskKind = "draw"
    purpose: Purpose = "work"
    workers: tuple[str, ...] = ()  # those who are barred, or to be kept from the task
    only: tuple[str, ...] = ()  # those whom the task is for
    audit: int = 0  # which audit a task belongs to
    arrivals: int = 0  # as they stood on giving up
    finder: int = 0  # the revision to search with
    reason: Literal["request", "spot_check"] | None = None
    grid: str | None = None  # the store sets this on each of the checks that it shows together


class SurveyDirective(NamedTuple):
    """One decision about one image, for `SurveyEvents.follow`.

    search  have the latest finder look for its objects
    find    have a person look over `view`, or for a test, the surroundings of `hidden`
    The other actions are as for an item.
    """

    survey: int
    revision: int
    action: SurveyAction
    view: Box = (0, 0, 0, 0)
    purpose: Purpose = "work"
    most_ms: int = 0  # to reserve
    allowance_ms: int = 0  # for actions, as far as `most_ms` leaves room
    workers: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    hidden: tuple[int, ...] = ()  # confirmed items that a test leaves out
    audit: int = 0
    is_random: bool = False
    weight: float = 1  # how many such views an audited one stands for
    arrivals: int = 0


class CurvePoint(Value):
    seconds: float  # total human time, what is already committed included
    quality: float


class QualityReport(Value):
    """The batch's mean Jaccard index, or with many objects its PQ, and a 90% interval."""

    mean: float
    low: float
    high: float
    basis: Basis = "predicted"
    audited_images: int = 0
    checked_images: int = 0  # drawn at random and judged by a person. With none, it is unchecked
    unfamiliarity: float = 0  # from 0, like the images that the predictor learned from, to 1
    precision: float | None = None  # these three, with many objects
    recall: float | None = None
    jaccard: float | None = None  # of the items that match an object

    def moved_to(self, mean: float) -> Self:
        low, high = max(mean + self.low - self.mean, 0), min(mean + self.high - self.mean, 1)
        return self.model_copy(update={"mean": mean, "low": low, "high": high})


class Notice(Value):
    code: str
    message: str


class Doubt(Value):
    """A check that a worker failed."""

    test: Test
    item: int


class WorkerScore(Value):
    worker: str
    answers: int
    score: float  # the chance that this worker is careful
    barred: bool
    checks: int = 0
    failed: int = 0
    doubts: list[Doubt] = []  # the first few of those


class TargetTerms(Value):
    """What a target would add to the work on the curve."""

    margin: float = 0  # work goes on until the mean is this far above the target
    check_seconds: float = 0  # the spot checks and the audit that are still to be bought


class Progress(Value):
    """What one revision of the finder expects of itself, with no help."""

    revision: int
    quality: float


class Report(Value):
    """What the operator sees. Each plan's report replaces the last."""

    quality: QualityReport | None = None  # None when no image has a mask
    correction: Correction = Correction()
    expected_quality: float | None = None  # once the budget is spent
    curve: list[CurvePoint] = []
    target_terms: TargetTerms = TargetTerms()
    notices: list[Notice] = []
    workers: list[WorkerScore] = []
    progress: list[Progress] = []
    unlike_examples: list[int] = []  # the first few such surveys

    @property
    def barred(self) -> list[str]:
        return [score.worker for score in self.workers if score.barred]


class Plan(NamedTuple):
    directives: list[Directive]
    report: Report
    done: bool  # nothing is under way and nothing is worth buying
    replan_at: int  # plan again once this many items, or fewer, are busy
    held_back: bool  # more is worth buying: plan again if a worker finds no task
    cleared: tuple[str, ...] = ()  # the workers who are not due for a planted task
    wants_newcomer: bool = False  # someone new could settle an answer that is in doubt
    survey_directives: Sequence[SurveyDirective] = ()
    refit: Refit | None = None
