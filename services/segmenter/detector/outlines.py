"""SAM's masks for boxes, with what is known of each before any example is seen."""

import numpy as np

from ...common.arrays import Floats
from ...common.imaging.picture import Picture
from ...common.masks.overlap import mask_overlap
from ...common.masks.patch import MaskPatch
from ...common.messages.segmentation import CandidateSet, MaskRequest
from ...common.values import Array, Value
from ..packed.find import find_packed

MOST_MASKS = 4
ALIKE = 0.9  # an alternative overlaps each earlier mask by less than this
OWN_MEASURES = [0, 1, 3, 4, 5]  # SAM's score, stability, votes, and the doubt in its logits


class Outline(Value):
    """The masks of one box. The first is the box filler's."""

    masks: list[MaskPatch]
    origins: list[str]
    agreement: list[float]  # each one's Jaccard index with the first
    sam_scores: list[float]
    signs: Array  # of the first
    appearance: Array


class Outlines(Value):
    each: list[Outline | None]  # None where SAM sees nothing


def outline_boxes(picture: Picture, boxes: Floats) -> Outlines:
    requests = {row: MaskRequest(box=tuple(box), primary=False) for row, box in enumerate(boxes)}
    found = {row: _outline(candidates) for row, candidates in find_packed(picture, requests)}
    return Outlines(each=[found[row] for row in requests])


def _outline(candidates: CandidateSet) -> Outline | None:
    masks, evidence = candidates.masks, candidates.evidence
    if "signs" not in evidence or not masks[0].render_part()[0].any():
        return None
    chosen = [0]
    for place in range(1, len(masks)):
        is_new = (mask_overlap(masks[place], masks[other]) < ALIKE for other in chosen)
        if len(chosen) < MOST_MASKS and all(is_new) and masks[place].render_part()[0].any():
            chosen.append(place)
    return Outline(
        masks=[masks[place] for place in chosen],
        origins=[candidates.origins[place] for place in chosen],
        agreement=[mask_overlap(masks[place], masks[0]) for place in chosen],
        sam_scores=evidence["measures"][chosen, 0].tolist(),
        signs=np.concatenate([evidence["signs"], evidence["measures"][0, OWN_MEASURES]]),
        appearance=evidence["appearance"],
    )
