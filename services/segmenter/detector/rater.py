"""The shipped model of what is real, how good its masks are, and how much is missed."""

from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit

from ...common.arrays import Floats, Indices
from ...common.choices import MATCH
from ...common.masks.overlap import box_overlaps
from ...common.masks.patch import extent
from ...common.messages.segmentation import Candidate
from ...common.values import Value
from .boxes import STRONG
from .outlines import Outline
from .proposals import Proposals

SHIPPED_MODEL = Path(__file__).parent / "models" / "rater.json"
SUREST, BEST = 6.5, 0.95  # the greatest strength that is believed, and the best quality promised
WORTH_KEEPING = 0.26  # half a usual panoptic quality: an object expected to add less lowers it
SAME_OBJECT = 0.8  # the overlap from which two masks of different categories are not both kept


class Linear(Value):
    weights: list[float]
    offset: float = 0

    def __call__(self, rows: Floats) -> Floats:
        return np.asarray(rows.reshape(-1, len(self.weights)) @ self.weights + self.offset)


class Rater(Value):
    quality: Linear  # of a real object's first mask, from `mask_signs`
    loss: Linear  # how much worse an alternative is, from `alternative_signs`
    errors: tuple[float, float]  # the 5th and 95th centiles of true error over predicted error
    odds: Linear  # the log odds of being real, from `object_signs`
    unseen: Linear  # how many objects match no proposal, from `image_signs`

    def qualities(self, proposals: Proposals) -> Floats:
        return np.clip(self.quality(mask_signs(proposals)), MATCH, BEST)

    def log_odds(self, proposals: Proposals) -> Floats:
        strengths = proposals.boxes.strengths
        # No faint box was fitted to. Their odds go on falling with the detector's own.
        faintness = np.minimum(strengths - STRONG, 0)
        return self.odds(object_signs(proposals, self.qualities(proposals))) + faintness / 2

    def ranked(self, outline: Outline, quality: float) -> list[Candidate]:
        losses = np.maximum(self.loss(alternative_signs(outline)), 0)
        qualities = np.clip(quality - np.r_[0, losses], 0, 1).tolist()
        least, most = self.errors
        candidates = (
            Candidate(
                mask=mask,
                origin=origin,
                quality=quality,
                low=max(1 - most * (1 - quality), MATCH if mask is outline.masks[0] else 0),
                high=1 - least * (1 - quality),
            )
            for mask, origin, quality in zip(outline.masks, outline.origins, qualities, strict=True)
        )
        return sorted(candidates, key=lambda candidate: -candidate.quality)


@cache
def load_rater() -> Rater:
    return Rater.model_validate_json(SHIPPED_MODEL.read_bytes())


def worth_keeping(proposals: Proposals, chances: Floats, qualities: Floats) -> Indices:
    """The likeliest first, without any that is a likelier one's object again."""
    categories, kept = proposals.boxes.categories, list[int]()
    for row in np.argsort(-chances, kind="stable"):
        same = np.where(categories[kept] == categories[row], MATCH, SAME_OBJECT)
        is_new = (proposals.overlaps[row, kept] <= same).all()
        if is_new and chances[row] * qualities[row] >= WORTH_KEEPING:
            kept.append(int(row))
    return np.array(kept, np.intp)


def mask_signs(proposals: Proposals) -> Floats:
    signs = [outline.signs for outline in proposals.outlines]
    strengths = np.clip(proposals.boxes.strengths, STRONG, SUREST)
    return np.column_stack([signs, strengths]) if signs else np.zeros(0)


def alternative_signs(outline: Outline) -> Floats:
    scores = np.array(outline.sam_scores)
    return np.column_stack([1 - np.array(outline.agreement[1:]), scores[0] - scores[1:]])


def object_signs(proposals: Proposals, qualities: Floats) -> Floats:
    boxes, areas, overlaps = proposals.boxes, proposals.areas, proposals.overlaps
    if not len(boxes):
        return np.zeros(0)
    is_same = boxes.categories[:, None] == boxes.categories
    is_stronger = np.tri(len(boxes), k=-1, dtype=bool)
    shared = overlaps * (areas[:, None] + areas) / (1 + overlaps)
    extents = [extent(outline.masks[0]) for outline in proposals.outlines]
    strengths = np.clip(boxes.strengths, STRONG, SUREST)
    return np.column_stack(
        [
            strengths,
            np.maximum(strengths - 2, 0),
            np.log1p(boxes.support),
            boxes.dissent,
            qualities,
            box_overlaps(boxes.boxes, extents),
            np.log(areas / proposals.image_area),
            np.log(is_same.sum(axis=1)),
            (overlaps * is_same * is_stronger).max(axis=1),
            (overlaps * ~is_same * is_stronger).max(axis=1),
            (shared * is_same * is_stronger).max(axis=1) / areas,  # it is a part of a stronger one
            np.minimum((shared * is_same * is_stronger).sum(axis=1) / areas, 1),  # or of several
        ]
    )


def image_signs(proposals: Proposals, log_odds: Floats) -> Floats:
    """Where the detector is in doubt, it also overlooks."""
    chances, is_strong = expit(log_odds), proposals.boxes.strengths >= STRONG
    faint = np.r_[proposals.boxes.strengths[~is_strong], proposals.unmasked.strengths]
    sure, doubt = chances[is_strong].sum(), (1 - chances[is_strong]).sum()
    return np.array([1, sure, doubt, np.sqrt(doubt), expit(faint - STRONG).sum()])
