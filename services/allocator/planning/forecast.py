"""What a budget would buy, from the computer's masks alone."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ...common.choices import ITEM_KINDS, TaskKind
from ...common.messages.segmentation import Ranking
from ...common.values import Value
from ..model.budgets import Budget
from ..model.expectations import first_prospects
from ..model.options import BatchOptions
from ..model.plan import CurvePoint
from ..model.summaries import prospect_row
from .strategies import Beliefs, curve, spending_order, task_prices


class Prediction(Value):
    """The little that a forecast needs from a ranking."""

    quality: float
    prospects: dict[TaskKind, float] = {}

    @classmethod
    def of(cls, ranking: Ranking) -> Self:
        return cls(quality=ranking.best.quality, prospects=ranking.prospects)


class Forecast(NamedTuple):
    tasks: list[TaskKind | None]  # for each image, the task that the budget would buy
    expected_quality: float
    curve: list[CurvePoint]


def forecast(
    predictions: Sequence[Prediction],
    budget: Budget | None = None,
    options: BatchOptions | None = None,
) -> Forecast:
    """What a served batch's first plan would expect, before any answer has come."""
    options = options or BatchOptions()
    images = len(predictions)
    quality = np.array([prediction.quality for prediction in predictions])
    prospects = [prospect_row(first_prospects(options, each.prospects)) for each in predictions]
    beliefs = Beliefs(quality, np.reshape(prospects, (images, len(ITEM_KINDS))), quality)
    prices = task_prices(options, options.chosen_control.redundancy)
    budget_ms = options.budget_ms(budget, images) if budget else 0

    bought = spending_order(options, beliefs, prices, budget_ms).within(budget_ms)
    tasks: list[TaskKind | None] = [None] * images
    for row, option in zip(*bought.choices(), strict=True):
        tasks[row] = ITEM_KINDS[option]
    start = CurvePoint(seconds=0, quality=quality.sum() / max(images, 1))
    expected = start.quality + float(bought.gain.sum()) / max(images, 1)
    return Forecast(tasks, expected, curve(spending_order(options, beliefs, prices), start, images))
