"""One object in one image: its masks, its tasks and their answers. Masks go by opaque keys."""

from itertools import takewhile
from typing import Final, Literal, NamedTuple, Protocol, get_args

from pydantic import BaseModel

from ...common.choices import TaskKind, Verdict
from ...common.masks.geometry import Box, Shape
from ...common.masks.hints import Hint
from ...common.masks.patch import MaskPatch
from ...common.values import Value
from .budgets import PAID_CLICKS

Purpose = Literal["work", "redundancy", "gold", "audit"]
Source = Literal["auto", "given", TaskKind]
TaskState = Literal["open", "answered", "withdrawn"]
Status = Literal["pending", "ok", "failed", "dropped"]
Review = Literal["accepted", "sent back"]
Basis = Literal["predicted", "audited"]
Test = Literal["gold", "planted", "refusal", "peer"]
Vote = Literal["for", "against", "neither"]
# What a mask's quality rests on: the predictor alone, the predictor and a person's box or outline,
# a person's yes or no to it, a drawing, something that the batch's other masks say nothing of, or
# a person's clicks.
Evidence = Literal["auto", "assisted", "approved", "refused", "drawn", "particular", "clicked"]

GIVEN: Final = "given"  # the origin of an imported mask
NO_OBJECT: Final = "no-object"  # that of the empty mask which says that there is none
NO_MASK = "none"  # that of the blank from which a person starts on an item that failed

_REAL_ONCE_REFUSED = 0.55

PURPOSES: tuple[Purpose, ...] = get_args(Purpose)
Topic = Evidence | Literal["pick", "box", "outline", "drawings"]


class MaskStore(Protocol):
    def put(self, mask: MaskPatch) -> str: ...

    def get(self, key: str) -> MaskPatch: ...


class Answer(Value):
    """What a person gave. A `pick` with no `choice` means none of those offered."""

    worker: str = ""  # empty when the platform did not say
    seconds: float | None = None
    choice: int | None = None
    box: Box | None = None
    mask: str | None = None  # an outline, a drawing, or what clicks gave
    no_object: bool = False
    unchanged: bool = False  # a drawing that is the mask that it started from
    clicks: int = 0  # those that gave `mask`

    @classmethod
    def of_verdict(cls, verdict: Verdict, worker: str, seconds: float | None = None) -> "Answer":
        """For one item, a `check` is a pick with one mask on offer."""
        choice = 0 if verdict == "good" else None
        return cls(worker=worker, seconds=seconds, choice=choice, no_object=verdict == "wrong")

    @property
    def is_refusal(self) -> bool:
        """Of every mask that was shown, or of the object itself."""
        return self.choice is None and not (self.box or self.mask)

    def price_ms(self, task_ms: int, pick_ms: int) -> int:
        """Passing a mask, or seeing no object, is a judgement and is paid as one."""
        if self.unchanged or self.no_object:
            return min(task_ms, pick_ms)
        return task_ms * min(self.clicks, PAID_CLICKS) // PAID_CLICKS if self.clicks else task_ms


class Check(NamedTuple):
    """Evidence about a worker, which only the operator and other people can give.

    gold, planted   an answer about a mask that the operator, or other people, vouch for
    refusal         turning down such a mask
    peer            being backed or outvoted
    """

    worker: str
    test: Test
    passed: bool
    witnesses: tuple[str, ...] = ()  # those whose word it rests on


class Observation(NamedTuple):
    """Evidence about a prediction: what was expected, and what an answer showed.

    The topic is the quality of a mask with one kind of evidence, the quality that a kind of task
    would leave, or the agreement between two people's `drawings`.
    """

    worker: str
    topic: Topic
    expected: float
    observed: float
    by_drawing: bool = False  # observed against a drawing, which has errors of its own
    by_refusal: bool = False  # only a guess at the quality of a mask that was refused


