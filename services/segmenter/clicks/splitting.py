"""Shares out a mask that has merged several objects, from one click on each."""

import math

import numpy as np

from ...common.errors import InvalidInput
from ...common.imaging.picture import Picture
from ...common.masks.patch import MaskPatch, extent
from ...common.masks.rle import Crop
from ...common.messages.clicks import ClickRequest
from ..prompted.views import SURE
from .choice import best_mask
from .looks import Field, Look
from .masks import ROOM, side_of
from .tiles import grown, spanning, zoom_to_hold, zoom_to_see

NEARNESS = 8.0  # logits that a claim loses for each part's side that it lies from its click


def split_by_clicks(picture: Picture, request: ClickRequest) -> list[MaskPatch]:
    """A part for each click. They do not overlap, and together they are the request's mask."""
    if not request.mask or not (box := extent(request.mask))[2]:
        raise InvalidInput("The mask to split is empty.")
    shape, clicks = picture.shape, request.clicks
    merged, left, top = Crop(*request.mask.render_part()).padded(2, shape)
    side = math.sqrt(np.count_nonzero(merged) / len(clicks))
    region = spanning(clicks, box)
    region = grown(region, ROOM * max(region[2:]))
    zoom = zoom_to_see(shape, request.object_side, side_of(box))
    look = Look.at(picture, zoom_to_hold(shape, zoom, region), region)

    view = left, top, merged.shape[1], merged.shape[0]
    across, down = (
        (np.arange(look.grid[0], dtype=np.float32) + 0.5) * length / look.grid[0] + start
        for start, length in (look.view[::2], look.view[1::2])
    )
    owners, best = np.zeros(merged.shape, np.uint8), np.full(merged.shape, -np.inf, np.float32)
    for place, (x, y, _) in enumerate(clicks):
        others = [(*other[:2], 0) for other in clicks[:place] + clicks[place + 1 :]]
        own = best_mask(look, [*others, (x, y, 1)], None, None, side)
        distances = np.hypot(across - x, down[:, None] - y) / side
        claim = np.clip(own.logits, -SURE, SURE) - NEARNESS * distances
        drawn = Field(claim.astype(np.float32), look.view).over(view, merged.shape)
        owners[drawn > best] = place
        best = np.maximum(best, drawn)
    return [MaskPatch.of(merged & (owners == place), shape, view) for place in range(len(clicks))]
