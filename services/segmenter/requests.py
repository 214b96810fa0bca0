"""Turns a request into candidate masks. Each method's code is loaded only if it is asked for."""

from collections.abc import Sequence

from ..common.errors import InvalidInput
from ..common.imaging.picture import Picture
from ..common.messages.segmentation import CandidateSet, MaskRequest


def find_candidates(picture: Picture, request: MaskRequest) -> CandidateSet:
    """The tool says how a mask is refined, and the method which predictor the result is for."""
    if request.kind != "find" and not (request.mask or request.box):
        raise InvalidInput(f"A request to {request.kind} needs a mask or a box to start from.")
    if request.method == "classic":
        return _for_linear_model(picture, request)
    from .neural import find_neural

    if request.kind == "refine" and request.tool and request.tool != "sam":
        from .tools.refine import refine_classic

        refined = MaskRequest(
            kind="score", mask=refine_classic(picture, request), primary=request.seeks_primary
        )
        return find_neural(picture, refined, origin=request.tool)
    return find_neural(picture, request)


def find_for_each(picture: Picture, requests: Sequence[MaskRequest]) -> list[CandidateSet]:
    """Carry out all of an image's requests, in their order.

    Boxes and points to find, and masks to score that are not `primary`, share their encodings and
    need no follow-up. Any other request is carried out alone, as by `find_candidates`.
    """
    packable = {item: request for item, request in enumerate(requests) if request.is_packable}
    found = {}
    if packable:
        from .packed.find import find_packed

        found = dict(find_packed(picture, packable))
    return [found.get(item) or find_candidates(picture, it) for item, it in enumerate(requests)]


def _for_linear_model(picture: Picture, request: MaskRequest) -> CandidateSet:
    from .classic.find import find_classic
    from .tools.refine import refine_classic

    if request.kind == "find":
        return find_classic(picture, request)
    if request.kind == "score" and request.mask:
        mask, origin = request.mask, "given"
    elif request.tool == "sam":
        from .neural import refine_unrated

        mask, origin = refine_unrated(picture, request), "sam"
    else:
        mask, origin = refine_classic(picture, request), request.tool or "grabcut"
    return CandidateSet(request=request, masks=[mask], origins=[origin])
