"""The detector's boxes of the wanted categories: clipped, without duplicates, strongest first."""

from dataclasses import dataclass, fields

import numpy as np
from scipy.special import logit

from ...common.arrays import Flags, Floats, Indices, Singles
from ...common.masks.geometry import Shape
from ...common.masks.overlap import box_overlaps

# A strength is a score's log odds, from the score at which that detector's boxes are usually kept.
STRONG, FAINT = -0.9, -5.6  # DETR's scores of 0.7 and 0.02
MOST_STRONG, MOST_FAINT = 300, 48
SAME_BOX, SAME_BOX_OTHER_NAME = 0.7, 0.9  # Jaccard indices above which the weaker box is dropped
NEAR = 0.6  # above which two boxes are opinions on one object
LEAST_SIDE = 2  # pixels
FOCAL_STRETCH = 2.5  # the log odds of detectors that keep low scores span far less than DETR's


@dataclass(frozen=True)
class Boxes:
    boxes: Floats  # (n, 4), in pixels
    categories: Indices
    strengths: Floats
    support: Floats  # the summed scores, for the same category, of the other boxes on its object
    dissent: Floats  # the best score there for any other label

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: Flags | Indices | slice) -> "Boxes":
        return Boxes(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def strong_count(self) -> int:
        return int(np.count_nonzero(self.strengths >= STRONG))


def strength_of(scores: Singles, usual_score: float) -> Floats:
    stretch = 1 if usual_score > 0.5 else FOCAL_STRETCH
    odds = logit(np.clip(scores.astype(float), 1e-5, 1 - 1e-5))
    return np.asarray(stretch * (odds - logit(usual_score)))


def choose_boxes(
    shares: Singles, scores: Singles, columns: list[int], usual_score: float, shape: Shape
) -> Boxes:
    """From `Network.detect`. `columns` are those of the wanted categories' scores."""
    corners = np.clip(shares.astype(float).reshape(-1, 2, 2).cumsum(axis=1), 0, 1) * shape[::-1]
    boxes = np.hstack([corners[:, 0], corners[:, 1] - corners[:, 0]]).round(1)
    categories = scores[:, columns].argmax(axis=1)
    labels = np.array(columns)[categories]
    strengths = strength_of(scores[np.arange(len(scores)), labels], usual_score)
    waiting = np.flatnonzero((strengths >= FAINT) & (boxes[:, 2:].min(axis=1) >= LEAST_SIDE))
    waiting = waiting[np.argsort(-strengths[waiting], kind="stable")]
    kept, support, dissent = list[int](), list[float](), list[float]()
    while len(waiting) and len(kept) < MOST_STRONG + MOST_FAINT:
        first, waiting = waiting[0], waiting[1:]
        overlaps = box_overlaps(boxes[first], boxes)
        same = np.where(labels[waiting] == labels[first], SAME_BOX, SAME_BOX_OTHER_NAME)
        waiting = waiting[overlaps[waiting] <= same]
        near = scores[overlaps > NEAR]
        kept.append(first)
        support.append(near[:, labels[first]].sum() - scores[first, labels[first]])
        dissent.append(np.delete(near, labels[first], axis=1).max(initial=0))
    chosen = Boxes(
        boxes[kept], categories[kept], strengths[kept], np.array(support), np.array(dissent)
    )
    strong = chosen.strong_count
    return chosen[: MOST_STRONG if strong > MOST_STRONG else strong + MOST_FAINT]
