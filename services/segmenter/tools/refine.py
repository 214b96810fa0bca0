"""Runs a tool on a crop round its start, at a bounded size."""

from ...common.errors import InvalidInput
from ...common.imaging.crops import crop_round, filled_box
from ...common.imaging.picture import Picture, Pixels
from ...common.masks.geometry import Mask
from ...common.masks.patch import MaskPatch
from ...common.messages.segmentation import MaskRequest

TOOL_SIDE = 512  # the tools see at most this many pixels a side
TOOL_MARGIN = 0.35  # of the start's longer side, all round it


def refine_classic(picture: Picture, request: MaskRequest) -> MaskPatch:
    """Run the tool from the request's mask or box. If it loses the object, the start stays."""
    if request.mask:
        start = request.mask
    elif request.box:
        start = filled_box(request.box, picture.shape)
    else:
        raise InvalidInput("A refinement needs a mask or a box to start from.")
    pixels, view = crop_round(picture, start.window, TOOL_MARGIN, TOOL_SIDE, TOOL_SIDE)
    mask = start.render((pixels.shape[0], pixels.shape[1]), view)
    if not mask.any():
        return start
    refined = _run_tool(pixels, mask, request)
    return MaskPatch.of(refined, picture.shape, view) if refined.any() else start


def _run_tool(pixels: Pixels, start: Mask, request: MaskRequest) -> Mask:
    # Imported late, so that finding candidates never waits for numba.
    from .grabcut import grabcut
    from .level_sets import chan_vese, lankton

    if request.tool == "chan-vese":
        return chan_vese(pixels, start)
    if request.tool == "lankton":
        return lankton(pixels, start)
    return grabcut(pixels, start) if request.mask else grabcut(pixels, start, slack=0)
