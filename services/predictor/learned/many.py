"""Whether a picture plainly holds many objects, so that one mask cannot be what is wanted."""

import cv2
import numpy as np
from numpy.typing import NDArray

from ...common.masks.geometry import Mask
from .features import Description

LEAST_PIECES = 6
LEAST_AREA, MOST_SHARE = 5, 0.06  # of a piece: in cells of the grid, and as a share of it
ALIKE = 3  # the factor within which pieces are of a size
ROUND = 0.45  # the least share of its box that a piece fills
PLAIN = 0.35  # the least share of a candidate that such pieces make up
DOMINANT = 0.8  # of the best mask, for one piece of it to be the object
OUTSIZE, SURE = 8, 0.75  # times their area, and the quality, at which that one stands apart


def holds_many(description: Description, best: Mask, quality: float) -> bool:
    """Some candidate is a scatter of alike pieces, and the best mask is nothing else in itself."""
    masks = description.masks(np.arange(len(description.features)))
    scatters = [areas for areas in map(_alike_pieces, masks) if len(areas) >= LEAST_PIECES]
    if not scatters:
        return False
    typical, largest = np.median(max(scatters, key=len)), _pieces(best)[:, -1].max(initial=0)
    stands_apart = largest > max(DOMINANT * best.sum(), OUTSIZE * typical) and quality > SURE
    return not stands_apart


def _alike_pieces(mask: Mask) -> NDArray[np.int32]:
    """The areas of a mask's compact pieces that are of a size, if they are much of it."""
    pieces = _pieces(mask)
    widths, heights, areas = pieces[:, 2], pieces[:, 3], pieces[:, 4]
    is_compact = (areas >= ROUND * widths * heights) & (np.abs(np.log(widths / heights)) < 1.1)
    areas = areas[is_compact & (areas >= LEAST_AREA) & (areas <= MOST_SHARE * mask.size)]
    if len(areas) < LEAST_PIECES:
        return areas
    areas = areas[np.abs(np.log(areas / np.median(areas))) < np.log(ALIKE)]
    return np.asarray(areas if areas.sum() >= PLAIN * mask.sum() else areas[:0])


def _pieces(mask: Mask) -> NDArray[np.int32]:
    """Each one's box and area."""
    return np.asarray(cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)[2][1:])
