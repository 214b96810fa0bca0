"""Clicks as CVAT and Label Studio answer them: stock SAM 2.1, on the whole image at 1024 px."""

import cv2
import numpy as np

from ...common.arrays import Singles
from ...common.imaging.picture import Picture
from ...common.masks.patch import MaskPatch
from ...common.messages.clicks import Click
from ...segmenter.networks.cache import keeping_nothing
from ...segmenter.networks.sam import TRAINED_SIDE, load_network

# As published: an unstable single answer gives way to the best alternative.
STABILITY_MARGIN, STABLE = 0.05, 0.98
LOGIT_LIMIT = 32


class StockClicks:
    """Give it each object's clicks one more at a time, since each mask prompts the next."""

    def __init__(self, picture: Picture) -> None:
        self._shape = picture.shape
        with keeping_nothing():  # these embeddings take 16 MB, and are used once
            self._embedding = load_network().encode(picture.pixels, TRAINED_SIDE)
        self._previous: Singles | None = None

    def __call__(self, clicks: list[Click]) -> MaskPatch:
        marks, is_first = np.array([clicks]), len(clicks) == 1
        [logits], [scores], _ = load_network().decode(
            self._embedding,
            points=marks[..., :2],
            on=marks[..., 2],
            previous=None if is_first else self._previous,
        )
        tight, loose = (np.count_nonzero(logits[0] > sign * STABILITY_MARGIN) for sign in (1, -1))
        chosen = logits[1 + scores[1:].argmax() if is_first or tight < STABLE * loose else 0]
        self._previous = np.clip(chosen[None], -LOGIT_LIMIT, LOGIT_LIMIT)
        return MaskPatch.of(cv2.resize(chosen, self._shape[::-1]) > 0)
