"""Carries out orders with SAM, and gathers the evidence that the learned predictor needs."""

import numpy as np

from ..common.imaging.crops import filled_box
from ..common.imaging.picture import Picture
from ..common.masks.geometry import Box
from ..common.masks.patch import MaskPatch
from ..common.messages.segmentation import CandidateSet, Order
from .networks.dino import GRID, gist_of
from .prominent import prominence
from .prominent.search import prominent_regions, search
from .prompted import hinted
from .prompted.cleaning import distinct, tidy
from .prompted.evidence import gather
from .prompted.holes import open_holes
from .prompted.views import Look

LEAST_SIDE = 8  # pixels; a narrower picture has no room for an object and its surroundings
RIVALS = 5  # other objects that a mask is compared with, if it should show the primary one


def carry_out_neural(picture: Picture, order: Order, origin: str = "given") -> CandidateSet:
    """The order's own mask, if it has one, comes first and is labelled `origin`."""
    box = order.mask.window if order.mask else order.box
    look = Look.zoomed(picture, box) if box and order.kind == "sharpen" else Look.at(picture, box)
    pool = [look.adopt(order.mask, origin)] if order.mask else []
    if _is_featureless(look) or (pool and not pool[0].mask.any()):
        return _without_evidence(picture, order, box, origin)
    if order.kind == "sharpen":
        sharp = hinted.sharpen(look, pool[0])
        return CandidateSet(order=order, masks=[look.patch(sharp)], origins=[sharp.origin])

    if pool:
        pool += hinted.from_mask(look, pool[0])
    elif order.box:
        pool = hinted.from_box(look, order.box)
    elif order.point:
        pool = hinted.from_point(look, order.point)

    gist, scene = None, {}
    if order.seeks_primary:
        gist = gist_of(picture.working)
        cues = prominence.cues(gist)
        scene = {"patches": np.hstack([cues, gist.patches], dtype=np.float16)}
        guess = cues[:, 0].reshape(GRID, GRID).copy()
        if not pool:
            pool = search(look, guess)
        elif look.is_whole:
            rivals = sorted(prominent_regions(look, guess), key=lambda rival: -rival.score)
            pool += map(tidy, distinct(rivals, 0.9, RIVALS))
    if not pool:
        return _without_evidence(picture, order, box, origin)
    pool = open_holes(look.pixels, pool, spared=int(order.mask is not None))
    return CandidateSet(
        order=order,
        masks=[look.patch(candidate) for candidate in pool],
        origins=[candidate.origin for candidate in pool],
        evidence=gather(look, pool, None if order.mask else gist) | scene,
    )


def refine_unrated(picture: Picture, order: Order) -> MaskPatch:
    """SAM's first answer to a box or mask, for when the learned predictor is not to choose."""
    found = carry_out_neural(picture, order.model_copy(update={"primary": False}))
    return found.masks[1 if order.mask and len(found.masks) > 1 else 0]


def _is_featureless(look: Look) -> bool:
    rows = look.pixels.reshape(len(look.pixels), -1)
    is_blank = (rows == rows[0]).all() and (look.pixels[0] == look.pixels[0, 0]).all()
    return min(look.image_shape) < LEAST_SIDE or bool(is_blank)


def _without_evidence(picture: Picture, order: Order, box: Box | None, origin: str) -> CandidateSet:
    """Hand back what was given, or an empty mask. The predictor vouches for neither."""
    nothing = MaskPatch.of(np.zeros((1, 1), bool), picture.shape)
    mask = order.mask or (filled_box(box, picture.shape) if box else nothing)
    return CandidateSet(order=order, masks=[mask], origins=[origin if box else "empty"])
