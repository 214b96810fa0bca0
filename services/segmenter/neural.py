"""Carries out requests with SAM, and gathers the evidence that the learned predictor needs."""

import numpy as np

from ..common.imaging.compressed import compress
from ..common.imaging.crops import filled_box
from ..common.imaging.picture import Picture
from ..common.masks.geometry import Box
from ..common.masks.patch import MaskPatch
from ..common.messages.segmentation import CandidateSet, MaskRequest
from ..common.values import Array
from .networks.dino import GRID, dino_features
from .prominent import prominence
from .prominent.search import prominent_regions, search
from .prompted import hinted
from .prompted.cleaning import distinct, tidy
from .prompted.evidence import gather
from .prompted.holes import open_holes
from .prompted.views import EncodedView

RIVALS = 5  # other objects that a mask is compared with, if it should show the primary one


def find_neural(picture: Picture, request: MaskRequest, origin: str = "given") -> CandidateSet:
    """The request's own mask, if it has one, comes first and is labelled `origin`."""
    box = request.mask.window if request.mask else request.box
    encoded = (
        EncodedView.zoomed(picture, box)
        if box and request.kind == "sharpen"
        else EncodedView.at(picture, box)
    )
    pool = [encoded.adopt(request.mask, origin)] if request.mask else []
    if encoded.is_featureless or (pool and not pool[0].mask.any()):
        return without_evidence(picture, request, box, origin)
    if request.kind == "sharpen":
        sharp = hinted.sharpen(encoded, pool[0])
        return CandidateSet(request=request, masks=[encoded.patch(sharp)], origins=[sharp.origin])

    if pool:
        pool += hinted.from_mask(encoded, pool[0])
    elif request.box:
        pool = hinted.from_box(encoded, request.box)
    elif request.point:
        pool = hinted.from_point(encoded, request.point)

    dino, whole = None, dict[str, Array]()
    if request.seeks_primary:
        dino = dino_features(picture.working)
        cues = prominence.cues(dino)
        whole["patches"] = np.hstack([cues, dino.patches], dtype=np.float16)
        guess = cues[:, 0].reshape(GRID, GRID).copy()
        if not pool:
            pool = search(encoded, guess)
            whole["picture"] = compress(encoded.pixels)
        elif encoded.is_whole:
            rivals = sorted(prominent_regions(encoded, guess), key=lambda rival: -rival.score)
            pool += map(tidy, distinct(rivals, 0.9, RIVALS))
    if not pool:
        return without_evidence(picture, request, box, origin)
    pool = open_holes(encoded.pixels, pool, spared=int(request.mask is not None))
    return CandidateSet(
        request=request,
        masks=[encoded.patch(candidate) for candidate in pool],
        origins=[candidate.origin for candidate in pool],
        evidence=gather(encoded, pool, None if request.mask else dino) | whole,
    )


def refine_unrated(picture: Picture, request: MaskRequest) -> MaskPatch:
    """SAM's first answer to a box or mask, for when the learned predictor is not to choose."""
    found = find_neural(picture, request.model_copy(update={"primary": False}))
    return found.masks[1 if request.mask and len(found.masks) > 1 else 0]


def without_evidence(
    picture: Picture, request: MaskRequest, box: Box | None, origin: str
) -> CandidateSet:
    """Hand back what was given, or an empty mask. The predictor vouches for neither."""
    nothing = MaskPatch.empty(picture.shape)
    mask = request.mask or (filled_box(box, picture.shape) if box else nothing)
    return CandidateSet(request=request, masks=[mask], origins=[origin if box else "empty"])
