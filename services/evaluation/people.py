"""Simulated people. They see only the reference mask and the task."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from ..common.errors import InvalidInput
from ..common.masks import Box, Mask, bounding_box, jaccard
from ..common.polygons import fill

Skill = Literal["expert", "crowd", "careless"]
Ring = NDArray[np.float64]  # (vertices, 2): x, y

ACCEPTABLE = 0.7  # a pick needs this Jaccard index, and a damaged mask is under it
PICK_NOISE = 0.05
OUTLINE_VERTICES = 12
SLIP = {"expert": 0.0, "crowd": 0.03, "careless": 0.25}  # as a share of the object's extent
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

    def damage(self, reference: Mask, rng: np.random.Generator) -> Mask:
        scores = self.scores
        return deform(reference, float(rng.choice(scores[scores < ACCEPTABLE])), rng)


@dataclass(frozen=True, eq=False)
class Person:
    skill: Skill
    drawing_scores: NDArray[np.float64]

    def pick(self, scores: Sequence[float], rng: np.random.Generator) -> int | None:
        """Choose among masks with these Jaccard indices, or refuse them all."""
        if self.skill == "careless":
            return int(rng.integers(len(scores)))
        seen = rng.normal(scores, PICK_NOISE if self.skill == "crowd" else 0)
        return int(seen.argmax()) if seen.max() >= ACCEPTABLE else None

    def box(self, reference: Mask, rng: np.random.Generator) -> Box:
        x, y, width, height = bounding_box(reference)
        corners = self._slip(np.array([[x, y], [x + width, y + height]], float), reference, rng)
        near = np.minimum(corners.min(axis=0), np.array(reference.shape[::-1]) - 1)
        size = np.maximum(corners.max(axis=0) - near, 1)
        return float(near[0]), float(near[1]), float(size[0]), float(size[1])

    def outline_ring(self, reference: Mask, rng: np.random.Generator) -> Ring:
        return self._slip(simplify(reference, OUTLINE_VERTICES), reference, rng)

    def outline(self, reference: Mask, rng: np.random.Generator) -> Mask:
        rows, columns = reference.shape
        return fill([self.outline_ring(reference, rng).tolist()], (rows, columns))

    def draw(self, reference: Mask, rng: np.random.Generator) -> Mask:
        return deform(reference, float(rng.choice(self.drawing_scores)), rng)

    def _slip(self, points: Ring, reference: Mask, rng: np.random.Generator) -> Ring:
        extent = np.array(bounding_box(reference)[2:])
        moved = points + rng.normal(size=points.shape) * SLIP[self.skill] * extent
        return np.asarray(np.clip(moved, 0, reference.shape[::-1]))


EXPERT = Person("expert", np.ones(1))


def simplify(mask: Mask, vertices: int) -> Ring:
    """The largest part's outline, less the corners that matter least (Visvalingam-Whyatt)."""
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    contour = max(contours, key=cv2.contourArea)
    ring: Ring = cv2.approxPolyDP(contour, len(contour) / 1000, closed=True)[:, 0] + 0.5
    if len(ring) < 3:
        x, y, w, h = bounding_box(mask)
        return np.array([[x, y], [x + w, y], [x + w, y + h], [x, y + h]], float)
    while len(ring) > vertices:
        back, ahead = np.roll(ring, 1, axis=0) - ring, np.roll(ring, -1, axis=0) - ring
        corner_areas = np.abs(back[:, 0] * ahead[:, 1] - back[:, 1] * ahead[:, 0])
        ring = np.delete(ring, corner_areas.argmin(), axis=0)
    return ring


def deform(reference: Mask, wanted: float, rng: np.random.Generator) -> Mask:
    """Warp a mask by a smooth random field, just far enough to reach a Jaccard index."""
    if wanted >= 1 or not reference.any():
        return reference
    x, y, width, height = bounding_box(reference)
    window = np.s_[
        max(y - height // 2 - 2, 0) : y + 3 * height // 2 + 2,
        max(x - width // 2 - 2, 0) : x + 3 * width // 2 + 2,
    ]
    part = reference[window]
    rows, columns = part.shape
    field = rng.normal(size=(7, 7, 2)) + rng.normal(size=2) / 2
    field = cv2.resize(field.astype(np.float32), (columns, rows), interpolation=cv2.INTER_CUBIC)
    field *= np.array([width, height], np.float32)
    grid = np.dstack(np.meshgrid(np.arange(columns), np.arange(rows))).astype(np.float32)
    source = part.astype(np.uint8) * 255

    closest, least_error = part, 1 - wanted
    gentle, harsh = np.log(1e-3), np.log(4.0)
    for _ in range(12):
        middle = (gentle + harsh) / 2
        moved = grid + field * np.float32(np.exp(middle))
        warped = cv2.remap(source, moved, None, cv2.INTER_LINEAR) >= 128
        error = jaccard(warped, part) - wanted
        if abs(error) < least_error:
            closest, least_error = warped, abs(error)
        if least_error < 0.003:
            break
        gentle, harsh = (middle, harsh) if error > 0 else (gentle, middle)
    deformed = np.zeros_like(reference)
    deformed[window] = closest
    return deformed
