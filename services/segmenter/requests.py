"""Turns an order into candidate masks. Each method's code is loaded only if it is asked for."""

from ..common.errors import InvalidInput
from ..common.imaging.picture import Picture
from ..common.messages.segmentation import CandidateSet, Order


def carry_out(picture: Picture, order: Order) -> CandidateSet:
    """The tool says how a mask is refined, and the method which predictor the result is for."""
    if order.kind != "find" and not (order.mask or order.box):
        raise InvalidInput(f"An order to {order.kind} needs a mask or a box to start from.")
    if order.method == "classic":
        return _for_linear_model(picture, order)
    from .neural import carry_out_neural

    if order.kind == "refine" and order.tool and order.tool != "sam":
        from .tools.refine import refine_classic

        refined = Order(
            kind="score", mask=refine_classic(picture, order), primary=order.seeks_primary
        )
        return carry_out_neural(picture, refined, origin=order.tool)
    return carry_out_neural(picture, order)


def _for_linear_model(picture: Picture, order: Order) -> CandidateSet:
    from .classic.find import find_classic
    from .tools.refine import refine_classic

    if order.kind == "find":
        return find_classic(picture, order)
    if order.kind == "score" and order.mask:
        mask, origin = order.mask, "given"
    elif order.tool == "sam":
        from .neural import refine_unrated

        mask, origin = refine_unrated(picture, order), "sam"
    else:
        mask, origin = refine_classic(picture, order), order.tool or "grabcut"
    return CandidateSet(order=order, masks=[mask], origins=[origin])
