"""N-Questions, the rival of the ellipse lexicons, which asks about one pixel at a time.

This is a re-implementation from a description of Rupprecht et al.'s method. Its settings are ours.
A hypothesis is a colour channel, a blur and some seeds, and each pixel takes the label of its
geodesically nearest seed. Answered pixels are seeds of every hypothesis, so errors are not
modelled. Metropolis-Hastings favours hypotheses that separate the image's colours, and the next
question is the pixel on which they divide most evenly.
"""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from ...common.compiled import kernel
from ...common.imaging.picture import Pixels, shrink
from ...common.masks.geometry import Mask
from ...common.masks.patch import MaskPatch

Plane = NDArray[np.float32]
Seeds = NDArray[np.intp]  # (n, 3): row, column, and 1 for the object or 0 for the background

SIDE = 80
BLURS = (0.5, 1.0, 2.0)
FREE_SEEDS = 4
OBJECT_SHARE = 0.3  # of the free seeds, beforehand
DOUBT_BLUR = 3.0
STEPS = 100  # of the chain, after each answer
SHARPNESS = 10.0  # log odds for explaining all of the colours' variance
FLAT_COST = 0.03  # of one step over even colour, in standard deviations of the channel


class NQuestions:
    """Ask whether the object holds the pixel `question`; `mask` is the estimate so far."""

    def __init__(self, pixels: Pixels, seed: int = 0) -> None:
        self._image_shape = pixels.shape[0], pixels.shape[1]
        self._rng = np.random.default_rng(seed)
        lab = cv2.cvtColor(shrink(pixels, SIDE), cv2.COLOR_RGB2LAB).astype(np.float32)
        self._shape = lab.shape[0], lab.shape[1]
        colours = lab.reshape(-1, 3) - lab.mean(axis=(0, 1))
        self._colours = colours / max(float(np.linalg.norm(colours)), 1e-6)
        self._planes = [
            cv2.GaussianBlur(channel / max(channel.std(), 1), (0, 0), blur)
            for channel in cv2.split(lab)
            for blur in BLURS
        ]
        self._plane = 0
        self._seeds: Seeds = np.array([self._random_seed() for _ in range(FREE_SEEDS)])
        self._sample()

    @property
    def question(self) -> tuple[int, int]:
        """A row and a column of the full image."""
        row, column = (np.add(self._asked, 0.5) * self._image_shape / self._shape).astype(int)
        return int(row), int(column)

    @property
    def mask(self) -> Mask:
        coverage = (255 * self._probability).round().astype(np.uint8)
        return MaskPatch.of(coverage, self._image_shape).render()

    def answer(self, inside: bool) -> None:
        self._seeds = np.vstack([self._seeds, (*self._asked, int(inside))])
        self._sample()

    def _sample(self) -> None:
        labels, score = self._judge(self._plane, self._seeds)
        votes = np.zeros(self._shape)
        for _ in range(STEPS):
            plane, seeds = self._plane, self._seeds.copy()
            if (part := self._rng.integers(FREE_SEEDS + 1)) < FREE_SEEDS:
                seeds[part] = self._random_seed()
            else:
                plane = int(self._rng.integers(len(self._planes)))
            new_labels, new_score = self._judge(plane, seeds)
            if self._rng.random() < math.exp(SHARPNESS * (new_score - score)):
                self._plane, self._seeds, labels, score = plane, seeds, new_labels, new_score
            votes += labels
        self._probability = votes / STEPS
        # Smoothing prefers the middle of a doubtful area to a stray pixel.
        doubt = cv2.GaussianBlur(0.5 - np.abs(self._probability - 0.5), (0, 0), DOUBT_BLUR)
        doubt[tuple(self._seeds[FREE_SEEDS:, :2].T)] = -1
        self._asked = np.unravel_index(doubt.argmax(), self._shape)

    def _random_seed(self) -> NDArray[np.intp]:
        row, column, label = self._rng.random(3)
        return np.array(
            [row * self._shape[0], column * self._shape[1], label < OBJECT_SHARE], np.intp
        )

    def _judge(self, plane: int, seeds: Seeds) -> tuple[Mask, float]:
        """A hypothesis's mask, and the share of the colours' variance that it explains."""
        labels = _nearest_seed(self._planes[plane], seeds)
        inside = int(np.count_nonzero(labels))
        total = labels.ravel().astype(np.float32) @ self._colours
        return labels, float(total @ total) * labels.size / max(inside * (labels.size - inside), 1)


@kernel
def _nearest_seed(plane: Plane, seeds: Seeds) -> Mask:
    """Spread the seeds' labels along the cheapest paths, by raster scans in both directions."""
    rows, columns = plane.shape
    distance = np.full((rows, columns), np.inf, np.float32)
    labels = np.zeros((rows, columns), np.bool_)
    for i in range(len(seeds)):
        distance[seeds[i, 0], seeds[i, 1]] = 0
        labels[seeds[i, 0], seeds[i, 1]] = seeds[i, 2]
    for step in (1, -1, 1, -1):
        for y in range(rows) if step > 0 else range(rows - 1, -1, -1):
            for x in range(columns) if step > 0 else range(columns - 1, -1, -1):
                for v, u in ((y - step, x), (y, x - step)):
                    if 0 <= v < rows and 0 <= u < columns:
                        through = distance[v, u] + abs(plane[y, x] - plane[v, u]) + FLAT_COST
                        if through < distance[y, x]:
                            distance[y, x], labels[y, x] = through, labels[v, u]
    return labels
