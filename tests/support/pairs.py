"""Pictures in which the wanted object, a small square, lies beside a far more prominent disc."""

import numpy as np

from maskwright.common.imaging.picture import Picture
from maskwright.common.masks.overlap import jaccard
from maskwright.common.messages.segmentation import MaskRequest
from maskwright.segmenter.requests import find_candidates

SIDE = 96


def pair(seed):
    """The pixels, the square and the disc."""
    rng = np.random.default_rng(seed)
    rows, columns = np.indices((SIDE, SIDE))
    disc = np.hypot(rows - rng.uniform(52, 58), columns - rng.uniform(54, 60)) < rng.uniform(22, 26)
    top, left, side = rng.integers((8, 8, 19), (14, 14, 23))
    square = (rows >= top) & (rows < top + side) & (columns >= left) & (columns < left + side)
    pixels = rng.integers(100, 112, (SIDE, SIDE, 3), np.uint8)
    pixels[disc], pixels[square] = (235, 190, 40), (30, 60, 200)
    return pixels, square, disc & ~square


def shows(mask, wanted):
    return jaccard(mask, wanted) > 0.8


def scatter(seed=0):
    """Twenty-five alike dots."""
    rng = np.random.default_rng(seed)
    rows, columns = np.indices((160, 160))
    pixels = rng.integers(10, 22, (160, 160, 3), np.uint8)
    for cell in np.ndindex(5, 5):
        y, x = 32 * np.array(cell) + rng.uniform(12, 20, 2)
        pixels[np.hypot(rows - y, columns - x) < rng.uniform(7, 9)] = 200
    return pixels


_SEARCHES = {}


def remembering(picture, request):
    """The real segmenter, which searches each picture once in a run of the tests."""
    if request != MaskRequest():
        return find_candidates(picture, request)
    if (key := picture.pixels.tobytes()) not in _SEARCHES:
        _SEARCHES[key] = find_candidates(picture, request)
    return _SEARCHES[key]


def searched(seed):
    return remembering(Picture(pair(seed)[0]), MaskRequest())
