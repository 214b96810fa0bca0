"""The posterior over ellipse particles and proposed masks together, as one weighted sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..common.compiled import kernel
from ..common.masks import MaskPatch
from ..common.proposals import DIRECTIONS, Outlines, Proposals
from .channels import Floats
from .likelihood import Singles, ellipses_touch, masks_touch
from .particles import Evidence, Particles

SAMPLED_ELLIPSES = 384
SAMPLED_MASKS = 96
MASK_WEIGHT = 1.0


class Pool:
    """Every mask proposed so far. Near-copies share one object's worth of prior weight."""

    def __init__(self, proposals: Sequence[Proposals]) -> None:
        self.masks = [mask for batch in proposals for mask in batch.masks]
        self.outlines = Outlines.join([batch.outlines for batch in proposals])
        chances = np.array([chance for batch in proposals for chance in batch.chances]) + 1e-4
        reaches = np.einsum("mkd,kd->mk", self.outlines.extremes, DIRECTIONS)
        self.prior = MASK_WEIGHT * chances**2 / _crowding(reaches, chances)


@dataclass(frozen=True, eq=False)
class Hypotheses:
    """The likeliest masks, then a sample of the ellipses. `weights` covers both and sums to 1."""

    masks: list[MaskPatch]
    outlines: Outlines
    ellipses: Singles
    weights: Floats
    channel_posterior: Floats
    pixel: np.float32

    @classmethod
    def weigh(cls, particles: Particles, pool: Pool, evidence: Evidence) -> "Hypotheses":
        pixel = particles.prior.pixel
        ellipses = particles.ellipses[:, :: particles.states.shape[1] // SAMPLED_ELLIPSES].copy()
        by_ellipse = evidence.explained_by(ellipses_touch(ellipses, evidence.probes, pixel))
        mass = particles.prior.objects * np.exp(particles.log_evidence)
        by_ellipse *= mass / ellipses.shape[1] / by_ellipse.sum(axis=0)
        by_mask = evidence.explained_by(_touch(pool.outlines, evidence.probes, pixel)) * pool.prior

        mask_weights = by_mask.sum(axis=0)
        best = np.argsort(-mask_weights, kind="stable")[:SAMPLED_MASKS]
        best = best[mask_weights[best] > 1e-4 * (mass + mask_weights.sum())]
        weights = np.concatenate([mask_weights[best], by_ellipse.sum(axis=0)])
        return cls(
            masks=[pool.masks[index] for index in best],
            outlines=Outlines(**{name: rows[best] for name, rows in pool.outlines}),
            ellipses=ellipses,
            weights=weights / weights.sum(),
            channel_posterior=by_mask.sum(axis=1) + by_ellipse.sum(axis=1),
            pixel=pixel,
        )

    def touch(self, probes: Singles) -> Singles:
        """(probes, hypotheses): the chance that the user means yes."""
        by_mask = _touch(self.outlines, probes, self.pixel)
        return np.hstack([by_mask, ellipses_touch(self.ellipses, probes, self.pixel)])

    @cached_property
    def reaches(self) -> Singles:
        """(hypotheses, 16): how far each goes in each of DIRECTIONS."""
        x, y, across, down, lean = self.ellipses[:, :, None]
        nx, ny = DIRECTIONS.T
        spread = (across * nx) ** 2 + (down * ny) ** 2 + 2 * lean * across * down * nx * ny
        of_masks = np.einsum("mkd,kd->mk", self.outlines.extremes, DIRECTIONS)
        return np.vstack([of_masks, x * nx + y * ny + np.sqrt(spread)])

    @cached_property
    def corners(self) -> Singles:
        """(hypotheses, 4): the left, top, right and bottom of each."""
        return np.ascontiguousarray(self.reaches[:, [8, 12, 0, 4]] * [-1, -1, 1, 1], np.float32)

    @cached_property
    def areas(self) -> Singles:
        _, _, across, down, lean = self.ellipses
        return np.concatenate([self.outlines.areas, np.pi * across * down * np.sqrt(1 - lean**2)])


@kernel
def box_overlaps(first: Singles, second: Singles) -> Singles:
    """The Jaccard index of each pair of boxes, given as rows of left, top, right and bottom."""
    lefts, tops, rights, bottoms = second.T.copy()
    areas = (rights - lefts) * (bottoms - tops)
    overlaps = np.empty((len(first), len(second)), np.float32)
    for i in range(len(first)):
        left, top, right, bottom = first[i]
        area = (right - left) * (bottom - top)
        for j in range(len(second)):
            across = max(min(right, rights[j]) - max(left, lefts[j]), np.float32(0))
            down = max(min(bottom, bottoms[j]) - max(top, tops[j]), np.float32(0))
            overlaps[i, j] = across * down / (area + areas[j] - across * down)
    return overlaps


def _touch(outlines: Outlines, probes: Singles, pixel: np.float32) -> Singles:
    return masks_touch(outlines.extremes, outlines.frames, outlines.fields, probes, pixel)


@kernel
def _crowding(reaches: Singles, chances: Floats) -> NDArray[np.float64]:
    """For each mask, the summed chances of the masks that are much like it, itself included."""
    crowding = chances.copy()
    for i in range(len(reaches)):
        tolerance = 0.06 * (reaches[i, 0] + reaches[i, 4] + reaches[i, 8] + reaches[i, 12])
        for j in range(i):
            if abs(reaches[i, 0] - reaches[j, 0]) < 4 * tolerance:
                gap = np.abs(reaches[i] - reaches[j]).mean()
                likeness = max(1 - gap / tolerance, 0)
                crowding[i] += likeness * chances[j]
                crowding[j] += likeness * chances[i]
    return crowding
