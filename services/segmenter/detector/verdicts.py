"""What an example says of the proposals on its image."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...common.arrays import Flags, Floats, Indices
from ...common.choices import MATCH
from ...common.masks.geometry import Box
from ...common.masks.matching import overlapping
from ...common.masks.overlap import box_overlaps
from ...common.masks.patch import extent
from ...common.masks.rle import Crop
from ...common.messages.objects import Example, MarkedObject
from .proposals import Proposals


class Verdicts(NamedTuple):
    matches: Indices  # for each proposal, its object among the example's, or -1
    is_judged: Flags  # whether the example settles that
    unseen: int  # objects in the complete views that match no proposal
    seen_share: float  # of the image, in the complete views
    faint_only: int  # objects that match no proposal, but fit a box that has no mask yet

    @property
    def is_real(self) -> Flags:
        return self.matches >= 0


def judge(proposals: Proposals, example: Example, categories: list[str]) -> Verdicts:
    """An object is matched once, by the strongest proposal that fits it."""
    crops, own = proposals.crops(), proposals.boxes.categories
    objects, removed = _fits(crops, example.objects), _fits(crops, example.removed)
    theirs = _numbers(example.objects, categories)
    matches, is_free = np.full(len(crops), -1), theirs >= 0
    for row, fits in enumerate(objects):
        if (fitting := fits * (theirs == own[row]) * is_free).any():
            matches[row] = fitting.argmax()
            is_free[matches[row]] = False
    is_removed = removed * (own[:, None] == _numbers(example.removed, categories))
    is_judged = _are_in(proposals.boxes.boxes, example.complete)
    extents = np.array([extent(each.mask) for each in example.objects]).reshape(-1, 4)
    faint = proposals.unmasked
    fits_faint = box_overlaps(extents[:, None], faint.boxes) * (theirs[:, None] == faint.categories)
    return Verdicts(
        matches,
        is_judged | objects.any(axis=1) | is_removed.any(axis=1),
        int((is_free & _are_in(extents, example.complete)).sum()),
        min(sum(view[2] * view[3] for view in example.complete) / proposals.image_area, 1),
        int((is_free & (fits_faint > MATCH).any(axis=1)).sum()),
    )


def _fits(crops: list[Crop], marked: Sequence[MarkedObject]) -> Floats:
    fits = np.zeros((len(crops), len(marked)))
    for row, column, index in overlapping(crops, [Crop(*it.mask.render_part()) for it in marked]):
        fits[row, column] = index * (index > MATCH)
    return fits


def _numbers(marked: Sequence[MarkedObject], categories: list[str]) -> Indices:
    numbers = {name: number for number, name in enumerate(categories)}
    return np.array([numbers.get(each.category, -1) for each in marked], np.intp)


def _are_in(boxes: Floats, views: list[Box]) -> Flags:
    frames = np.array(views).reshape(-1, 4)
    offsets = (boxes[:, :2] + boxes[:, 2:] / 2)[:, None] - frames[:, :2]
    return np.asarray(((offsets >= 0) & (offsets < frames[:, 2:])).all(axis=2).any(axis=1))
