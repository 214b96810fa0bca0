"""The order in which each strategy would spend any budget."""

from typing import NamedTuple

import numpy as np

from ...common.arrays import Floats, Indices
from ...common.choices import ITEM_KINDS
from ..model.options import BatchOptions
from ..model.plan import CurvePoint
from ..model.summaries import DRAW, OUTLINE
from .knapsack import Steps

LEAST_GAIN = 0.01  # a smaller expected gain is as likely to be a loss

_CURVE_POINTS = 80


class Beliefs(NamedTuple):
    """What is expected of each image that can still be worked on."""

    quality: Floats
    prospects: Floats  # (images, kinds), NaN where a task is ruled out
    rank: Floats  # the predicted quality that the paper's systems sort by


def task_prices(options: BatchOptions, copies: int = 1) -> Floats:
    return np.array([copies * options.prices.expected_ms(kind) for kind in ITEM_KINDS], float)


def spending_order(
    options: BatchOptions, beliefs: Beliefs, prices: Floats, ceiling: float = np.inf
) -> Steps:
    """Each step's option indexes `ITEM_KINDS`. `adaptive` skips tasks dearer than `ceiling`."""
    if options.strategy == "adaptive":
        return _by_gain_per_second(beliefs, prices, ceiling)
    return _by_rank(beliefs, prices, OUTLINE if options.strategy == "coarse" else DRAW)


def curve(steps: Steps, start: CurvePoint, images: float) -> list[CurvePoint]:
    """Expected quality against human time, with the most points where it rises fastest."""
    seconds = start.seconds + steps.cost.cumsum() / 1000
    quality = np.clip(start.quality + steps.gain.cumsum() / max(images, 1), 0, 1)
    shown = np.unique(np.ceil(np.linspace(0, 1, _CURVE_POINTS) ** 1.5 * len(seconds)).astype(int))
    return [start, *(CurvePoint(seconds=seconds[n - 1], quality=quality[n - 1]) for n in shown[1:])]


def worst_first(predicted: Floats) -> Indices:
    """Gurari et al., CVPR 2016, section 2.1: people take the lowest predictions."""
    return np.argsort(predicted, kind="stable")


def _by_rank(beliefs: Beliefs, prices: Floats, kind: int) -> Steps:
    gain = beliefs.prospects[:, kind] - beliefs.quality
    rows = worst_first(beliefs.rank)
    rows = rows[~np.isnan(gain[rows])]
    return Steps(rows, np.full(len(rows), kind), np.full(len(rows), prices[kind]), gain[rows])


def _by_gain_per_second(beliefs: Beliefs, prices: Floats, ceiling: float) -> Steps:
    gains = np.where(prices <= ceiling, beliefs.prospects - beliefs.quality[:, None], np.nan)
    return Steps.best_first(np.broadcast_to(prices, gains.shape), gains, LEAST_GAIN)
