"""The proposed masks as hypotheses.

A candidate is seldom exactly right. So a likely one is split into variants, each stretched to a
slightly different box. Questions then go on to settle its edges, and the settled box becomes the
segmenter's next prompt.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...common.arrays import Floats, Indices, Singles
from ...common.compiled import kernel
from ...common.masks.distances import DistanceFields
from ...common.masks.patch import MaskPatch
from ...common.messages.windows import WindowCandidates
from ..model.beliefs import Known
from .detections import detected_weights
from .hints import fits
from .likelihood import masks_touch

MASK_WEIGHT = 0.5  # a sure mask's prior, against one object that the particles stand for
HINTED_CHANCE = 0.3  # a hint says that there is an object, whatever the network thinks
DETECTED_CHANCE = 0.05  # so does a detector's box
SUGGESTED_SHARES = 0.3, 0.7  # of the whole prior, at least and at most
SUGGESTED_RIVALRY = 8  # how steeply a suggestion's prior grows with its predicted quality
VARIANTS, FEWEST_VARIANTS = 256, 20  # shared out by posterior weight
SOFTNESS, VARIANT_SOFTNESS = 0.04, 0.02  # as parts of the mask's size
EDGE_ERROR = 0.04  # how far a mask's edge tends to be off, as a part of its extent

# How far each variant moves the left, top, right and bottom. The tails are heavy since a mask is
# mostly right, but sometimes lacks a whole part. The first is the mask as it came.
_MOVES = np.random.default_rng(0).standard_t(2.5, (VARIANTS // 2, 4)).clip(-8, 8)
_MOVES = np.vstack([np.zeros(4), np.hstack([_MOVES, -_MOVES]).reshape(-1, 4)], dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Variants:
    """Masks of a pool, each stretched over its own frame. One row a variant."""

    patches: list[MaskPatch]  # the whole pool
    sources: Indices  # into `patches`
    distances: DistanceFields
    prior: Floats
    softness: Floats

    def __len__(self) -> int:
        return len(self.sources)

    def touch(self, probes: Singles, pixel: np.float32) -> Singles:
        rows = self.distances
        return masks_touch(rows.extremes, rows.frames, rows.fields, probes, pixel, self.softness)

    def averaged(self, weights: Floats, most: int) -> Iterator[tuple[MaskPatch, float]]:
        """The weightiest masks, each over the mean frame of its variants.

        With each comes their total weight, less the overlap that their disagreement costs.
        """
        totals = np.bincount(self.sources, weights)
        for source in np.argsort(-totals, kind="stable")[: min(most, np.count_nonzero(totals))]:
            own = self.sources == source
            shares, frames = weights[own] / totals[source], self.distances.frames[own]
            frame = shares @ frames
            edge_errors = np.abs((frames - frame).reshape(-1, 2, 2).cumsum(axis=1)) / frame[2:]
            agreement = max(1 - shares @ edge_errors.sum(axis=(1, 2)) / 2, 0.5)
            patch = self.patches[source].model_copy(update={"window": tuple(frame.tolist())})
            yield patch, float(totals[source] * agreement)


class CandidatePool:
    """Every mask proposed so far. Near-copies share one object's worth of prior weight."""

    def __init__(
        self, candidates: Sequence[WindowCandidates], known: Known, unproposed: float
    ) -> None:
        """`unproposed` is the prior weight of the objects that no mask describes."""
        patches = [mask for batch in candidates for mask in batch.masks]
        distances = DistanceFields.join([batch.distances for batch in candidates])
        chances = np.array([chance for batch in candidates for chance in batch.chances]) + 1e-4
        if known.hint:
            chances = np.maximum(chances, HINTED_CHANCE)
        reaches = distances.reaches()
        own = chances / _crowding(reaches, chances)
        prior = MASK_WEIGHT * chances * own
        if known.hint:
            prior *= fits(known.hint, distances)
        else:
            prior += detected_weights(candidates, reaches, (chances + DETECTED_CHANCE) * own)
        if suggested := known.suggestions:
            patches += suggested.masks
            distances = DistanceFields.join([distances, suggested.distances])
            prior = np.append(prior, (unproposed + prior.sum()) * _odds(suggested))
        count = len(patches)
        self.as_proposed = Variants(
            patches, np.arange(count), distances, prior, np.full(count, SOFTNESS)
        )

    def vary(self, chosen: Indices, shares: Floats, pixel: np.float32) -> Variants:
        """The chosen masks, with more variants of those that hold more of the posterior."""
        counts = (shares * VARIANTS).astype(np.intp)
        counts[counts < FEWEST_VARIANTS] = 1
        sources, siblings = chosen.repeat(counts), counts.repeat(counts)
        moves = _MOVES[np.arange(len(sources)) - (counts.cumsum() - counts).repeat(counts)]

        proposed, rows = self.as_proposed, self.as_proposed.distances
        corner, extent = rows.frames[sources, :2], rows.frames[sources, 2:]
        step = np.minimum(EDGE_ERROR * extent + 2 * pixel, 0.15 * extent)
        scale = np.maximum(1 + (moves[:, 2:] - moves[:, :2]) * step / extent, 0.4)
        moved = corner + moves[:, :2] * step
        distances = DistanceFields(
            extremes=(rows.extremes[sources] - corner[:, None]) * scale[:, None] + moved[:, None],
            frames=np.hstack([moved, extent * scale]),
            fields=rows.fields[sources],
            areas=rows.areas[sources] * scale.prod(axis=1),
        )
        softness = np.where(siblings > 1, VARIANT_SOFTNESS, SOFTNESS)
        prior = proposed.prior[sources] / siblings
        return Variants(proposed.patches, sources, distances, prior, softness)


def _odds(suggestions: WindowCandidates) -> Floats:
    """The odds of each suggested mask against everything that was not suggested."""
    qualities = np.array(suggestions.chances)
    share = np.clip(qualities.max(), *SUGGESTED_SHARES)
    weights = np.exp(SUGGESTED_RIVALRY * qualities)
    return np.asarray(weights / weights.sum() * share / (1 - share))


@kernel
def _crowding(reaches: Singles, chances: Floats) -> Floats:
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
