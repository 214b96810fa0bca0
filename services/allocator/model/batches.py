"""A batch as it stands: its options, its ledger and its counts."""

from typing import Literal, NamedTuple

from pydantic import ConfigDict, Json

from ...common.choices import KINDS, TaskKind
from ...common.messages.segmentation import MANY_OBJECTS
from ...common.values import Value
from .correction import read_weights
from .items import PURPOSES, Purpose
from .options import BatchOptions
from .plan import Notice, QualityReport, Refit, Report
from .tally import Tally

State = Literal["running", "planned", "done", "cancelled"]


_CROWDED_SHARE = 0.1  # of its images; fewer are left to the items' own `problem`
_LATE_RESERVE_FULL = Notice(
    code="late_reserve_full",
    message="So many people have left tasks unfinished that nothing more can be set aside for "
    "their late work. Such tasks stay with them for up to a day. A top-up makes room.",
)
# The notices of work to come, or of what more budget would do. None holds after a cancel.
_PROMISES = {
    *("awaiting_auditors", "late_reserve_full", "needs_budget", "no_examples"),
    *("other_object", "target_missed", "too_few_workers"),
}


def payment(cost: float, unpriced_ms: int, first_rate: float | None) -> float | None:
    """Work that was done before there was an hourly rate is paid at the first one."""
    return round(cost + unpriced_ms * first_rate / 3.6e6, 2) if first_rate else None


def size_of(options: BatchOptions, items: int, images: int) -> int:
    """Until objects are found, an image counts as one."""
    return max(items, images) if options.learns else items


class Timing(NamedTuple):
    answers: int
    mean_seconds: float


class Batch(Value):
    """Read from the batch's hash. Fields such as `spent_ms:gold` arrive as extras."""

    model_config = ConfigDict(extra="allow")

    id: str
    name: str
    created_at: float
    options: Json[BatchOptions]
    headline: Json[Report]  # the latest report, without the parts that grow

    started: bool
    done: bool
    cancelled: bool = False
    has_webhook: bool = False
    reopenings: int = 0  # times that it has run again after being done

    budget_ms: int
    reserved_ms: int = 0

    late_ms: int = 0  # payable for late work, beside the budget
    late_reserve_full: bool = False
    images: int  # those that have a file
    entries: int
    items: int  # all that it has had, which is the next free index
    categories: Json[list[str]] = []
    pending: int = 0  # items
    ok: int = 0
    failed: int = 0
    accepted: int = 0
    removed: int = 0
    dropped: int = 0

    images_pending: int = 0  # surveys
    images_failed: int = 0
    images_example: int = 0
    images_unlike: int = 0
    searching: int = 0

    finder: int = 0  # its revision
    finder_blob: str | None = None
    finder_detector: str | None = None
    refit: Json[Refit] | None = None
    refits: int = 0  # that have been ordered
    refitting: bool = False
    refit_error: str | None = None

    waiting: int = 0  # tasks
    leased: int = 0
    answered: int = 0

    priced_ms: int = 0  # payable time that was charged while there was an hourly rate
    cost: float = 0  # of that time
    first_rate: float | None = None
    changes: int = 0
    planned: int = 0  # `changes` as the latest plan saw it
    grown: int = 0  # `changes` when images last joined, or a survey or the finder changed
    stalled: int = 0  # `changes` when patience last ran out
    arrivals: int = 0  # top-ups, and workers who came while a doubt lacked anyone to settle it

    @property
    def state(self) -> State:
        if self.cancelled:
            return "cancelled"
        if self.refitting or self.searching:
            return "running"
        if not self.started and self.planned >= max(self.grown, 1):
            return "planned"
        return "done" if self.done else "running"

    @property
    def listed_items(self) -> int:
        return self.items - self.dropped

    @property
    def size(self) -> int:
        """What a share is taken of."""
        return size_of(self.options, self.listed_items, self.images)

    @property
    def category_names(self) -> list[str]:
        return self.categories or [self.options.category]

    @property
    def detector(self) -> str | None:
        return self.options.detector or self.finder_detector

    def counted_by(self, trait: Literal["category", "problem"]) -> dict[str, int]:
        """Its objects."""
        prefix = f"{trait}:"
        fields = sorted(field for field in self.model_extra or {} if field.startswith(prefix))
        return {f.removeprefix(prefix): count for f in fields if (count := self._count(f))}

    @property
    def spent_ms(self) -> dict[Purpose, int]:
        return {purpose: self._count(f"spent_ms:{purpose}") for purpose in PURPOSES}

    @property
    def committed_ms(self) -> int:
        return self.reserved_ms + sum(self.spent_ms.values())

    @property
    def most_payable_ms(self) -> int:
        """The budget, and all that late work may add to it. late.lua holds it to this."""
        allowance = max(int(self.options.late_share * self.budget_ms), self.options.least_late_ms)
        return self.budget_ms + max(allowance, self.late_ms)

    @property
    def payment(self) -> float | None:
        payable_ms = sum(self.spent_ms.values()) + self.late_ms
        return payment(self.cost, payable_ms - self.priced_ms, self.first_rate)

    @property
    def quality(self) -> QualityReport | None:
        """Its mean is that of the items' stated qualities, whatever has changed since the plan."""
        if not (self.headline.quality and self.ok):
            return None
        sums, correction = self.model_extra or {}, self.headline.correction
        total = correction.total(read_weights(sums))
        if self.options.objects == "one":
            return self.headline.quality.moved_to(min(total / self.ok, 1))
        score = Tally.read(sums).score(total, correction.counts)
        return self.headline.quality.moved_to(score.quality).model_copy(update=score._asdict())

    @property
    def notices(self) -> list[Notice]:
        is_stuck = self.late_reserve_full and self.leased
        notices = [*self.headline.notices, *([_LATE_RESERVE_FULL] if is_stuck else [])]
        if (many := self._count(f"problem:{MANY_OBJECTS}")) > _CROWDED_SHARE * self.ok:
            message = (
                f"Images that plainly hold many objects: {many:,}. Each gets one mask here. To "
                "find them all, make a batch with `objects: all` (`--objects all`)."
            )
            notices.insert(0, Notice(code="many_objects", message=message))
        if self.refit_error:
            has_masks = self.finder or self.options.adapts
            fault = "learn from the latest answers" if has_masks else "look for these objects"
            message = f"The computer could not {fault}. {self.refit_error}"
            others = [each for each in notices if each.code != "no_examples"]  # not the cause
            notices = [Notice(code="refit_failed", message=message), *others]
        return [each for each in notices if not (self.cancelled and each.code in _PROMISES)]

    @property
    def timings(self) -> dict[TaskKind, Timing]:
        """How long answers really took, where people's tools said."""
        return {
            kind: Timing(answers, self._count(f"timed_ms:{kind}") / answers / 1000)
            for kind in KINDS
            if (answers := self._count(f"timed:{kind}"))
        }

    def _count(self, field: str) -> int:
        return int((self.model_extra or {}).get(field, 0))
