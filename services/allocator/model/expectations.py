"""What each kind of task is expected to achieve, before a batch's own answers say otherwise."""

import numpy as np

from ...common.choices import TaskKind
from .budgets import PAID_CLICKS
from .options import BatchOptions

MOST_AT_STAKE = 0.4
POOR_MATCH = 0.61  # the quality of a match that a person would turn down
AFTER_CLICKS = 0.84  # before it is known how many they take
HARDER_ONCE_REFUSED = 0.92  # an image with no good candidate is harder for the tool too

_AFTER_SAM: dict[TaskKind, float] = {"box": 0.88, "outline": 0.9}
_AFTER_CLASSIC_TOOL: dict[TaskKind, float] = {"box": 0.6, "outline": 0.78}


def first_prospects(
    options: BatchOptions, predicted: dict[TaskKind, float]
) -> dict[TaskKind, float]:
    """The tasks that the strategy may buy for a computer's mask, with their expected quality."""
    uses_sam = options.chosen_tool == "sam"
    prospects = (_AFTER_SAM if uses_sam else _AFTER_CLASSIC_TOOL).copy()
    # The predictor speaks for its own method's usual tool.
    is_usual = uses_sam == (options.chosen_method == "neural")
    prospects |= {
        kind: value for kind, value in predicted.items() if is_usual or kind in ("check", "pick")
    }
    prospects["draw"] = options.drawing_quality
    if options.strategy == "adaptive":
        return prospects | ({"click": AFTER_CLICKS} if "click" in options.kinds else {})
    kind: TaskKind = "outline" if options.strategy == "coarse" else "draw"
    return {kind: prospects[kind]}


def once_picked(quality: float, *, is_match: bool = False) -> float:
    """A mask's expected quality given that a person found it the best and good enough.

    With `is_match`, the quality already assumed that the mask matches an object, so less is gained.
    """
    if is_match:
        return float(np.interp(quality, (0.5, 0.7, 0.8, 0.9, 1), (0.76, 0.79, 0.83, 0.91, 1)))
    return max(quality, 0.76 + 0.21 * quality**2)


def once_clicked(clicks: int, *, is_match: bool = False) -> float:
    """People stop when the mask is good, so one that took every paid click may not be.

    With `is_match` it is taken to match an object, so those that fail to must count as 0.
    """
    if clicks < PAID_CLICKS:
        return 0.86
    return 0.6 if is_match else 0.72


def once_refused(quality: float, *, is_match: bool = False) -> float:
    return min(quality, POOR_MATCH if is_match else 0.13 + 0.4 * quality)
