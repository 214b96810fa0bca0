"""Runs a tool on a crop round its start, at a bounded size."""

from ...common.errors import InvalidInput
from ...common.imaging.crops import filled_box, look_round
from ...common.imaging.picture import Picture, Pixels
from ...common.masks.geometry import Mask
from ...common.masks.patch import MaskPatch
from ...common.messages.segmentation import Order

TOOL_SIDE = 512  # the tools see at most this many pixels a side
TOOL_MARGIN = 0.35  # of the start's longer side, all round it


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
