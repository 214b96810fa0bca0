"""Where a detector sees everyday objects. A session does without, if there is none to be had."""

import logging
from functools import cache

import numpy as np

from ...common.arrays import Singles
from ...common.errors import ModelUnavailable
from ...common.imaging.picture import Picture
from ...common.settings import Settings
from ..networks.detr import detect, load_detr

MOST_DETECTIONS = 48
LEAST_SCORE = 0.05

_log = logging.getLogger(__name__)


def detections_in(picture: Picture) -> Singles:
    """(n, 5): each box's left, top, right and bottom in pixels, and its score."""
    if not _has_detector():
        return np.empty((0, 5), np.float32)
    corners, scores = detect(picture.pixels)
    kept = np.argsort(-scores, kind="stable")[:MOST_DETECTIONS]
    kept = kept[scores[kept] >= LEAST_SCORE]
    pixels = corners[kept] * np.tile(picture.shape[::-1], 2)
    return np.column_stack([pixels, scores[kept]]).astype(np.float32)


@cache
def _has_detector() -> bool:
    """Asked once, so that a machine that is offline waits for the hub only once."""
    if Settings().detr_model == "none":
        return False
    try:
        load_detr()
    except ModelUnavailable as error:
        _log.warning(
            "Sessions will take more answers, since %s could not be loaded (%s). "
            "Set MASKWRIGHT_DETR_MODEL to a folder that holds it, or to none.",
            Settings().detr_model,
            str(error.__cause__).partition("\n")[0],
        )
        return False
    return True
