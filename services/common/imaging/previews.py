"""Results as a notebook shows them: masks, each in a colour of its own, over a small picture."""

import base64
import colorsys
import io
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..masks.patch import MaskPatch
from .picture import Picture, Pixels, fit_within, shrink

SIDE = 640
_SMALLEST_SIDE = 320
_TINT = 0.35
_MOST_CAPTIONS = 24  # more would hide the objects
_GOLDEN_TURN = 0.618034  # of the colour wheel, which keeps any few colours far apart

Colour = tuple[int, int, int]


class Shown(NamedTuple):
    mask: MaskPatch
    category: str | None = None
    quality: float | None = None
    colour: Colour | None = None  # by default, one of its own

    @property
    def caption(self) -> str:
        quality = "" if self.quality is None else f"{self.quality:.2f}"
        return f"{' '.join((self.category or '').split())[:24]} {quality}".strip()


@dataclass(frozen=True)
class Preview:
    """Compressed, so that thousands of results can each keep theirs."""

    jpeg: bytes

    @classmethod
    def of(cls, picture: Picture) -> Self:
        return cls(as_jpeg(shrink(picture.working, SIDE)))

    def png(self, objects: Sequence[Shown]) -> bytes:
        return as_png(draw_objects(np.asarray(Image.open(io.BytesIO(self.jpeg))), objects))


def as_jpeg(pixels: Pixels, quality: int = 88) -> bytes:
    blue_first = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return bytes(cv2.imencode(".jpg", blue_first, [cv2.IMWRITE_JPEG_QUALITY, quality])[1])


def as_jpeg_uri(pixels: Pixels, quality: int = 88) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(as_jpeg(pixels, quality)).decode()}"


def as_png(pixels: Pixels) -> bytes:
    return bytes(cv2.imencode(".png", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))[1])


def draw_objects(pixels: Pixels, objects: Sequence[Shown], side: int = SIDE) -> Pixels:
    """`pixels` may be of any size, as long as they show all of the masks' image."""
    canvas = shrink(pixels, side).copy()
    if max(canvas.shape[:2]) < _SMALLEST_SIDE:
        large = canvas.shape[0] * _SMALLEST_SIDE, canvas.shape[1] * _SMALLEST_SIDE
        size = fit_within(large, _SMALLEST_SIDE)[::-1]
        canvas = np.asarray(cv2.resize(canvas, size, interpolation=cv2.INTER_CUBIC))
    captions = []
    for index, shown in enumerate(objects):
        part, left, top = shown.mask.render_part((canvas.shape[0], canvas.shape[1]))
        if not part.any():
            continue
        colour = shown.colour or colour_of(index)
        window = canvas[top : top + part.shape[0], left : left + part.shape[1]]
        window[part] = window[part] * (1 - _TINT) + np.multiply(colour, _TINT)
        edges, _ = cv2.findContours(
            part.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top)
        )
        cv2.drawContours(canvas, edges, -1, colour, 1, cv2.LINE_AA)
        row = int(part.any(axis=1).argmax())
        captions.append((shown.caption, left + int(part[row].argmax()), top + row, colour))
    return _captioned(canvas, captions) if len(captions) <= _MOST_CAPTIONS else canvas


def _captioned(canvas: Pixels, captions: list[tuple[str, int, int, Colour]]) -> Pixels:
    """Each caption stands on its object's highest point, and within the picture."""
    image = Image.fromarray(canvas)
    pen, font = ImageDraw.Draw(image), _font()
    for text, x, y, colour in captions:
        if text:
            width, height = pen.textlength(text, font) + 4, 14
            left, top = max(min(x - width / 2, image.width - width), 0), max(y - height, 0)
            pen.rectangle((left, top, left + width, top + height - 1), colour)
            pen.text((left + 2, top), text, "black", font)
    return np.asarray(image)


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's own has only ASCII."""
    for name in ("DejaVuSans.ttf", "Arial Unicode.ttf", "arial.ttf"):
        with suppress(OSError):
            return ImageFont.truetype(name, 11)
    return ImageFont.load_default(11)


def colour_of(index: int) -> Colour:
    red, green, blue = colorsys.hsv_to_rgb((0.14 + index * _GOLDEN_TURN) % 1, 0.7, 1)
    return round(255 * red), round(255 * green), round(255 * blue)
