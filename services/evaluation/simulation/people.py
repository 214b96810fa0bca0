"""Simulated people. They see only the reference mask and the task."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from ...common.choices import ACCEPTABLE
from ...common.errors import InvalidInput
from ...common.masks.distortions import SLIP, deform, rough_box, rough_outline
from ...common.masks.geometry import Box, Mask

Skill = Literal["expert", "crowd", "careless"]
# One passes every mask that is shown, and is careless where none is. One always sees no object.
# One always picks the first mask, and does other tasks as well as anyone.
Habit = Literal["unchanged", "no object", "first mask"]
Unhelpful = Habit | Literal["careless"]

PICK_NOISE = 0.05
_WRONG_REFERENCE = "obj35"


@dataclass(frozen=True)
class CrowdRecord:
    """The Jaccard indices of real crowd drawings, by worker."""

    by_worker: list[NDArray[np.float64]]

    @classmethod
    def read(cls, data: Path) -> Self:
        path = data / "crowdseg" / "humans.csv"
        if not path.is_file():
            raise InvalidInput(f"A simulated crowd needs {path}, with columns id, worker and iou.")
        scores = defaultdict(list)
        with path.open(newline="") as file:
            for row in csv.DictReader(file):
                if row["id"] != _WRONG_REFERENCE:
                    scores[row["worker"]].append(float(row["iou"]))
        return cls([np.array(rows) for rows in scores.values()])

    @property
    def scores(self) -> NDArray[np.float64]:
        return np.concatenate(self.by_worker)

    def crowd_worker(self, rng: np.random.Generator) -> "Person":
        """One real worker's habits, chosen in proportion to how much each drew."""
        counts = np.array([len(rows) for rows in self.by_worker])
        return Person("crowd", self.by_worker[rng.choice(len(counts), p=counts / counts.sum())])

    def careless_worker(self) -> "Person":
        scores = self.scores
        return Person("careless", scores[scores <= np.quantile(scores, 0.1)])

    def unhelpful_worker(self, kind: Unhelpful, otherwise: "Person") -> "Person":
        if kind == "careless":
            return self.careless_worker()
        return replace(otherwise if kind == "first mask" else self.careless_worker(), habit=kind)

    def damage(self, reference: Mask, rng: np.random.Generator) -> Mask:
        scores = self.scores
        return deform(reference, float(rng.choice(scores[scores < ACCEPTABLE])), rng)


@dataclass(frozen=True, eq=False)
class Person:
    skill: Skill
    drawing_scores: NDArray[np.float64]
    habit: Habit | None = None

    def pick(self, scores: Sequence[float], rng: np.random.Generator) -> int | None:
        """Choose among masks with these Jaccard indices, or refuse them all."""
        if self.habit:
            return 0
        if self.skill == "careless":
            return int(rng.integers(len(scores)))
        seen = rng.normal(scores, PICK_NOISE if self.skill == "crowd" else 0)
        return int(seen.argmax()) if seen.max() >= ACCEPTABLE else None

    def box(self, reference: Mask, rng: np.random.Generator) -> Box:
        return rough_box(reference, SLIP[self.skill], rng)

    def outline(self, reference: Mask, rng: np.random.Generator) -> Mask:
        return rough_outline(reference, SLIP[self.skill], rng)

    def draw(self, reference: Mask, rng: np.random.Generator) -> Mask:
        return deform(reference, float(rng.choice(self.drawing_scores)), rng)


EXPERT = Person("expert", np.ones(1))
CROWD = Person("crowd", np.ones(1))  # for boxes and outlines; `CrowdRecord` gives those who draw
