"""What an image looks like, as a short vector."""

import cv2
import numpy as np

from ...common.arrays import Singles
from ...common.imaging.picture import Picture, Pixels
from ..networks.dino import dino_features
from ..networks.encoder import square

SUBJECT = 96  # numbers that are kept of DINOv2's class token
OCTAVES = 6
LOOK_LENGTH = SUBJECT + OCTAVES + 3
MOST_GAIN = 8  # beyond which a blank image's noise would pass for objects


def look_of(picture: Picture) -> Singles:
    """Its subject, the sizes of its details and its colour. Unrelated images lie about 1 apart."""
    pixels = stretched(picture.working, picture)
    subject = dino_features(pixels).whole.reshape(-1, SUBJECT).sum(axis=0)
    small = square(pixels, 256).astype(np.float32) / 255
    level, energies = small.mean(axis=2), []
    for _ in range(OCTAVES):
        coarser = cv2.pyrDown(level)
        energies.append(np.std(level - cv2.pyrUp(coarser)))
        level = coarser
    parts = 0.7 * _unit(subject), _unit(np.array(energies)), 0.4 * small.mean(axis=(0, 1))
    return np.concatenate(parts, dtype=np.float32)


def stretched(pixels: Pixels, picture: Picture) -> Pixels:
    """Pixels of the picture, with its range of brightness spread over the whole scale."""
    counts = np.bincount(picture.working[::2, ::2].ravel(), minlength=256).cumsum()
    low, high = np.searchsorted(counts, counts[-1] * np.array([0.001, 0.999]))
    span = max(high - low, 255 / MOST_GAIN)
    low = np.clip((low + high - span) / 2, 0, 255 - span)
    table = np.clip((np.arange(256) - low) * 255 / span, 0, 255).round().astype(np.uint8)
    return np.asarray(cv2.LUT(pixels, table))


def _unit(vector: Singles) -> Singles:
    return np.asarray(vector / (np.linalg.norm(vector) + 1e-6))
