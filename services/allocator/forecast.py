"""What a budget would buy, from the computer's masks alone."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from ..common.choices import TaskKind
from ..common.orders import Outcome
from ..common.values import Value
from .options import BatchOptions, Budget
from .plans import CurvePoint


class Outlook(Value):
    """The little that a forecast needs from an outcome."""

    quality: float
    prospects: dict[TaskKind, float] = {}

    @classmethod
    def of(cls, outcome: Outcome) -> Self:
        return cls(quality=outcome.best.quality, prospects=outcome.prospects)


class Forecast(NamedTuple):
    tasks: list[TaskKind | None]  # for each image, the task that the budget would buy
    expected_quality: float
    curve: list[CurvePoint]


def forecast(
    outlooks: Sequence[Outlook], budget: Budget | None = None, options: BatchOptions | None = None
) -> Forecast:
    options = options or BatchOptions()
    count = options.budget_ms(budget or Budget(seconds=0), len(outlooks)) // options.prices.ms(
        "draw"
    )
    worst = set(sorted(range(len(outlooks)), key=lambda i: outlooks[i].quality)[:count])
    mean = sum(outlook.quality for outlook in outlooks) / max(len(outlooks), 1)
    tasks: list[TaskKind | None] = ["draw" if i in worst else None for i in range(len(outlooks))]
    return Forecast(tasks, mean, [CurvePoint(seconds=0, quality=mean)])
