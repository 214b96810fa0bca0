"""The little that planning needs to know about a survey."""

from collections.abc import Iterable
from typing import NamedTuple

from pydantic import Field

from ...common.masks.geometry import Box, Shape
from ...common.values import Value
from .items import Check, Purpose
from .surveys import Audited, Errors, FindTask, Survey
from .tally import Tally


class ViewSummary(NamedTuple):
    box: Box
    missed: float
    finds: list[int]  # in which someone looked over all of it


class FindSummary(NamedTuple):
    number: int
    view: Box
    purpose: Purpose
    price_ms: int
    is_open: bool
    is_exclusive: bool
    counts: bool
    by_operator: bool
    worker: str
    finder: int
    shown: int
    expected: Errors
    met: Errors
    actions: int
    clicks: int
    added: list[int]
    is_surprising: bool
    is_random: bool
    unfinished: bool
    checks: list[Check]
    audit: int
    audited: Audited | None

    @property
    def is_work(self) -> bool:
        """Whether it counts, and was bought to improve its view."""
        return self.counts and self.purpose in ("work", "redundancy") and not self.by_operator


class SurveySummary(Value):
    """A plain default would be copied at every reading, which takes a third of a plan."""

    number: int
    revision: int
    shape: Shape
    busy: bool
    failed: bool = False
    is_example: bool = False
    look: list[float] = Field(default_factory=list)
    finder: int = 0
    unfamiliarity: float = 0
    own: dict[int, tuple[float, float]] = Field(default_factory=dict)
    views: list[ViewSummary] = Field(default_factory=list)
    finds: dict[int, FindSummary] = Field(default_factory=dict)
    tally: Tally = Tally()
    barred: list[str] = Field(default_factory=list)
    unstaffed_at: int | None = None

    @property
    def open_find(self) -> FindSummary | None:
        return next((each for each in self.finds.values() if each.is_open), None)

    @property
    def workers(self) -> set[str]:
        return {each.worker for each in self.finds.values()} - {""}

    @property
    def is_unseen(self) -> bool:
        """Whether some of it rests on the computer's word alone."""
        return not self.is_example and not all(view.finds for view in self.views)


def summarise_survey(survey: Survey) -> str:
    """Store this with every change to the survey. Only the planner reads it."""
    copied = {
        name: getattr(survey, name)
        for name in SurveySummary.model_fields
        if name not in ("failed", "views", "finds")
    }
    return SurveySummary(
        **copied,
        failed=bool(survey.error),
        views=[
            ViewSummary(view.box, view.missed, [task.number for task in survey.finds_of(view)])
            for view in survey.views
        ],
        finds={task.number: _of_task(task) for task in survey.tasks if not task.withdrawn},
    ).model_dump_json(exclude_defaults=True)


def read_surveys(summaries: Iterable[str]) -> list[SurveySummary]:
    """In order. A scan of a changing store may give one twice, and then the later counts."""
    read = sorted(map(SurveySummary.model_validate_json, summaries), key=lambda s: s.revision)
    return sorted({each.number: each for each in read}.values(), key=lambda each: each.number)


def _of_task(task: FindTask) -> FindSummary:
    return FindSummary(
        number=task.number,
        view=task.view,
        purpose=task.purpose,
        price_ms=task.price_ms,
        is_open=task.state == "open",
        is_exclusive=bool(task.excluded) and task.purpose != "gold",
        counts=task.counts,
        by_operator=task.requested,
        worker=task.worker,
        finder=task.finder,
        shown=len(task.shown),
        expected=task.expected,
        met=task.met,
        actions=task.answer.actions if task.answer else 0,
        clicks=sum(each.clicks for each in task.answer.add) if task.answer else 0,
        added=task.added,
        is_surprising=task.is_surprising,
        is_random=task.spot_check,
        unfinished=bool(task.answer and task.answer.unfinished),
        checks=task.checks,
        audit=task.audit,
        audited=task.audited,
    )
