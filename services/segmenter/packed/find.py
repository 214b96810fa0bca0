"""Carries out the requests of one image that say which object they mean."""

from collections.abc import Iterator, Mapping
from functools import cache, partial

from ...common.imaging.picture import Picture
from ...common.masks.geometry import Box, Point, clip_box
from ...common.masks.patch import extent
from ...common.messages.segmentation import CandidateSet, MaskRequest
from ..neural import without_evidence
from ..prompted import hinted
from ..prompted.cleaning import tidy
from ..prompted.evidence import gather
from ..prompted.holes import open_holes
from ..prompted.views import EncodedView
from .appearance import describe_object
from .box_filler import fill_box
from .sheets import BOX_MARGIN, MASK_MARGIN, Target, views_of, whole_view
from .signs import signs_of

MOST = 8  # of SAM's masks for a box
LEAST_POINTED = 24  # pixels


def find_packed(
    picture: Picture, requests: Mapping[int, MaskRequest]
) -> Iterator[tuple[int, CandidateSet]]:
    """Each request's number and candidates, in no set order."""
    whole = cache(partial(whole_view, picture))
    targets = {}
    for item, request in requests.items():
        if request.mask:
            box, margin = extent(request.mask), MASK_MARGIN
        elif request.box:
            box, margin = request.box, BOX_MARGIN
        else:
            assert request.point
            box, margin = _box_at(whole(), request.point), MASK_MARGIN
        if visible := clip_box(box, picture.shape):
            targets[item] = Target(visible, margin)
        else:
            yield item, _unrated(picture, request)
    for item, encoded in views_of(picture, targets):
        yield item, _find(picture, requests[item], targets[item].box, encoded)


def _find(picture: Picture, request: MaskRequest, box: Box, encoded: EncodedView) -> CandidateSet:
    if encoded.is_featureless:
        return _unrated(picture, request)
    answers = hinted.answer_box(encoded, box) if request.mask or request.box else []
    filled = fill_box(encoded, box, answers) if answers else None
    if request.mask:
        pool = [encoded.adopt(request.mask, "given")]
        pool += hinted.from_mask(encoded, pool[0]) if pool[0].mask.any() else []
    elif filled:
        pool = [tidy(filled), *hinted.vary(encoded, box, answers, MOST)]
    else:
        assert request.point
        pool = hinted.from_point(encoded, request.point)
    if not pool:
        return _unrated(picture, request)
    pool = open_holes(encoded.pixels, pool, spared=int(request.mask is not None))
    masks = [encoded.patch(candidate) for candidate in pool]
    evidence = gather(encoded, pool, None)
    evidence["appearance"] = describe_object(picture, masks[0])
    if filled:
        evidence["signs"] = signs_of(encoded, masks[0], filled, answers)
    origins = [candidate.origin for candidate in pool]
    return CandidateSet(request=request, masks=masks, origins=origins, evidence=evidence)


def _box_at(whole: EncodedView, point: Point) -> Box:
    """A first guess at the extent of a point's object, to choose its view by."""
    spot = whole.locate((*point, 0, 0))[:2]
    best = max(whole.prompt("sam-point", points=[spot]), key=lambda answer: answer.score)
    x, y, width, height = extent(whole.patch(hinted.without_lookalikes(best, spot)))
    if not (x <= point[0] <= x + width and y <= point[1] <= y + height):
        x, y, width, height = *point, 0, 0
    across, down = max(width, LEAST_POINTED), max(height, LEAST_POINTED)
    return x - (across - width) / 2, y - (down - height) / 2, across, down


def _unrated(picture: Picture, request: MaskRequest) -> CandidateSet:
    return without_evidence(
        picture, request, request.mask.window if request.mask else request.box, "given"
    )
