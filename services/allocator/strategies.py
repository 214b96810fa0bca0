"""The order in which each strategy would spend any budget."""

from typing import NamedTuple

import numpy as np

from .expectations import REFUSED
from .knapsack import Steps
from .options import BatchOptions
from .plans import CurvePoint
from .summaries import BOX, DRAW, KINDS, OUTLINE, PICK, Floats, Indices

LEAST_GAIN = 0.01  # a smaller expected gain is as likely to be a loss

# The adaptive strategy's options: one task, or a cheap one and then another if it falls short.
FIRST_TASK = np.array([PICK, BOX, OUTLINE, DRAW, PICK, PICK, BOX])

_CURVE_POINTS = 80
_PICKED = 0.93
_BOXED, _POORLY_BOXED = 0.93, 0.55


class Beliefs(NamedTuple):
    """What is expected of each image that can still be worked on."""

    quality: Floats
    prospects: Floats  # (images, kinds), NaN where a task is ruled out
    rank: Floats  # the predicted quality that the paper's systems sort by


def task_prices(options: BatchOptions, copies: int = 1) -> Floats:
    return np.array([copies * options.prices.ms(kind) for kind in KINDS], float)


def spending_order(
    options: BatchOptions, beliefs: Beliefs, prices: Floats, ceiling: float = np.inf
) -> Steps:
    """Each step's option indexes `FIRST_TASK`. No option costs more than `ceiling`."""
    if options.strategy == "adaptive":
        return _by_gain_per_second(beliefs, prices, ceiling)
    return _by_rank(beliefs, prices, OUTLINE if options.strategy == "coarse" else DRAW)


def curve(steps: Steps, start: CurvePoint, images: int) -> list[CurvePoint]:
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
    pick, box, _, draw = beliefs.prospects.T
    refused = _chance_of_failure(pick, _PICKED, REFUSED)
    poorly_boxed = _chance_of_failure(box, _BOXED, _POORLY_BOXED)
    results = np.column_stack(
        [
            beliefs.prospects,
            pick + refused * (box - 0.1 - np.minimum(REFUSED, pick)),
            pick + refused * (draw - np.minimum(REFUSED, pick)),
            box + poorly_boxed * (draw - np.minimum(_POORLY_BOXED, box)),
        ]
    )
    costs = np.tile(prices[FIRST_TASK], (len(pick), 1))
    costs[:, -3:] += np.column_stack(
        [refused * prices[BOX], refused * prices[DRAW], poorly_boxed * prices[DRAW]]
    )
    gains = np.where(costs <= ceiling, results - beliefs.quality[:, None], np.nan)
    return Steps.best_first(costs, gains, LEAST_GAIN)


def _chance_of_failure(expected: Floats, good: float, bad: float) -> Floats:
    """Read an expected quality as a gamble between a good result and a bad one."""
    return np.clip((good - expected) / (good - bad), 0, 1)
