"""Corrects the predicted quality of a finder's masks with checks on those that people have kept.

A finder learns from clicked masks, which resemble its own more than the truth does, so it flatters
itself. A check says only on which side of `ACCEPTABLE` a mask lies, and the share on each side
gives the bias.
"""

import numpy as np
from scipy.special import ndtr

from ....common.arrays import Floats
from ....common.choices import ACCEPTABLE
from ...model.correction import KNOTS, Correction
from ...model.summaries import Table
from ...quality_control.trust import Trust

SPREAD = 0.11  # of a match's Jaccard index about its prediction
_SHIFTS = np.linspace(-0.25, 0.15, 81)
_USUAL_SHIFT, _SHIFT_SPREAD = -0.02, 0.05
_SLIP = 0.03
_ONCE_APPROVED = 0.7  # the part of the bias that is left in a mask which passed


def chance_of_poor(quality: Floats) -> Floats:
    """That a person would turn down a match of this expected quality."""
    return np.asarray(ndtr((ACCEPTABLE - quality) / SPREAD))


def outline_correction(table: Table, trust: Trust) -> Correction:
    verdicts = [
        (max(2 * trust.of_worker(worker) - 1, 0), expected, was_refused)
        for history in table.histories.values()
        for worker, topic, expected, _, _, was_refused in history.observations
        if topic == "auto"
    ]
    weight, expected, was_refused = np.reshape(verdicts, (-1, 3)).T
    poor = _SLIP + (1 - 2 * _SLIP) * chance_of_poor(expected + _SHIFTS[:, None])
    # Someone who is as likely careful as not says nothing, and a newcomer nearly all.
    evidence = np.log(np.where(was_refused, poor, 1 - poor)) @ np.sqrt(weight)
    log_odds = evidence - ((_SHIFTS - _USUAL_SHIFT) / _SHIFT_SPREAD) ** 2 / 2
    shift = np.average(_SHIFTS, weights=np.exp(log_odds - log_odds.max()))
    return Correction.of({"auto": KNOTS + shift, "approved": KNOTS + _ONCE_APPROVED * shift})
