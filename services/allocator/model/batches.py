"""A batch as it stands: its options, its ledger and its counts."""

from typing import Literal, NamedTuple, get_args

from pydantic import ConfigDict, Json

from ...common.choices import KINDS, TaskKind
from ...common.values import Value
from .items import Purpose
from .options import BatchOptions
from .plan import Report

State = Literal["running", "planned", "done", "cancelled"]

PURPOSES: tuple[Purpose, ...] = get_args(Purpose)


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

    budget_ms: int
    reserved_ms: int = 0

    images: int
    pending: int = 0
    ok: int = 0
    failed: int = 0
    accepted: int = 0

    waiting: int = 0  # tasks
    leased: int = 0
    answered: int = 0

    changes: int = 0
    planned: int = 0  # `changes` as the latest plan saw it
    stalled: int = 0  # `changes` when patience last ran out

    @property
    def state(self) -> State:
        if self.cancelled:
            return "cancelled"
        if not self.started and self.planned:
            return "planned"
        return "done" if self.done else "running"

    @property
    def spent_ms(self) -> dict[Purpose, int]:
        return {purpose: self._count(f"spent_ms:{purpose}") for purpose in PURPOSES}

    @property
    def committed_ms(self) -> int:
        return self.reserved_ms + sum(self.spent_ms.values())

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
