"""Carries out orders with the paper's candidates and tools, at a bounded size."""

import numpy as np

from ..common.errors import InvalidInput
from ..common.masks import Box, Mask, MaskPatch, bounding_box, jaccard
from ..common.orders import CandidateSet, Order
from ..common.picture import Picture, Pixels, shrink
from .classic import SIDE, classic_candidates
from .crops import filled_box, look_round

TOOL_SIDE = 512  # the tools see at most this many pixels a side
TOOL_MARGIN = 0.35  # of the start's longer side, all round it
HINT_MARGIN = 0.5
FILLS_BOX = 0.7  # how well a candidate's own box must match a hinted one


def find_classic(picture: Picture, order: Order) -> CandidateSet:
    """The eight candidates, or those of them that agree with the order's box or point."""
    if order.box:
        found = _find_in_box(picture, order.box)
    else:
        pixels = shrink(picture.pixels, SIDE)
        scale = max(pixels.shape[:2]) / max(picture.shape)
        point = order.point and (order.point[0] * scale, order.point[1] * scale)
        masks = classic_candidates(pixels, point)
        found = {name: MaskPatch.of(mask, picture.shape) for name, mask in masks.items()}
    return CandidateSet(order=order, masks=list(found.values()), origins=list(found))


def refine_classic(picture: Picture, order: Order) -> MaskPatch:
    """Run the order's tool from its mask or box. If the tool loses the object, the start stays."""
    if order.mask:
        start = order.mask
    elif order.box:
        start = filled_box(order.box, picture.shape)
    else:
        raise InvalidInput("A refinement needs a mask or a box to start from.")
    pixels, view = look_round(picture, start.window, TOOL_MARGIN, TOOL_SIDE, TOOL_SIDE)
    mask = start.render((pixels.shape[0], pixels.shape[1]), view)
    if not mask.any():
        return start
    refined = _run_tool(pixels, mask, order)
    return MaskPatch.of(refined, picture.shape, view) if refined.any() else start


def _run_tool(pixels: Pixels, start: Mask, order: Order) -> Mask:
    # Imported late, so that finding candidates never waits for numba.
    from .grabcut import grabcut
    from .level_sets import chan_vese, lankton

    if order.tool == "chan-vese":
        return chan_vese(pixels, start)
    if order.tool == "lankton":
        return lankton(pixels, start)
    return grabcut(pixels, start) if order.mask else grabcut(pixels, start, slack=0)


def _find_in_box(picture: Picture, box: Box) -> dict[str, MaskPatch]:
    found = {"grabcut": refine_classic(picture, Order(kind="refine", tool="grabcut", box=box))}
    pixels, view = look_round(picture, box, HINT_MARGIN, 1, SIDE)
    hint = filled_box(box, picture.shape).render((pixels.shape[0], pixels.shape[1]), view)
    for name, mask in classic_candidates(pixels).items():
        x, y, width, height = bounding_box(mask)
        own_box = np.zeros_like(mask)
        own_box[y : y + height, x : x + width] = True
        if mask.any() and jaccard(own_box, hint) >= FILLS_BOX:
            found[name] = MaskPatch.of(mask & hint, picture.shape, view)
    return found
