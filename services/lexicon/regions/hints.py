"""What a box or a point says about which object is meant."""

import numpy as np

from ...common.arrays import Floats, Singles
from ...common.masks.distances import DistanceFields
from ...common.masks.geometry import Shape
from ...common.masks.hints import Hint
from ...common.masks.overlap import box_overlaps
from ..model.hints import centre_of
from .corners import boxes_of, corners_of
from .likelihood import DISC, masks_touch
from .particles import Prior

BOX_FIT = 4  # the power of a mask's overlap with the box, which its prior is multiplied by
_UNPROPOSED = 0.1  # the particles' weight, where a sure mask that fits has 0.5

# Most hints are careful, some are loose, and a few only point the way.
_SLACKS, _SLACK_SHARES = np.array([1.0, 4.0, 15.0]), np.array([0.85, 0.13, 0.02])
# The spreads of a particle's state: its centre as a part of its extent, its size, aspect and lean.
_IN_A_BOX = np.array([0.03, 0.07, 0.1, 0.4])
_AT_A_POINT = np.array([0.25, 1.5, 0.8, 0.4])
_USUAL_SIZE = 3.2  # octaves below the image's longer side


class HintedPrior(Prior):
    """Objects about a hint: a mixture of normal distributions over the particles' states."""

    def __init__(self, shape: Shape, hint: Hint) -> None:
        super().__init__(shape, None)
        self.objects = _UNPROPOSED
        self._sides = np.array(shape[::-1])[:, None]
        if hint.box:
            width, height = np.maximum(hint.box[2:], 1)
            size, aspect = np.log2(max(shape) / np.sqrt(width * height)), np.log(width / height)
            self._spreads, self._loosens = _IN_A_BOX, np.array([1, 1, 1, 1, 0])[:, None]
        else:
            size, aspect = _USUAL_SIZE, 0
            self._spreads, self._loosens = _AT_A_POINT, np.array([0.5, 0.5, 0, 0, 0])[:, None]
        self._mean = np.array([*np.divide(centre_of(hint), shape[::-1]), size, aspect, 0])[:, None]

    def draw(self, count: int, rng: np.random.Generator) -> Singles:
        steps = rng.normal(size=(5, count))
        steps *= rng.choice(_SLACKS, count, p=_SLACK_SHARES) ** self._loosens
        sizes = self._mean[2] + self._spreads[1] * steps[2]
        return np.asarray(self._mean + steps * self._spreads_at(sizes), np.float32)

    def density(self, states: Singles) -> Floats:
        spreads = self._spreads_at(states[2]) * _SLACKS[:, None, None] ** self._loosens
        squares = (((states - self._mean) / spreads) ** 2).sum(axis=1)
        return np.asarray(_SLACK_SHARES @ (np.exp(-squares / 2) / spreads.prod(axis=1)))

    def _spreads_at(self, sizes: Floats | Singles) -> Floats:
        extents = max(self.shape) * np.exp2(-sizes) * np.exp(self._mean[3] * [[0.5], [-0.5]])
        centre = (self._spreads[0] * extents + self.pixel) / self._sides
        return np.vstack([centre, self._spreads[1:, None].repeat(len(sizes), axis=1)])


def fits(hint: Hint, masks: DistanceFields) -> Floats:
    """How well each mask goes with the hint, from 0 to 1."""
    if hint.box:
        boxes = boxes_of(corners_of(masks.reaches()))
        return np.asarray(box_overlaps(boxes, np.array(hint.box)) ** BOX_FIT, np.float64)
    dot = np.array([(DISC, *centre_of(hint), 1)], np.float32)
    softness = np.full(len(masks.areas), 0.02)
    touches = masks_touch(masks.extremes, masks.frames, masks.fields, dot, np.float32(1), softness)
    return np.asarray(touches[0], np.float64)
