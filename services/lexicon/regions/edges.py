"""The estimate's edge, bent to fit the answers that were given near it.

No hypothesis has exactly the person's edge. So how far that lies outside the estimate's is a
Gaussian process. An answer tells of its value where the area reaches deepest into the object.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from ...common.arrays import Floats, Singles
from ...common.masks.geometry import Box, Mask, Shape
from ...common.masks.patch import MaskPatch
from ..model.channels import likelihoods
from ..model.questions import Area, Disc

SIDE, FINER = 64, 3  # the process has this many cells across, and the mask so many to each
MARGIN = 0.25  # of the estimate's longer side
SPREAD, LEAST_SPREAD = 0.03, 0.55  # the edge's error: a part of the object's size, plus pixels
# How that error divides between the whole edge, stretches of it and short bumps. With each share
# comes its length, as a part of the size.
SCALES = ((0.15, math.inf), (0.425, 0.25), (0.425, 0.083))
# A real edge is rough, so an area touches it sooner than its mean. Without this, masks would swell.
ROUGHNESS = 0.45
SLOPPINESS = 0.3  # of a person's judgement. Both are parts of the edge's error
LEAST_SLIP = 0.01
MOST_ANSWERS = 64
BELIEVED = 0.7  # the chance of a no, above which its whole area is cut away
TRIED_DOTS = 24
SPOT_CELLS, SPOT_REACH = 4, 0.3  # between spots, and how far out they go, as a part of the size


class Edge:
    def __init__(
        self, mask: MaskPatch, answered: Sequence[tuple[Area, float]], rates: tuple[float, float]
    ) -> None:
        """With each area comes its answer's signal, from 0 for no to 1 for yes."""
        self._unbent, self._rates = mask, np.maximum(rates, LEAST_SLIP)
        self._window = _widened(mask.window, mask.image_shape)
        scale = SIDE / max(self._window[2:])
        grid = max(round(self._window[3] * scale), 2), max(round(self._window[2] * scale), 2)
        self._cell = 1 / scale
        self._xs, self._ys = _centres(self._window, grid)

        inside = mask.render((grid[0] * FINER, grid[1] * FINER), self._window)
        self._fine = _depths(inside) * np.float32(self._cell / FINER)
        self._start = self._fine[FINER // 2 :: FINER, FINER // 2 :: FINER]
        self._depths = self._start.copy()
        self._size = math.sqrt(np.count_nonzero(inside) or 1) * self._cell / FINER
        self._spread = SPREAD * self._size + LEAST_SPREAD
        # How far out the object can be touched. A pixel counts when its centre is highlighted.
        self._reach = ROUGHNESS * self._spread - 0.5

        # A row an answer. The covariance is the prior's, less the product of these with themselves.
        self._learned = np.zeros((0, self._depths.size), np.float32)
        self._ruled_out: list[Area] = []
        for area, signal in answered[-MOST_ANSWERS:] if inside.any() else ():
            self._hear(area, signal)

    def mask(self) -> MaskPatch:
        if not (len(self._learned) or self._ruled_out):
            return self._unbent
        depths = self._fine + cv2.resize(self._depths - self._start, self._fine.shape[::-1])
        centres = _centres(self._window, depths.shape)
        for area in self._ruled_out:
            depths[area.holds(*centres)] = -self._cell
        coverage = np.clip(128 + depths * (96 / self._cell), 0, 255).astype(np.uint8)
        bent = MaskPatch.of(coverage, self._unbent.image_shape, self._window)
        return bent if bent.render_part()[0].any() else self._unbent

    def spots(self) -> tuple[Floats, float]:
        """Points in and round the object, and the part of its area that each stands for."""
        every = np.s_[1::SPOT_CELLS]
        rows, columns = np.nonzero(self._depths[every, every] > -SPOT_REACH * self._size - 2)
        points = np.column_stack([self._xs[every][columns], self._ys[every][rows]])
        return points, (SPOT_CELLS * self._cell / self._size) ** 2

    def best_dot(
        self, radius: float, view: Box, rng: np.random.Generator
    ) -> tuple[Disc | None, float]:
        """The dot against the edge that tells most, and the part of the object that it settles."""
        left, top, width, height = view
        is_seen = (abs(self._xs - left - width / 2) < width / 2) & (
            abs(self._ys - top - height / 2) < height / 2
        )
        is_against = abs(self._depths + radius + self._reach) < 0.6 * self._cell
        along = np.flatnonzero(abs(self._depths) < self._cell)
        best, most = None, 0.0
        for row, column in rng.permutation(np.argwhere(is_against & is_seen))[:TRIED_DOTS]:
            x, y = np.floor([self._xs[column], self._ys[row, 0]]).tolist()
            dot = Disc(x=x + 0.5, y=y + 0.5, radius=radius)
            if deepest := self._deepest(dot):
                covariances, spread = self._covariances(deepest[0])
                shifts = covariances[along] * _bell(deepest[1] / spread) / spread
                if (moved := float(shifts @ shifts)) > most:
                    best, most = dot, moved
        # An edge with a spread of s leaves s / √π of doubtful area for each unit of its length.
        return best, most * self._cell / (math.sqrt(math.pi) * self._spread * self._size**2)

    def _hear(self, area: Area, signal: float) -> None:
        """One step of assumed-density filtering, with a probit likelihood that allows for slips."""
        if not (deepest := self._deepest(area)):
            return
        place, depth = deepest
        if depth < -4 * self._spread and signal < 0.5:
            return
        if_yes, if_no = likelihoods(signal, self._rates).tolist()
        covariances, spread = self._covariances(place)
        z = depth / spread
        pull = (if_yes - if_no) * _bell(z) / (if_no + (if_yes - if_no) * _below(z))
        self._depths += (covariances * (pull / spread)).reshape(self._depths.shape)
        settled = covariances * (math.sqrt(max(pull * (pull + z), 0)) / spread)
        self._learned = np.vstack([self._learned, settled], dtype=np.float32)
        # A whole part may be wrong, which the process finds far less likely than it is.
        touches = _below(0.4 * z)
        if signal < 0.5 and if_no * (1 - touches) > BELIEVED / (1 - BELIEVED) * if_yes * touches:
            self._ruled_out.append(area)

    def _deepest(self, area: Area) -> tuple[int, float] | None:
        """The area's cell that lies furthest into the object, and by how much they overlap."""
        depths = np.where(area.holds(self._xs, self._ys), self._depths, -np.inf)
        place = int(depths.argmax())
        # The area goes on past the centre of its last cell.
        depth = float(depths.flat[place]) + self._cell / 3 + self._reach
        return (place, depth) if math.isfinite(depth) else None

    def _covariances(self, place: int) -> tuple[Floats, float]:
        """Of every cell with this one, and the spread of what a person would judge there."""
        row, column = divmod(place, len(self._xs))
        across, down = (self._xs - self._xs[column]) ** 2, (self._ys - self._ys[row]) ** 2
        prior = np.zeros(self._depths.shape)
        for share, length in SCALES:
            width = 2 * (length * self._size + 1) ** 2
            prior += share * self._spread**2 * np.exp(-across / width) * np.exp(-down / width)
        covariances = prior.ravel() - self._learned[:, place] @ self._learned
        return covariances, math.sqrt(max(covariances[place], 0) + (SLOPPINESS * self._spread) ** 2)


def _widened(window: Box, shape: Shape) -> Box:
    x, y, width, height = window
    margin = MARGIN * max(width, height) + 2
    left, top = max(x - margin, 0), max(y - margin, 0)
    right, bottom = min(x + width + margin, shape[1]), min(y + height + margin, shape[0])
    return left, top, right - left, bottom - top


def _centres(window: Box, grid: tuple[int, ...]) -> tuple[Floats, Floats]:
    x, y, width, height = window
    across, down = ((np.arange(count) + 0.5) / count for count in grid[::-1])
    return x + width * across, (y + height * down)[:, None]


def _depths(inside: Mask) -> Singles:
    """Each cell's distance from the edge, which is negative outside."""
    within, without = (
        cv2.distanceTransform(part.view(np.uint8), cv2.DIST_L2, 5).clip(0.5, SIDE * FINER) - 0.5
        for part in (inside, ~inside)
    )
    return np.asarray(within - without, np.float32)


def _bell(z: float) -> float:
    return math.exp(-z * z / 2) / math.sqrt(2 * math.pi)


def _below(z: float) -> float:
    return math.erfc(-z / math.sqrt(2)) / 2
