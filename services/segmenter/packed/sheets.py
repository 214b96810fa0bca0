"""Gives each object a view at a scale that suits it, from as few encodings as possible.

Large objects share the whole picture's encoding. The others are cropped, and the crops are laid
side by side on sheets, each of which is encoded once.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ...common.imaging.crops import crop_round
from ...common.imaging.picture import WORKING_SIDE, Picture
from ...common.masks.geometry import Box
from ..networks.encoder import square
from ..networks.sam import SIDE, load_network
from ..prompted.views import EncodedView

WHOLE_FROM = 0.4  # the share of the picture's width or height from which an object needs no crop
SMALL_BELOW = 80  # pixels of the working copy; a smaller object is content with the least slot
LEAST_SLOT = SIDE // 4  # a slot's side is this, twice this, or the whole sheet's
BOX_MARGIN, MASK_MARGIN = 0.35, 0.5  # a mask may be only a part of its object
LEAST_CROP = 24  # pixels
BOLDNESS = 0.5  # SAM draws tighter masks in a window than in a full image
BLANK = 114  # the grey of an empty slot

_ROOM = (SIDE // LEAST_SLOT) ** 2  # least slots on a sheet


class Target(NamedTuple):
    box: Box
    margin: float  # to be seen on every side, as a share of the box's longer side


class Slot(NamedTuple):
    item: int
    left: int
    top: int
    side: int


def views_of(picture: Picture, targets: Mapping[int, Target]) -> Iterator[tuple[int, EncodedView]]:
    """Each target's number and view, a sheet at a time, so that only one encoding is held."""
    height, width = picture.shape
    scale = min(1, WORKING_SIDE / max(height, width))
    sizes = {
        item: max(box[2:]) * scale
        for item, (box, _) in targets.items()
        if max(box[2] / width, box[3] / height) < WHOLE_FROM
    }
    if large := [item for item in targets if item not in sizes]:
        whole = whole_view(picture)
        yield from ((item, whole) for item in large)
    for slots in lay_out(sizes):
        sheet = np.full((SIDE, SIDE, 3), BLANK, np.uint8)
        crops = [crop_round(picture, *targets[slot.item], LEAST_CROP, slot.side) for slot in slots]
        for (_, left, top, side), (pixels, _) in zip(slots, crops, strict=True):
            sheet[top : top + side, left : left + side] = square(pixels, side)
        encoded = load_network().encode(sheet)
        for (item, left, top, side), (pixels, view) in zip(slots, crops, strict=True):
            window = encoded.window(left, top, side, (pixels.shape[0], pixels.shape[1]))
            yield item, EncodedView(pixels, view, picture.shape, window, BOLDNESS)


def whole_view(picture: Picture) -> EncodedView:
    (height, width), encoded = picture.shape, load_network().encode(picture.working)
    window = encoded.window(0, 0, SIDE, encoded.shape)
    return EncodedView(picture.working, (0, 0, width, height), picture.shape, window, BOLDNESS)


def lay_out(sizes: Mapping[int, float]) -> list[list[Slot]]:
    """The slots of each sheet, for objects of these sizes. Spare room goes to the largest."""
    order = sorted(sizes, key=lambda item: -sizes[item])
    rooms = [1 if sizes[item] < SMALL_BELOW else 4 for item in order]
    spare = -sum(rooms) % _ROOM
    for wanted in (4, _ROOM):
        for place, room in enumerate(rooms):
            if 4 * room == wanted and wanted - room <= spare:
                rooms[place], spare = wanted, spare - (wanted - room)
    # Larger slots come first, so in Z-order each starts at a corner that it fits into.
    sheets: list[list[Slot]] = []
    used = 0
    for item, room in zip(order, rooms, strict=True):
        if not used:
            sheets.append([])
        column, row = (used & 1) | (used >> 1 & 2), (used >> 1 & 1) | (used >> 2 & 2)
        side = LEAST_SLOT * round(room**0.5)
        sheets[-1].append(Slot(item, column * LEAST_SLOT, row * LEAST_SLOT, side))
        used = (used + room) % _ROOM
    return sheets