class Task(BaseModel):
    number: int  # its place in `Item.tasks`
    kind: TaskKind
    purpose: Purpose = "work"
    price_ms: int
    candidates: list[str] = []  # to pick from, or the one mask to check, click or draw on
    excluded: list[str] = []  # workers who may not take it
    only: list[str] = []  # if any, the only workers who may
    answer: Answer | None = None
    withdrawn: bool = False
    grid: str | None = None  # the store's id of the `check` that shows this item among others

    first_task: int = 0  # the number of the first task that asked the same thing
    about: int = 0  # the version that stood when it did, or that an opinion is asked on
    audit: int = 0
    requested: bool = False  # by the operator
    beside_plan: bool = False  # it follows a request or an audit, so it does not date an audit
    spot_check: bool = False  # its image was drawn at random
    opinion: bool = False  # a second opinion: a pick between someone's answer and its rivals
    vote: Vote | None = None  # on that answer
    set_aside: bool = False  # paid for, but left out of the mask
    checks: list[Check] = []
    observations: list[Observation] = []

    @property
    def state(self) -> TaskState:
        """Whether an open task is waiting or leased is known only to the store."""
        return "answered" if self.answer else "withdrawn" if self.withdrawn else "open"

    @property
    def counts(self) -> bool:
        return self.answer is not None and not self.set_aside

    @property
    def worker(self) -> str:
        return self.answer.worker if self.answer else ""

    @property
    def precedence(self) -> int:
        """Tasks are served by this, highest first, and then in the order that they were opened."""
        return 2 if self.requested else 1 if self.purpose in ("gold", "redundancy") else 0


class StoredCandidate(Value):
    mask: str
    origin: str  # the algorithm, "person", "consensus", "clicks", "gold", or as above
    quality: float  # predicted Jaccard index
    low: float  # the ends of its 90% interval
    high: float


class MaskVersion(StoredCandidate):
    """A mask that has been the item's best, who or what made it, and what could improve it."""

    source: Source = "auto"
    evidence: Evidence = "auto"
    workers: list[str] = []
    confirmed_by: list[str] = []  # others who found it right
    first_task: int | None = None  # of the tasks whose answers it came from
    answers: list[int] = []  # the numbers of those tasks
    opposed_by: list[int] = []  # the tasks whose answers, drawn by hand, say otherwise
    judged: int | None = None  # the version on which second opinions led to this one
    find: int | None = None  # the number of the survey's task that it came from
    rough: bool = False  # only a start for the refinement tool
    at_stake: float = 0  # the quality lost if the answers behind it were careless
    doubtful: bool = False  # it is surprising or disputed, and needs another opinion
    candidates: list[StoredCandidate] = []  # what a `pick` would show
    prospects: dict[TaskKind, float] = {}  # expected quality after each task still worth trying


