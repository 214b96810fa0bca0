"""What an operator chooses for a batch."""

import math
from typing import Annotated

from pydantic import Field

from ...common.choices import (
    DEFAULT_CATEGORY,
    KINDS,
    ONE_OBJECT_KINDS,
    Method,
    Objects,
    Strategy,
    TaskKind,
    Tool,
)
from ...common.values import Choice
from .budgets import Budget, Prices

_LAPSES = 10
_FIND_LAPSES_MS = 1_000_000  # a `find` reserves some minutes
CAREFUL_DRAWING = 0.95  # how well a careful person's drawing agrees with another's

WorkerName = Annotated[str, Field(min_length=1, max_length=200)]


class Control(Choice):
    """Quality control. All of it is paid from the batch's budget."""

    redundancy: int = Field(
        default=1, ge=1, le=9, description="Different people who answer each task"
    )
    second_opinions: bool = Field(
        default=True, description="Have someone else judge a surprising answer"
    )
    score_workers: bool = Field(default=True, description="Stop serving workers who prove careless")
    gold_share: float = Field(
        default=0.05,
        ge=0,
        le=0.5,
        description="Most of the budget to spend on planted tasks, which test workers",
    )
    patience_seconds: float = Field(
        default=60, gt=0, le=1e7, description="How long a task waits for a different worker"
    )


NO_CONTROL = Control(second_opinions=False, score_workers=False, gold_share=0)


class ChosenOptions(Choice):
    """Those that are kept as the operator gave them."""

    objects: Objects = Field(default="one", description="In an image. With annotations: all")
    kinds: list[TaskKind] = Field(
        default=list(ONE_OBJECT_KINDS),
        min_length=1,
        max_length=20,
        description="Tasks that may be bought",
    )
    strategy: Strategy = "adaptive"
    method: Method | None = Field(default=None, description="neural; classic for coarse and fine")
    tool: Tool | None = Field(default=None, description="sam; grabcut for coarse, lankton for fine")
    target_quality: float | None = Field(default=None, gt=0, le=1)
    audit_size: int = Field(
        default=50, ge=0, le=10_000, description="Images drawn to check the target"
    )
    trusted_workers: list[WorkerName] = Field(
        default=[], max_length=1000, description="They do the audit"
    )
    prices: Prices = Prices()
    hourly_rate: float | None = Field(
        default=None, gt=0, le=1e9, description="To show time as money"
    )
    workforce_quality: float | None = Field(
        default=None,
        ge=0.3,
        le=1,
        description="Mean Jaccard index of a drawing: experts 1, a crowd 0.81. Learned if left out",
    )
    control: Control | None = Field(
        default=None, description="On for adaptive, off for coarse and fine"
    )
    lease_seconds: float = Field(default=300, gt=0, le=7 * 86_400)
    late_share: float = Field(
        default=0.25, ge=0, le=10, description="Of the budget: the most that late work may add"
    )
    instruction: str = Field(default="", max_length=2000)
    category: str = Field(default=DEFAULT_CATEGORY, min_length=1, max_length=200)
    seed: int = Field(
        default=0, ge=0, lt=2**32, description="Fixes the random spot checks and audit"
    )


class BatchOptions(ChosenOptions):
    """Everything about a batch that is the same for each item and never changes."""

    learns: bool = Field(default=False, description="The computer finds the objects itself")
    detector: str | None = Field(default=None, description="Finds the categories by name")

    @property
    def has_surveys(self) -> bool:
        """Whether it is still open which objects an image holds."""
        return self.objects == "all" and (self.learns or "find" in self.kinds)

    @property
    def adapts(self) -> bool:
        """Whether it learns which one object of an image is meant."""
        return (self.objects, self.strategy, self.chosen_method) == ("one", "adaptive", "neural")

    @property
    def chosen_method(self) -> Method:
        return self.method or ("neural" if self.strategy == "adaptive" else "classic")

    @property
    def chosen_tool(self) -> Tool:
        if self.tool:
            return self.tool
        if self.strategy == "fine":
            return "lankton"
        return "sam" if (self.strategy, self.chosen_method) == ("adaptive", "neural") else "grabcut"

    @property
    def chosen_control(self) -> Control:
        return self.control or (Control() if self.strategy == "adaptive" else NO_CONTROL)

    @property
    def drawing_quality(self) -> float:
        return self.workforce_quality or CAREFUL_DRAWING

    @property
    def least_late_ms(self) -> int:
        """Even a small budget must outlast a few workers who walk away."""
        for_finds = _FIND_LAPSES_MS if self.has_surveys else 0
        return max(_LAPSES * max(map(self.prices.ms, KINDS)), for_finds)

    def budget_ms(self, budget: Budget, items: int) -> int:
        """The paper's systems read a share as whole items, `adaptive` as drawing time."""
        if budget.share is None:
            return _floor((budget.seconds or 0) * 1000)
        if self.strategy == "adaptive":
            return _floor(budget.share * items * self.prices.ms("draw"))
        price = self.prices.ms("outline" if self.strategy == "coarse" else "draw")
        return _floor(budget.share * items) * price


def _floor(number: float) -> int:
    return math.floor(round(number, 6))  # 0.29 * 100 is a hair under 29
