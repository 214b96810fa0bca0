"""What a detector's boxes add to the masks' prior."""

from collections.abc import Sequence

import numpy as np

from ...common.arrays import Floats, Singles
from ...common.messages.windows import WindowCandidates
from .corners import corners_of, overlaps_of_corners

DETECTED_WEIGHT = 4  # of a sure box. More would favour everyday objects at the cost of all others
_BOX_FIT = 6  # the power of a mask's overlap with a box
_NO_MASK = 0.005  # a box whose masks' claims add up to less than this gives them little


def detected_weights(
    candidates: Sequence[WindowCandidates], reaches: Singles, claims: Floats
) -> Floats:
    """Each box's weight, shared among the masks that fit it, whenever they were proposed."""
    seen = [batch.detections for batch in candidates if batch.detections is not None]
    if not seen:
        return np.zeros_like(claims)
    corners, scores = seen[0][:, :4], seen[0][:, 4]
    claims = claims * overlaps_of_corners(corners, corners_of(reaches)) ** _BOX_FIT
    shares = claims / (claims.sum(axis=1, keepdims=True) + _NO_MASK)
    return np.asarray(DETECTED_WEIGHT * scores**2 @ shares)
