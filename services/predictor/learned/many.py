"""Whether a picture plainly holds many objects, so that one mask cannot be what is wanted."""

import cv2
import numpy as np
from numpy.typing import NDArray

from ...common.imaging.compressed import expand
from ...common.imaging.picture import shrink
from ...common.masks.geometry import Mask
from .features import Description

SIDE = 192  # at which the picture is thresholded
LEVELS = (0.2, 0.35, 0.5, 0.65, 0.8)  # between its dark and bright ends
LEAST_PIECES = 8
LEAST_SHARE, MOST_SHARE = 0.0004, 0.06  # of the picture, for a piece
ALIKE = 3  # the factor within which pieces are of a size
ROUND = 0.5  # the least share of its box that a piece fills
PLAIN = 0.3  # the least share of a mask that such pieces make up
DOMINANT = 0.8  # of the best mask, for one piece of it to be the object
OUTSIZE, SURE = 12, 0.58  # times their area, and the quality, at which that one stands apart


def holds_many(description: Description, best: Mask, quality: float) -> bool:
    """There is a scatter of alike pieces, and the best mask is nothing else in itself."""
    masks = [*description.masks(np.arange(len(description.features))), *_thresholded(description)]
    scatter = max(map(_alike_pieces, masks), key=len)
    if len(scatter) < LEAST_PIECES:
        return False
    largest = _pieces(best)[:, -1].max(initial=0) / best.size
    is_apart = largest > max(DOMINANT * best.mean(), OUTSIZE * np.median(scatter))
    return not (is_apart and quality > SURE)


def _thresholded(description: Description) -> list[Mask]:
    """The bright parts and the dark ones at several levels, without specks and thin bridges."""
    if description.picture is None:
        return []
    grey = cv2.cvtColor(shrink(expand(description.picture), SIDE), cv2.COLOR_RGB2GRAY)
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 1)
    levels = np.interp(LEVELS, (0, 1), np.percentile(smooth, (1, 99.5)))
    sides = [side for level in levels for side in (smooth > level, smooth < level)]
    step = np.ones((3, 3), np.uint8)
    return [cv2.morphologyEx(side.view(np.uint8), cv2.MORPH_OPEN, step) > 0 for side in sides]


def _alike_pieces(mask: Mask) -> NDArray[np.float64]:
    """The shares of the picture of a mask's compact pieces of one size, if they are much of it."""
    pieces = _pieces(mask)
    widths, heights, areas = pieces[:, 2], pieces[:, 3], pieces[:, 4]
    is_compact = (areas >= ROUND * widths * heights) & (np.abs(np.log(widths / heights)) < 1)
    shares = areas[is_compact] / mask.size
    shares = shares[(shares >= LEAST_SHARE) & (shares <= MOST_SHARE)]
    if len(shares):
        shares = shares[np.abs(np.log(shares / np.median(shares))) < np.log(ALIKE)]
    return np.asarray(shares if shares.sum() >= PLAIN * mask.mean() else shares[:0])


def _pieces(mask: Mask) -> NDArray[np.int32]:
    """Each one's box and area."""
    return np.asarray(cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)[2][1:])
