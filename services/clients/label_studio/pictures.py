"""Pictures for what Label Studio cannot show by itself: masks side by side, outlines and a hint."""

import io
import math
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from ...common.imaging.loading import load_picture
from ...common.imaging.overlays import OUTLINE, OUTSIDE_BRIGHTNESS, draw_overlay
from ...common.imaging.picture import Pixels, shrink
from ...common.imaging.previews import Colour, as_jpeg_uri
from ...common.masks.geometry import Box, Point, Shape
from ...common.masks.patch import MaskPatch
from .api import Json

PANEL_SIDE = 640
HINTED_SIDE = 2048
HINT_COLOUR = (0, 140, 255)
VIEW_SIDE = 1280
TILE_SIDE = 288
_TILE_CAPTION = 36
_CAPTION_HEIGHT = 48
_GAP = 6
_SCREEN_ASPECT = 1.6


class Embedded(NamedTuple):
    uri: str
    shape: Shape


def pick_sheet(file: bytes, masks: list[MaskPatch], hint: Json | None) -> Embedded:
    """A numbered panel for each mask, in the grid that shows them largest on a screen."""
    picture = load_picture(file)
    panels = [draw_overlay(picture, mask, PANEL_SIDE) for mask in masks]
    if hint:
        panels = [_with_hint(panel, masks[0].image_shape, hint) for panel in panels]
    panels = [_captioned(panel, number) for number, panel in enumerate(panels, 1)]
    return _embed(_grid(panels)[0])


def check_sheet(
    files: list[bytes], views: list[Box], masks: list[MaskPatch], captions: list[str]
) -> tuple[Embedded, Shape]:
    """A captioned tile for each object, and the grid's rows and columns. A file shows one view."""
    tiles = []
    for file, view, mask, caption in zip(files, views, masks, captions, strict=True):
        crop = _resized(_as_it_is(file), view, TILE_SIDE)
        _outline(crop, mask, view, OUTLINE)
        tile = np.full((TILE_SIDE + _TILE_CAPTION, TILE_SIDE + _GAP, 3), 255, np.uint8)
        top, left = ((TILE_SIDE - side) // 2 for side in crop.shape[:2])
        tile[top : top + crop.shape[0], left : left + crop.shape[1]] = crop
        place = _GAP, TILE_SIDE + 24
        cv2.putText(tile, caption, place, cv2.FONT_HERSHEY_DUPLEX, 0.8, (0, 0, 0), 1, cv2.LINE_AA)
        tiles.append(tile)
    sheet, grid = _grid(tiles)
    return _embed(sheet), grid


def view_picture(
    file: bytes, shape: Shape, view: Box, window: Box, outlines: list[tuple[MaskPatch, Colour]]
) -> tuple[Embedded, list[Point]]:
    """The image's `window`, dimmed outside `view`, and a place on each outlined object.

    Places are in percent of the picture.
    """
    copy = _as_it_is(file)
    left, top, width, height = window
    side = min(max(VIEW_SIDE, round(max(width, height))), HINTED_SIDE)
    scale = copy.shape[1] / shape[1]
    x0, y0, x1, y1 = (round(scale * at) for at in (left, top, left + width, top + height))
    pixels = _resized(copy[y0 : max(y1, y0 + 1), x0 : max(x1, x0 + 1)], window, side)
    scale = pixels.shape[1] / width
    x, y, across, down = (
        round(scale * length) for length in (view[0] - left, view[1] - top, *view[2:])
    )
    marked = cv2.convertScaleAbs(pixels, alpha=OUTSIDE_BRIGHTNESS)
    marked[y : y + down, x : x + across] = pixels[y : y + down, x : x + across]
    places = [_outline(marked, mask, window, colour) for mask, colour in outlines]
    return _embed(marked), places


def _as_it_is(file: bytes) -> Pixels:
    """`load_picture` would stretch the contrast of a dark crop, and show only noise."""
    return np.asarray(Image.open(io.BytesIO(file)).convert("RGB"))


def _resized(pixels: Pixels, box: Box, side: int) -> Pixels:
    """In the proportions of the `box` that they show, with its longer edge at `side`."""
    size = [max(1, round(side * length / max(box[2:]))) for length in box[2:]]
    way = cv2.INTER_AREA if size[0] < pixels.shape[1] else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(pixels, size, interpolation=way), np.uint8)


def _outline(pixels: Pixels, mask: MaskPatch, window: Box, colour: Colour) -> Point:
    """Draws on `pixels`, which show `window`. Returns the mask's deepest point, in percent."""
    rows, columns = pixels.shape[:2]
    part, left, top = mask.render_part((rows, columns), window)
    inside = np.pad(part, 1).view(np.uint8)
    edges, _ = cv2.findContours(
        inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=(left - 1, top - 1)
    )
    for shade, thickness in [((0, 0, 0), 3), (colour, 1)]:
        cv2.drawContours(pixels, edges, -1, shade, thickness, cv2.LINE_AA)
    x, y = cv2.minMaxLoc(cv2.distanceTransform(inside, cv2.DIST_L2, 3))[3]
    return 100 * max(left + x - 0.5, 0) / columns, 100 * max(top + y - 0.5, 0) / rows


def _grid(panels: list[Pixels]) -> tuple[Pixels, Shape]:
    height, width = panels[0].shape[:2]
    across = min(
        range(1, len(panels) + 1),
        key=lambda n: max(n * width / _SCREEN_ASPECT, math.ceil(len(panels) / n) * height),
    )
    panels = panels + [np.full_like(panels[0], 255)] * (-len(panels) % across)
    rows = [np.hstack(panels[first : first + across]) for first in range(0, len(panels), across)]
    return np.vstack(rows), (len(rows), across)


def hinted_picture(file: bytes, shape: Shape, hint: Json) -> Embedded:
    pixels = shrink(load_picture(file).pixels, HINTED_SIDE)
    times = max(1, PANEL_SIDE // max(shape))  # or the mark and JPEG's blocks would swamp it
    return _embed(_with_hint(pixels.repeat(times, 0).repeat(times, 1), shape, hint))


def _with_hint(pixels: Pixels, shape: Shape, hint: Json) -> Pixels:
    """A ring round a point, or a frame just outside a box, so that neither hides an edge."""
    marked = pixels.copy()
    scale = marked.shape[1] / shape[1]
    line = math.ceil(max(marked.shape) / 500)
    if hint["box"]:
        x, y, width, height = (round(scale * value) for value in hint["box"])
        corners = (x - 2 * line, y - 2 * line), (x + width + 2 * line, y + height + 2 * line)
        cv2.rectangle(marked, *corners, HINT_COLOUR, line)
    else:
        x, y = (round(scale * value) for value in hint["point"])
        for colour, thickness in [((255, 255, 255), 4 * line), (HINT_COLOUR, 2 * line)]:
            cv2.circle(marked, (x, y), 8 * line, colour, thickness, cv2.LINE_AA)
    return marked


def _captioned(panel: Pixels, number: int) -> Pixels:
    right = max(_GAP, _CAPTION_HEIGHT - panel.shape[1])  # room for the number over a sliver
    framed = np.pad(panel, [(_CAPTION_HEIGHT, _GAP), (_GAP, right), (0, 0)], constant_values=255)
    place = _GAP, _CAPTION_HEIGHT - 10
    cv2.putText(framed, str(number), place, cv2.FONT_HERSHEY_DUPLEX, 1.3, (0, 0, 0), 2, cv2.LINE_AA)
    return framed


def _embed(pixels: Pixels) -> Embedded:
    return Embedded(as_jpeg_uri(pixels, 90), (pixels.shape[0], pixels.shape[1]))
