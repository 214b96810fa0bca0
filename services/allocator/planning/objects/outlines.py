"""Corrects the predicted quality of a finder's masks with checks on random ones.

A finder measures itself against clicked masks, which are not the truth, and its bias changes with
each refit. Its true quality changes far less. So checks set the level of the predictions: each says
on which side of `ACCEPTABLE` a mask lies, and the share on each side gives the mean.
"""

import numpy as np
from scipy.special import betainc

from ....common.arrays import Floats
from ....common.choices import ACCEPTABLE, MATCH
from ...model.correction import KNOTS, Correction
from ...model.summaries import AUTO, Table
from ...quality_control.trust import Trust

LIKELY = 0.7  # to match, so that a check says how well
# A match's Jaccard index has a beta distribution from MATCH to 1, with a long tail of poor ones.
_CONCENTRATION = 4.5
_PARTLY_RIGHT = 0.7  # of the likely masks that match nothing. A check calls those poor too
_SHIFTS = np.linspace(-0.25, 0.25, 101)
_SHIFT_SPREAD = 0.07
_TELLING = 0.6  # the part of a difference between two predictions that is real
_SLIP = 0.015
_ONCE_APPROVED = 0.4  # the part of the bias that is left in a mask which passed
_ASSISTED = KNOTS - 0.6 * (1 - KNOTS) ** 2  # a poor mask from a box may match nothing, and count 0


def chance_of_poor(quality: Floats) -> Floats:
    """That a person would turn down a match of this expected quality."""
    mean = _CONCENTRATION * np.clip((quality - MATCH) / (1 - MATCH), 0.02, 0.98)
    return np.asarray(betainc(mean, _CONCENTRATION - mean, (ACCEPTABLE - MATCH) / (1 - MATCH)))


def outline_correction(table: Table, trust: Trust, false: float) -> Correction:
    """There are `false` false masks for each that the finder expects."""
    verdicts = [
        (trust.weight_of(worker), expected, was_refused)
        for history in table.histories.values()
        for worker, topic, expected, _, _, was_refused in history.observations
        if topic == "auto"
    ]
    rows = table.rows[(table.rows["evidence"] == AUTO) & (table.rows["chance"] > 0)]
    if not (verdicts and len(rows)):
        return Correction.of({"auto": KNOTS, "approved": KNOTS, "assisted": _ASSISTED})
    weight, expected, was_refused = np.transpose(verdicts)
    predicted = np.average(rows["quality"], weights=rows["chance"])
    qualities = predicted + _SHIFTS[:, None] + _TELLING * (expected - expected.mean())
    doubts = 1 - rows["chance"][rows["chance"] >= LIKELY]
    strays = _PARTLY_RIGHT * min(false * doubts.sum() / max(len(doubts), 1), 1 - LIKELY)
    poor = _SLIP + (1 - 2 * _SLIP) * (strays + (1 - strays) * chance_of_poor(qualities))
    # Someone who is as likely careful as not says nothing, and a newcomer nearly all.
    evidence = np.log(np.where(was_refused, poor, 1 - poor)) @ np.sqrt(weight)
    log_odds = evidence - (_SHIFTS / _SHIFT_SPREAD) ** 2 / 2
    shift = np.average(_SHIFTS, weights=np.exp(log_odds - log_odds.max()))
    own_shift = predicted + shift - expected.mean()  # that of the masks which were checked
    approved = KNOTS + _ONCE_APPROVED * own_shift
    return Correction.of({"auto": KNOTS + shift, "approved": approved, "assisted": _ASSISTED})
