"""Carries out requests with the paper's candidates and tools, at a bounded size."""

import numpy as np

from ...common.imaging.crops import crop_round, filled_box
from ...common.imaging.picture import CLASSIC_SIDE, Picture, shrink
from ...common.masks.geometry import Box, bounding_box
from ...common.masks.overlap import jaccard
from ...common.masks.patch import MaskPatch
from ...common.messages.segmentation import CandidateSet, MaskRequest
from ..tools.refine import refine_classic
from .candidates import classic_candidates

HINT_MARGIN = 0.5
FILLS_BOX = 0.7  # how well a candidate's own box must match a hinted one


def find_classic(picture: Picture, request: MaskRequest) -> CandidateSet:
    """The eight candidates, or those of them that agree with the request's box or point."""
    if request.box:
        found = _find_in_box(picture, request.box)
    else:
        pixels = shrink(picture.pixels, CLASSIC_SIDE)
        scale = max(pixels.shape[:2]) / max(picture.shape)
        point = request.point and (request.point[0] * scale, request.point[1] * scale)
        masks = classic_candidates(pixels, point)
        found = {name: MaskPatch.of(mask, picture.shape) for name, mask in masks.items()}
    return CandidateSet(request=request, masks=list(found.values()), origins=list(found))


def _find_in_box(picture: Picture, box: Box) -> dict[str, MaskPatch]:
    found = {
        "grabcut": refine_classic(picture, MaskRequest(kind="refine", tool="grabcut", box=box))
    }
    pixels, view = crop_round(picture, box, HINT_MARGIN, 1, CLASSIC_SIDE)
    hint = filled_box(box, picture.shape).render((pixels.shape[0], pixels.shape[1]), view)
    for name, mask in classic_candidates(pixels).items():
        x, y, width, height = bounding_box(mask)
        own_box = np.zeros_like(mask)
        own_box[y : y + height, x : x + width] = True
        if mask.any() and jaccard(own_box, hint) >= FILLS_BOX:
            found[name] = MaskPatch.of(mask & hint, picture.shape, view)
    return found
