"""The posterior over ellipse particles and proposed masks together, as one weighted sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...common.arrays import Floats, Singles
from ...common.masks.distances import DIRECTIONS
from ...common.masks.patch import MaskPatch
from .candidates import CandidatePool, Variants
from .corners import corners_of
from .judgements import Judgement, ellipse_areas, explained
from .likelihood import ellipses_touch
from .particles import Evidence, Particles

SAMPLED_ELLIPSES = 384
SAMPLED_MASKS = 96
NEGLIGIBLE = 2e-4  # a share of the posterior


@dataclass(frozen=True, eq=False)
class Hypotheses:
    """The likeliest masks, then a sample of the ellipses. `weights` covers both and sums to 1."""

    masks: Variants
    ellipses: Singles
    weights: Floats
    channel_posterior: Floats
    pixel: np.float32

    @classmethod
    def weigh(
        cls,
        particles: Particles,
        pool: CandidatePool,
        evidence: Evidence,
        judgements: Sequence[Judgement] = (),
    ) -> "Hypotheses":
        pixel = particles.prior.pixel
        ellipses = particles.ellipses[:, :: particles.states.shape[1] // SAMPLED_ELLIPSES].copy()
        by_ellipse = evidence.explained_by(ellipses_touch(ellipses, evidence.probes, pixel))
        mass = particles.prior.objects * np.exp(particles.log_evidence)
        by_ellipse *= mass / ellipses.shape[1] / by_ellipse.sum(axis=0)
        if judgements:  # too few to be worth moving the particles for
            by_ellipse *= explained(judgements, [j.for_ellipses(ellipses) for j in judgements])
            mass = by_ellipse.sum()

        def explained_by(masks: Variants) -> Floats:
            joint = evidence.explained_by(masks.touch(evidence.probes, pixel)) * masks.prior
            return joint * explained(judgements, [j.for_masks(masks.distances) for j in judgements])

        rough = explained_by(pool.as_proposed).sum(axis=0)
        rough /= mass + rough.sum()
        best = np.argsort(-rough, kind="stable")[:SAMPLED_MASKS]
        best = best[rough[best] > NEGLIGIBLE]
        masks = pool.vary(best, rough[best], pixel)
        by_mask = explained_by(masks)

        weights = np.concatenate([by_mask.sum(axis=0), by_ellipse.sum(axis=0)])
        channel_posterior = by_mask.sum(axis=1) + by_ellipse.sum(axis=1)
        return cls(masks, ellipses, weights / weights.sum(), channel_posterior, pixel)

    def touch(self, probes: Singles) -> Singles:
        """(probes, hypotheses): the chance that the user means yes."""
        by_mask = self.masks.touch(probes, self.pixel)
        return np.hstack([by_mask, ellipses_touch(self.ellipses, probes, self.pixel)])

    def chance_of_taking(self, offer: MaskPatch) -> float:
        judgement = Judgement.of(offer, np.empty((0, 2)))
        chances = judgement.for_masks(self.masks.distances), judgement.for_ellipses(self.ellipses)
        return float(np.concatenate(chances) @ self.weights)

    @cached_property
    def reaches(self) -> Singles:
        """(hypotheses, 16): how far each goes in each of DIRECTIONS."""
        x, y, across, down, lean = self.ellipses[:, :, None]
        nx, ny = DIRECTIONS.T
        spread = (across * nx) ** 2 + (down * ny) ** 2 + 2 * lean * across * down * nx * ny
        of_masks = self.masks.distances.reaches()
        return np.vstack([of_masks, x * nx + y * ny + np.sqrt(spread)])

    @cached_property
    def corners(self) -> Singles:
        """(hypotheses, 4): the left, top, right and bottom of each."""
        return corners_of(self.reaches)

    @cached_property
    def areas(self) -> Singles:
        return np.concatenate([self.masks.distances.areas, ellipse_areas(self.ellipses)])
