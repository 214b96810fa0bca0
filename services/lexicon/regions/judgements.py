"""What is known of whole masks: that an offer was taken or refused, or that an object is done."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Floats, Singles
from ...common.compiled import kernel
from ...common.imaging.picture import fit_within
from ...common.masks.distances import FIELD_SIDE, DistanceFields
from ...common.masks.patch import MaskPatch
from ..model.channels import Channels, explain
from ..model.log import Answer
from ..model.questions import MaskArea
from .likelihood import ELLIPSE_CORE

GOOD_ENOUGH = 0.72  # the F1 score at which half of people take an offer
SAME_OBJECT = 0.45
_SPREAD = 0.06  # of an F1 score
_SUREST = 0.95  # no hypothesis is exactly the object, so even its own mask may be refused
_TAKEN_AGAIN = 1e-3
_GRID_SIDE = 24


@dataclass(frozen=True, eq=False)
class Judgement:
    points: Singles  # (n, 2), spread evenly over the mask
    area: float
    heard: Floats  # (channels, 2): the likelihood if the object is, and is not, like the mask
    level: float = GOOD_ENOUGH  # the F1 score that counts as like
    surest: float = _SUREST

    @classmethod
    def of(cls, mask: MaskPatch, heard: Floats, *likeness: float) -> Self:
        left, top, width, height = mask.window
        scale = _GRID_SIDE / min(width, height)
        grid = fit_within((round(height * scale), round(width * scale)), 2 * _GRID_SIDE)
        rows, columns = np.nonzero(mask.render(grid, mask.window))
        across, down = width / grid[1], height / grid[0]
        points = np.column_stack([left + (columns + 0.5) * across, top + (rows + 0.5) * down])
        return cls(points.astype(np.float32), len(points) * across * down, heard, *likeness)

    def chances(self, covered: Singles, areas: Singles) -> Singles:
        """The chance that each hypothesis is like the mask, given the share that it covers."""
        shared = np.minimum(covered * self.area, areas)
        f1 = 2 * shared / (self.area + areas + 1e-6)
        return np.asarray(self.surest / (1 + np.exp((self.level - f1) / _SPREAD)), np.float32)

    def for_masks(self, masks: DistanceFields) -> Singles:
        return self.chances(_masks_cover(masks.frames, masks.fields, self.points), masks.areas)

    def for_ellipses(self, ellipses: Singles) -> Singles:
        return self.chances(_ellipses_cover(ellipses, self.points), ellipse_areas(ellipses))


def judgements_of(
    answers: Sequence[Answer], taken: Sequence[MaskPatch], channels: Channels
) -> list[Judgement]:
    """Answers to one offer all say the same thing of the object, so they make one judgement."""
    offers: dict[str, tuple[MaskPatch, list[float]]] = {}
    for answer in answers:
        if isinstance(offered := answer.question.geometry, MaskArea):
            _, signals = offers.setdefault(offered.model_dump_json(), (offered.mask, []))
            signals.append(answer.signal)
    another = np.tile([_TAKEN_AGAIN, 1.0], (len(channels.prior), 1))
    return [
        *(Judgement.of(mask, channels.likelihoods(said).prod(0)) for mask, said in offers.values()),
        *(Judgement.of(mask, another, SAME_OBJECT, 1.0) for mask in taken),
    ]


def explained(judgements: Sequence[Judgement], chances: Sequence[Singles]) -> Floats | float:
    """(channels, hypotheses): the likelihood of all the judgements."""
    if not judgements:
        return 1.0
    heard = np.array([judgement.heard for judgement in judgements])
    return explain(np.array(chances), heard, np.ones(heard.shape[1]))


def ellipse_areas(ellipses: Singles) -> Singles:
    _, _, across, down, lean = ellipses
    return np.asarray(np.pi * ELLIPSE_CORE**2 * across * down * np.sqrt(1 - lean**2))


@kernel
def _masks_cover(frames: Singles, fields: NDArray[np.int8], points: Singles) -> Singles:
    shares = np.zeros(len(frames), np.float32)
    for i in range(len(frames)):
        left, top, width, height = frames[i]
        for k in range(len(points)):
            u, v = (points[k, 0] - left) / width, (points[k, 1] - top) / height
            if 0 <= u < 1 and 0 <= v < 1:
                shares[i] += fields[i, int(v * FIELD_SIDE), int(u * FIELD_SIDE)] <= 0
    return shares / np.float32(max(len(points), 1))


@kernel
def _ellipses_cover(ellipses: Singles, points: Singles) -> Singles:
    shares = np.zeros(ellipses.shape[1], np.float32)
    for i in range(len(shares)):
        x, y, across, down, lean = ellipses[:, i]
        limit = ELLIPSE_CORE**2 * (1 - lean * lean)
        for k in range(len(points)):
            u, v = (points[k, 0] - x) / across, (points[k, 1] - y) / down
            shares[i] += u * u - 2 * lean * u * v + v * v <= limit
    return shares / np.float32(max(len(points), 1))
