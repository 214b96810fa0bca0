"""A first guess at where the primary object is, which tells SAM where to look.

Nothing here is learned. A patch is prominent when it, and the patches that resemble it, draw
DINOv2's attention, lie near the centre, and look unlike the picture's border.
"""

import cv2
import numpy as np

from ...common.arrays import Singles
from ..networks.dino import GRID, DinoFeatures
from ..prompted.cleaning import box_of

LIKENESS = 8  # how sharply resemblance falls with the angle between two patches
PEAK_SPACING = 0.15

_CENTRES = (np.indices((GRID, GRID), np.float32)[::-1].reshape(2, -1).T + 0.5) / GRID  # x, y
_RADII = np.linalg.norm(2 * _CENTRES - 1, axis=1)
_ON_BORDER = (np.abs(_CENTRES - 0.5) > 0.5 - 1 / GRID).any(axis=1)


def cues(dino: DinoFeatures) -> Singles:
    """Describe each patch in ways that hold for any kind of picture. The first is the guess."""
    directions = dino.patches / np.linalg.norm(dino.patches, axis=1, keepdims=True)
    cosines = directions @ directions.T
    peers = np.exp(LIKENESS * (cosines - 1))
    peers /= peers.sum(axis=1, keepdims=True)
    attention = np.log(GRID**2 * dino.attention + 0.05)
    like_border = np.sort(cosines[:, _ON_BORDER])[:, -5:].mean(axis=1)
    signs = peers @ attention.mean(axis=1), peers @ np.exp(-2 * _RADII**2), -like_border
    guess = peers @ sum((sign - sign.mean()) / (sign.std() + 1e-6) for sign in signs)
    own = np.column_stack(
        [
            (guess - guess.min()) / (np.ptp(guess) + 1e-6),
            attention,
            directions @ dino.whole / np.linalg.norm(dino.whole),
            _RADII**2,
            np.exp(-6 * _RADII**2),
            _ON_BORDER,
            like_border,
            cosines.mean(axis=1),
            cosines[:, _RADII < 0.3].mean(axis=1),
        ]
    )
    return np.hstack([own, peers @ own], dtype=np.float32)


def peaks(guess: Singles, count: int) -> Singles:
    """Well-spaced points on the most prominent patches of a (GRID, GRID) map."""
    heights, chosen = cv2.GaussianBlur(guess, (0, 0), 0.7).ravel(), []
    for _ in range(count):
        chosen.append(_CENTRES[heights.argmax()])
        distances = np.linalg.norm(_CENTRES - chosen[-1], axis=1)
        heights = heights * (1 - np.exp(-((distances / PEAK_SPACING) ** 2)))
    return np.array(chosen)


def boxes(guess: Singles, levels: tuple[float, ...]) -> Singles:
    """The box of the weightiest region above each share of the map's peak."""
    smooth, found = cv2.resize(guess, None, fx=4, fy=4), []
    for level in levels:
        region = smooth >= level * smooth.max()
        _, labels = cv2.connectedComponents(region.view(np.uint8))
        found.append(box_of(labels == np.bincount(labels[region], smooth[region] + 1e-6).argmax()))
    return np.array(found)
