"""Ways to vary, clean and thin a pool of candidates."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from ...common.arrays import Singles
from ...common.masks.geometry import Mask, bounding_box
from ...common.masks.overlap import overlaps, shared_areas
from .views import SURE, GridCandidate

SPECK, PINHOLE = 0.01, 0.003  # as shares of a mask's area


def box_of(mask: Mask) -> Singles:
    """The tight box of a mask on a view's grid, as a prompt."""
    return np.divide(bounding_box(mask), len(mask), dtype=np.float32)


def distinct(pool: Sequence[GridCandidate], same: float, most: int) -> list[GridCandidate]:
    """Keep the first of any masks that overlap by more than `same`, with a vote for each."""
    pool = [candidate for candidate in pool if candidate.mask.any()]
    if not pool:
        return []
    alike = overlaps(shared_areas(np.array([candidate.mask for candidate in pool]))) > same
    unclaimed = np.ones(len(pool), bool)
    kept: list[GridCandidate] = []
    while unclaimed.any() and len(kept) < most:
        first = unclaimed.argmax()
        kept.append(replace(pool[first], votes=int((alike[first] & unclaimed).sum())))
        unclaimed &= ~alike[first]
    return kept


def tidy(candidate: GridCandidate) -> GridCandidate:
    """Drop specks and fill pinholes. Real holes and separate parts stay."""
    contours, nesting = cv2.findContours(
        candidate.mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE
    )
    if len(contours) < 2 or candidate.patch:
        return candidate
    areas = np.array([cv2.contourArea(contour) for contour in contours])
    is_hole = nesting[0, :, 3] >= 0
    logits = candidate.logits.copy()
    is_small = areas < np.where(is_hole, PINHOLE, SPECK) * areas.max()
    for chosen, logit in ((is_small & is_hole, 2), (is_small & ~is_hole, -2)):
        flaws = [contours[index] for index in np.flatnonzero(chosen)]
        cv2.drawContours(logits, flaws, -1, logit, cv2.FILLED)
    return replace(candidate, logits=logits)


def main_part(candidate: GridCandidate, importance: Singles) -> GridCandidate:
    """The connected part that holds most of `importance`."""
    _, labels = cv2.connectedComponents(candidate.mask.view(np.uint8))
    weights = np.bincount(labels[candidate.mask], importance[candidate.mask] + 1e-6, minlength=1)
    others = candidate.mask & (labels != weights.argmax())
    return candidate.variant(np.where(others, np.float32(-SURE), candidate.logits), "sam-part")


def average(pool: Sequence[GridCandidate]) -> GridCandidate:
    """Average logits, weighted by SAM's own scores."""
    weights = np.array([candidate.score**2 + 1e-6 for candidate in pool], np.float32)
    logits = np.tensordot(weights / weights.sum(), [candidate.logits for candidate in pool], 1)
    return pool[int(weights.argmax())].variant(logits, "sam-average")
