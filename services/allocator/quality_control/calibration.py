"""Corrects the predictor with what a batch's own answers have shown."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...common.arrays import Floats
from ..model.correction import KNOTS, Correction, hats
from ..model.items import Evidence, Topic
from ..model.options import CAREFUL_DRAWING, BatchOptions
from ..model.summaries import BOX, DRAW, OUTLINE, PICK, Table
from .trust import Trust

CONFIDENT = 0.75

# How many answers the predictor's word at each knot is worth, and how often it is so.
_PRIOR_ANSWERS = {16.0: 0.9, 0.5: 0.1}
_ANSWER_ERROR = 0.2
_PRIOR_PAIRS = 1.0
_OTHER_OBJECT = 0.4  # agreement below this means that the person chose something else


@dataclass(frozen=True)
class Calibration:
    shifts: dict[Topic, Floats]  # what to add to a prediction, at each knot
    drawing: float  # the expected quality of a drawing
    confident_seen: int = 0  # confident automatic masks that people have looked at
    confident_disputed: int = 0

    @classmethod
    def of(cls, table: Table, trust: Trust, options: BatchOptions) -> Self:
        by_topic, pairs = defaultdict(list), []
        for history in table.histories.values():
            for worker, topic, *numbers in history.observations:
                if topic != "drawings":
                    by_topic[topic].append((trust.weight_of(worker), *numbers))
                elif trust.barred.isdisjoint(history.workers):
                    pairs.append(numbers[1])
        drawing = options.workforce_quality or _drawing_quality(pairs)

        shifts: dict[Topic, Floats] = {}
        seen = disputed = 0
        for topic in sorted(by_topic, key=lambda topic: topic != "refused"):
            weight, expected, observed, by_drawing, by_refusal = np.array(by_topic[topic]).T
            if "refused" in shifts:  # later answers have shown how poor refused masks really are
                observed = observed + by_refusal * np.interp(observed, KNOTS, shifts["refused"])
            observed = observed / np.where(by_drawing, _sharpness(drawing), 1)
            shifts[topic] = _fit_shift(expected, observed - expected, weight)
            if topic == "auto":
                counted = (expected >= CONFIDENT) & (weight > 0)
                seen, disputed = counted.sum(), (observed[counted] < _OTHER_OBJECT).sum()
        return cls(shifts, drawing, int(seen), int(disputed))

    @property
    def sharpness(self) -> float:
        return _sharpness(self.drawing)

    @property
    def correction(self) -> Correction:
        levels: dict[Evidence, Floats] = {
            evidence: self._shift(evidence, KNOTS) for evidence in ("auto", "assisted", "refused")
        }
        return Correction.of(levels | {"drawn": np.full(len(KNOTS), self.drawing)})

    def prospects(self, predicted: Floats) -> Floats:
        """What the predictor will say after each task, and then what that will really be."""
        corrected = predicted.copy()
        topics: dict[int, Topic] = {PICK: "pick", BOX: "box", OUTLINE: "outline"}
        for kind, topic in topics.items():
            corrected[:, kind] = self._shift("assisted", self._shift(topic, predicted[:, kind]))
        corrected[:, DRAW] = np.where(np.isnan(predicted[:, DRAW]), np.nan, self.drawing)
        return corrected

    def _shift(self, topic: Topic, predicted: Floats) -> Floats:
        if topic not in self.shifts:
            return predicted
        return np.clip(predicted + np.interp(predicted, KNOTS, self.shifts[topic]), 0, 1)


def _sharpness(drawing: float) -> float:
    """Part of a mask's disagreement with a sloppy drawing is the drawing's fault."""
    return min(drawing / CAREFUL_DRAWING, 1)


def _fit_shift(expected: Floats, error: Floats, weight: Floats) -> Floats:
    """A piecewise-linear ridge fit, which stays near zero where there are few answers.

    It is averaged over a predictor that is about right and one that is far out, by how well each
    explains the answers. So a few that all contradict it are enough to give it up.
    """
    shares = hats(expected)
    spread, pull = (shares * weight) @ shares.T, shares @ (weight * error)
    together = np.linalg.inv(np.exp(-np.abs(KNOTS[:, None] - KNOTS) / 0.5))  # neighbours move so
    shifts, log_odds = [], []
    for answers, chance in _PRIOR_ANSWERS.items():
        prior = answers * together
        shifts.append(np.linalg.solve(spread + prior, pull))
        cost = np.linalg.slogdet(spread + prior)[1] - np.linalg.slogdet(prior)[1]
        log_odds.append(np.log(chance) + (pull @ shifts[-1] / _ANSWER_ERROR**2 - cost) / 2)
    return np.asarray(
        np.average(shifts, axis=0, weights=np.exp(np.array(log_odds) - max(log_odds)))
    )


def _drawing_quality(agreements: list[float]) -> float:
    """Two independent outlines lie about root two times as far apart as each from the truth."""
    if not agreements:
        return CAREFUL_DRAWING
    apart = 1 / max(float(np.mean(agreements)), 0.1) - 1
    measured = 1 / (1 + apart / np.sqrt(2))
    return float(np.average([measured, CAREFUL_DRAWING], weights=[len(agreements), _PRIOR_PAIRS]))
