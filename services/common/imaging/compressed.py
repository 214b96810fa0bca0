"""A small copy of a picture that can travel with its candidates."""

import cv2
import numpy as np
from numpy.typing import NDArray

from .picture import Pixels, shrink

SIDE = 640
_FINE = [
    *(cv2.IMWRITE_JPEG_QUALITY, 95),
    *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
]


def compress(pixels: Pixels) -> NDArray[np.uint8]:
    return np.asarray(cv2.imencode(".jpg", shrink(pixels, SIDE), _FINE)[1], np.uint8)


def expand(compressed: NDArray[np.uint8]) -> Pixels:
    return np.asarray(cv2.imdecode(compressed, cv2.IMREAD_COLOR), np.uint8)
