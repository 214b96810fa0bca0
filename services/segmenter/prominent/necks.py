"""Parts touching objects that SAM took for one, at the neck where they meet."""

import cv2
import numpy as np

from ...common.arrays import Singles
from ...common.masks.geometry import Mask
from ..prompted.views import SURE, GridCandidate

NECKS = (0.3, 0.5, 0.65, 0.78, 0.88)  # depths to look for a neck at, as shares of the greatest
LEAST_DEPTH = 4  # cells; a thinner mask's necks are noise
LOBE = 1.08  # how much deeper than its neck a lobe must be
LEAST_CUT = 0.15  # of a mask, for the rest to be a new candidate


def central_lobe(candidate: GridCandidate) -> GridCandidate | None:
    """Of a mask that has several lobes, the one nearest the middle of the picture."""
    depth = _distance(np.pad(candidate.mask, 1, "edge"))[1:-1, 1:-1]
    if not LEAST_DEPTH <= depth.max() < len(depth):
        return None
    radii = np.hypot(*(np.indices(depth.shape, np.float32) - (len(depth) - 1) / 2))
    for neck in NECKS:
        level = neck * depth.max()
        count, cores = cv2.connectedComponents((depth > level).view(np.uint8))
        lobes = [cores == n for n in range(1, count) if depth[cores == n].max() > LOBE * level]
        if len(lobes) < 2:
            continue
        central = lobes.pop(int(np.argmin([radii[lobe].min() for lobe in lobes])))
        lead = (_distance(~np.any(lobes, axis=0)) - _distance(~central)) / 2
        part = candidate.variant(np.minimum(candidate.logits, SURE / 2 * lead), "sam-part")
        if 0 < part.mask.sum() < (1 - LEAST_CUT) * candidate.mask.sum():
            return part
    return None


def _distance(mask: Mask) -> Singles:
    """How far each cell is from the outside."""
    return np.asarray(cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 5))
