"""The one quality that is stated for a mask, and the batch's mean of it.

Answers show how far the predictor is off in this batch, which moves the quality of every mask.
Rewriting every item would be slow, so the batch keeps a piecewise-linear correction instead. It
also keeps each knot's summed weight, so the mean of all the stated qualities is a dot product,
and is right after every change to an item.
"""

from collections.abc import Mapping
from typing import Self, get_args

import numpy as np

from ...common.arrays import Floats
from ...common.choices import Objects
from ...common.values import Value
from .items import Evidence, Item
from .tally import UNIT, CountCorrection

KNOTS = np.array([0.0, 0.5, 0.75, 1.0])
EVIDENCE: tuple[Evidence, ...] = get_args(Evidence)


def hats(quality: float | Floats) -> Floats:
    """(knots, masks): each knot's share in each quality."""
    return np.stack([np.interp(quality, KNOTS, unit) for unit in np.eye(len(KNOTS))])


def weights_of(item: Item, objects: Objects = "one") -> dict[str, int]:
    """What the item adds to its batch's sums. Among many, it counts as far as it is real."""
    if item.quality is None:
        return {}
    shares = enumerate((hats(item.quality) * (item.chance if objects == "all" else 1)).tolist())
    return {_field(item.evidence, knot): round(share * UNIT) for knot, share in shares if share}


def read_weights(sums: Mapping[str, str]) -> Floats:
    """(evidence, knots), from a batch's sums."""
    fields = [[_field(evidence, knot) for knot in range(len(KNOTS))] for evidence in EVIDENCE]
    return np.array([[int(sums.get(field, 0)) / UNIT for field in row] for row in fields])


def _field(evidence: Evidence, knot: int) -> str:
    return f"weight:{evidence}:{knot}"


class Correction(Value):
    levels: dict[Evidence, list[float]] = {}  # the stated quality at each knot, never falling
    counts: CountCorrection = CountCorrection()

    @classmethod
    def of(cls, levels: Mapping[Evidence, Floats]) -> Self:
        rising = {name: np.maximum.accumulate(each.clip(0, 1)) for name, each in levels.items()}
        return cls(levels={name: each.tolist() for name, each in rising.items()})

    def apply(self, evidence: Evidence, quality: float | Floats) -> Floats:
        return np.asarray(np.interp(quality, KNOTS, self._levels(evidence)))

    def stated(self, item: Item) -> float | None:
        return None if item.quality is None else float(self.apply(item.evidence, item.quality))

    def total(self, weights: Floats) -> float:
        return float((weights * [self._levels(evidence) for evidence in EVIDENCE]).sum())

    def levelled(self, weights: Floats, total: float) -> Self:
        """Shifted as a whole so that the stated qualities sum to `total`, or come nearest."""
        low, high = -1.0, 1.0
        for _ in range(30):
            shift = (low + high) / 2
            moved = self.of({e: self._levels(e) + shift for e in EVIDENCE if e != "particular"})
            low, high = (shift, high) if moved.total(weights) < total else (low, shift)
        return moved.model_copy(update={"counts": self.counts})

    def _levels(self, evidence: Evidence) -> Floats:
        return np.asarray(self.levels.get(evidence, KNOTS))
