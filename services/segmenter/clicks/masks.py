"""Turns a person's clicks into a mask.

Each click's mask is a prompt for the next, so a request's clicks are replayed in order. Recent
steps are remembered, which makes a further click one step, and never changes a result.
"""

import math
import threading
import weakref
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from cachetools import LRUCache, cached

from ...common.imaging.picture import Picture
from ...common.masks.geometry import Box, Shape, clip_box
from ...common.masks.patch import MaskPatch, extent
from ...common.messages.clicks import Click, ClickRequest
from .choice import best_mask
from .looks import Field, Look, encode_tile
from .tiles import grown, holds, spanning, tile_at, tiles_over, zoom_to_hold, zoom_to_see

MOST_PREPARED = 20  # tiles; any others are encoded when they are first clicked
ROOM = 0.1  # that an object is given to grow in, on each side, as a share of its extent

_REMEMBERED = 256  # steps, at up to 80 kB each


class Step(NamedTuple):
    field: Field
    zoom: int


def mask_from_clicks(picture: Picture, request: ClickRequest) -> MaskPatch:
    """The mask after all of the request's clicks.

    A starting mask changes only where it is clicked. It is dropped if there is a box, or if the
    first click is on it and asks for it, since that would otherwise do nothing.
    """
    clicks, start = request.clicks, request.mask
    if start and (request.box or not extent(start)[2] or (clicks and _confirms(clicks[0], start))):
        start = None
    if not (start or request.box):  # until the object is clicked, there is nothing to take from
        first = next((place for place, click in enumerate(clicks) if click[2]), len(clicks))
        clicks = clicks[first:]
    if not (clicks or request.box):
        return start or MaskPatch.empty(picture.shape)
    request = ClickRequest(box=request.box, mask=start, object_side=request.object_side)
    field = _after(picture, request, request.model_dump_json(), tuple(clicks)).field
    mask = field.patch(picture.shape)
    return _edited(start, mask, clicks) if start else mask


def prepare(picture: Picture, request: ClickRequest, focus: Box | None = None) -> None:
    """Encode what clicks within `focus` will need, and have the decoder ready."""
    shape, whole = picture.shape, (0, 0, *picture.shape[::-1])
    start = clip_box(extent(request.mask), shape) if request.mask else None
    zoom = zoom_to_see(shape, request.object_side, side_of(start))
    focus = focus or start or whole
    for tile in [*tiles_over(shape, zoom, focus)[:MOST_PREPARED], tile_at(shape, 1, whole)]:
        encode_tile(picture, tile)
    for box in (whole, (0, 0, 0, 0)):  # each size of look has decoders of its own
        look = Look.at(picture, 1, box)
        look.ask([(0, 0, 1)], previous=look.ask([(0, 0, 1)])[0])


def side_of(box: Box | None) -> float | None:
    return math.sqrt(box[2] * box[3]) if box else None


def _key(picture: Picture, _: ClickRequest, digest: str, clicks: Sequence[Click]) -> Hashable:
    return weakref.ref(picture), hash(digest), clicks


@cached(LRUCache(_REMEMBERED), key=_key, lock=threading.Lock())
def _after(picture: Picture, request: ClickRequest, digest: str, clicks: Sequence[Click]) -> Step:
    shape, start = picture.shape, request.mask
    known = extent(start) if start else request.box
    earlier = None
    if len(clicks) > (0 if request.box else 1):
        earlier = _after(picture, request, digest, clicks[:-1])
    zoom = earlier.zoom if earlier else zoom_to_see(shape, request.object_side, side_of(known))
    region = spanning(clicks, known, earlier.field.box if earlier else None)
    if not (earlier or known):
        region = grown(region, (request.object_side or 0) / 2)

    def answer(zoom: int, region: Box) -> Field:
        region = grown(region, ROOM * max(region[2:]))
        look = Look.at(picture, zoom_to_hold(shape, zoom, region), region)
        previous = look.adapt(earlier.field) if earlier else look.adopt(start) if start else None
        return best_mask(look, clicks, request.box, previous, request.object_side)

    field = answer(zoom, region)
    if field.box and _is_cut_off(field, field.box, shape):
        region = spanning(clicks, known, field.box)
        field = answer(zoom, grown(region, ROOM * max(region[2:])))
    elif not (earlier or known):
        closer = zoom_to_see(shape, request.object_side, field.side)
        if closer > zoom:
            field, zoom = answer(closer, spanning(clicks, field.box)), closer
    return Step(field, zoom)


def _is_cut_off(field: Field, box: Box, shape: Shape) -> bool:
    cell = max(field.view[2:]) / len(field.logits)
    return not holds(field.view, grown(box, cell), shape)


def _confirms(click: Click, mask: MaskPatch) -> bool:
    x, y, on = click
    return bool(on and mask.render((1, 1), (math.floor(x), math.floor(y), 1, 1)).any())


def _edited(start: MaskPatch, wanted: MaskPatch, clicks: Sequence[Click]) -> MaskPatch:
    """`start`, with each region that `wanted` adds or removes, if a click asked for that."""
    shape = start.image_shape
    x, y, width, height = spanning(clicks, start.window, wanted.window)
    left, top = max(int(x) - 2, 0), max(int(y) - 2, 0)
    right, bottom = min(int(x + width) + 3, shape[1]), min(int(y + height) + 3, shape[0])
    view, size = (left, top, right - left, bottom - top), (bottom - top, right - left)
    before, after = start.render(size, view), wanted.render(size, view)
    mask = before.copy()
    for on, changes in enumerate((before & ~after, after & ~before)):
        regions = changes.view(np.uint8)
        for x, y, _ in (click for click in clicks if click[2] == on):
            seed = min(int(x), right - 1) - left, min(int(y), bottom - 1) - top
            if regions[seed[::-1]] == 1:
                cv2.floodFill(regions, None, seed, 2)
        mask[regions == 2] = on
    return MaskPatch.of(mask, shape, view)
