"""Pictures for what Label Studio cannot show by itself: masks side by side, and a hint."""

import base64
import io
import math
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from ...common.imaging.loading import load_picture
from ...common.imaging.overlays import draw_overlay
from ...common.imaging.picture import Pixels, shrink
from ...common.masks.geometry import Shape
from ...common.masks.patch import MaskPatch
from .api import Json

PANEL_SIDE = 640
HINTED_SIDE = 2048
HINT_COLOUR = (0, 140, 255)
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
    height, width = panels[0].shape[:2]
    across = min(
        range(1, len(panels) + 1),
        key=lambda n: max(n * width / _SCREEN_ASPECT, math.ceil(len(panels) / n) * height),
    )
    panels += [np.full_like(panels[0], 255)] * (-len(panels) % across)
    rows = [np.hstack(panels[first : first + across]) for first in range(0, len(panels), across)]
    return _embed(np.vstack(rows))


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
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=90)
    uri = "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
    return Embedded(uri, (pixels.shape[0], pixels.shape[1]))
