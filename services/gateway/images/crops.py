"""Cuts a small picture of one object out of the display copy that a worker has made."""

import io
from math import ceil

from PIL import Image

from ...common.errors import InvalidInput
from ...common.masks.geometry import Box, Shape, clip_box
from ..intake.room import hold_for_body

CROP_SIDE = 384
_BYTES_A_PIXEL = 4


def crop_of(display: bytes, shape: Shape, view: Box) -> bytes:
    """`view` is in pixels of the full image, which has `shape`."""
    if clip_box(view, shape) != view:
        raise InvalidInput("The view must lie within the image.")
    x, y, width, height = view
    scale = min(CROP_SIDE / max(width, height), 1)
    with Image.open(io.BytesIO(display)) as picture:
        picture.draft(None, (ceil(shape[1] * scale), ceil(shape[0] * scale)))  # decodes less
        hold_for_body(picture.width * picture.height * _BYTES_A_PIXEL)
        left, right = (side * picture.width / shape[1] for side in (x, x + width))
        top, bottom = (side * picture.height / shape[0] for side in (y, y + height))
        size = max(round(width * scale), 1), max(round(height * scale), 1)
        part = picture.resize(size, Image.Resampling.BILINEAR, (left, top, right, bottom))
    buffer = io.BytesIO()
    part.save(buffer, "JPEG", quality=92, subsampling=0)
    return buffer.getvalue()
