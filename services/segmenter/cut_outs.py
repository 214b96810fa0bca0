"""An object on a transparent background."""

import io

import numpy as np
from PIL import Image

from ..common.imaging.picture import Picture
from ..common.masks.geometry import bounding_box
from ..common.masks.patch import MaskPatch


def cut_out_png(picture: Picture, patch: MaskPatch) -> bytes:
    """Cropped to the object. Hidden pixels are erased, so the file gives away nothing else."""
    mask = patch.render()
    x, y, width, height = bounding_box(mask)
    window = np.s_[y : y + max(height, 1), x : x + max(width, 1)]
    inside = mask[window][..., None]
    pixels = np.dstack([picture.pixels[window] * inside, inside * np.uint8(255)])
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()