class Item(BaseModel):
    """At any moment an item waits for at most one thing: a task or a job."""

    index: int  # its place in the batch
    entry: int = 0  # the number of the `Entry` that it came with
    image: str  # empty if an imported file names an image that is not there
    name: str = ""
    shape: Shape
    hint: Hint | None = None
    category: str | None = None  # by default, the batch's
    imported: Literal["hint", "mask", "fault"] | None = None  # what its annotation held
    annotation: str | None = None  # that annotation's id
    gold: str | None = None  # a mask that the operator knows to be right
    survey: int | None = None  # the number of its image's, if the batch has surveys
    real: float = 1  # the chance that it is a wanted object, as its finder or its file says
    seen: bool = False  # a person has kept or added it in a `find`
    dropped: bool = False  # a later finder no longer finds it, so it is listed nowhere

    versions: list[MaskVersion] = []  # append-only; the last one stands
    tasks: list[Task] = []
    error: str | None = None
    first_problem: str | None = None  # what the predictor found wrong with the first version
    accepted: bool = False  # the operator has approved the mask, so nothing more is bought
    offered_as_gold: bool = False  # unless they have also offered it for testing workers
    sent_back: bool = False  # they have sent it to a person
    barred: list[str] = []  # those of its workers whose bar has been applied to it
    unfamiliarity: float = 0  # from 0, like the images that the predictor learned from, to 1
    finder: int | None = None  # the revision that last searched for it, if learning could change it
    requested: TaskKind | None = None  # the operator wants a person to do this
    audited_quality: float | None = None  # agreement of the standing mask with an auditor

    revision: int = 0  # grows with every change
    job_number: int = 0  # names the latest job
    # Its job gives it: its first masks, those of a later search, the tool's work on the computer's
    # mask or on an answer, or the rating of a drawing.
    awaiting: Literal["find", "search", "refine", "answer", "score"] | None = None
    settling: int = 0  # the first task whose answers the job serves
    unstaffed: bool = False  # no different worker came when one was needed
    unstaffed_at: int = 0  # the batch's arrivals then. Any later one ends it

    @property
    def current(self) -> MaskVersion | None:
        return self.versions[-1] if self.versions else None

    @property
    def result(self) -> MaskVersion | None:
        """The mask that stands, unless that is only a blank for a person to start from."""
        return self.current if self.current and self.current.origin != NO_MASK else None

    @property
    def status(self) -> Status:
        if self.dropped:
            return "dropped"
        return "ok" if self.result else "failed" if self.error else "pending"

    @property
    def is_present(self) -> bool:
        """Whether it has a mask, and nobody has removed it."""
        return self.status == "ok" and self.versions[-1].origin != NO_OBJECT

    @property
    def is_confirmed(self) -> bool:
        """Whether a person has said that it is a wanted object."""
        is_worked_on = bool(self.current) and self.versions[-1].evidence not in ("auto", "refused")
        return self.is_present and (self.seen or self.accepted or is_worked_on)

    @property
    def chance(self) -> float:
        """That its mask matches a wanted object of its category, given all that is known."""
        if self.is_confirmed or not self.is_present:
            return float(self.is_present)
        is_refused = self.survey is not None and self.versions[-1].evidence == "refused"
        return min(self.real, _REAL_ONCE_REFUSED) if is_refused else self.real

    @property
    def is_untouched(self) -> bool:
        """Whether it is only a finder's opinion, which the next finder may replace."""
        by_people = self.imported or self.seen or self.accepted or self.sent_back or self.busy
        is_asked = any(not task.withdrawn for task in self.tasks)
        return not (by_people or is_asked or self.dropped) and self.versions[-1].source == "auto"

    @property
    def teaches(self) -> bool:
        """Whether its mask rests on people's word, and nobody has put that in doubt."""
        if not self.is_present:
            return False
        version = self.versions[-1]
        is_judged = version.evidence in ("drawn", "approved", "assisted", "clicked")
        return self.accepted or (is_judged and not (version.doubtful or self.sent_back))

    @property
    def first(self) -> MaskVersion:
        """The version that stood before anyone worked on it."""
        if not self.finder:
            return self.versions[0]
        return [*takewhile(lambda version: version.evidence == "auto", self.versions)][-1]

    @property
    def last_outlined(self) -> MaskVersion | None:
        """The latest version that shows an object, even if the item has since been removed."""
        return next((v for v in self.versions[::-1] if v.origin not in (NO_OBJECT, NO_MASK)), None)

    @property
    def problem(self) -> str | None:
        is_unmended = self.current and self.current.mask == self.first.mask
        return self.first_problem if is_unmended else None

    @property
    def is_tried(self) -> bool:
        """Whether its first job has ended."""
        return self.job_number > 1 or (self.job_number == 1 and not self.awaiting)

    @property
    def quality(self) -> float | None:
        """As this item's own evidence has it. `Correction` gives the figure that is stated."""
        if self.audited_quality is not None:
            return self.audited_quality
        return self.current.quality if self.current else None

    @property
    def evidence(self) -> Evidence:
        is_audited = self.audited_quality is not None
        return "particular" if is_audited or not self.current else self.current.evidence

    @property
    def review(self) -> Review | None:
        return "accepted" if self.accepted else "sent back" if self.sent_back else None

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
    def last_work(self) -> Task | None:
        """The latest task that asked something new, in order to improve the mask."""
        asked = (task for task in self.tasks[::-1] if task.purpose == "work" and not task.withdrawn)
        return next(asked, None)

    def counting(self, first_task: int) -> list[Task]:
        """The tasks that asked this and whose answers count: one a worker, and none set aside."""
        asked = (task for task in self.tasks if task.first_task == first_task and task.counts)
        return list({task.worker or task.number: task for task in asked}.values())

    def answers_to(self, first_task: int) -> list[Answer]:
        return [task.answer for task in self.counting(first_task) if task.answer]

    def opinions_on(self, version: int) -> list[Task]:
        return [
            task for task in self.tasks if task.opinion and task.about == version and task.counts
        ]

    def sides(self, about: int) -> tuple[list[Task], list[Task]]:
        """The answers and opinions for a version, and those against it."""
        version, opinions = self.versions[about], self.opinions_on(about)
        backing = [self.tasks[n] for n in version.answers if n not in version.opposed_by]
        opposing = [self.tasks[n] for n in version.opposed_by if self.tasks[n].counts]
        return (
            backing + [task for task in opinions if task.vote == "for"],
            opposing + [task for task in opinions if task.vote == "against"],
        )

    def before(self, version: MaskVersion) -> MaskVersion:
        """What stood when the people behind `version` were asked."""
        if version.first_task is None:
            return version
        return self.versions[self.tasks[version.first_task].about]

    def stand(self, version: MaskVersion) -> None:
        self.versions.append(version)
        self.audited_quality = None
