"""How far masks are from lines and points, in a form that is quick to ask many times."""

from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from ..values import Array, Value
from .patch import MaskPatch

_ANGLES = np.arange(16) * np.pi / 8
DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1).round(6).astype(np.float32)
"""The unit vectors (x, y) along which a mask's reach is measured: right, then clockwise."""
FIELD_SIDE = 32
FIELD_STEPS = 200  # a field counts distance in these parts of its frame's longer side
_TRACING_SIDE = 64


class DistanceFields(Value):
    """Masks reduced to what tells how far each is from a line or a point. One row a mask."""

    extremes: Array  # float32 (n, 16, 2): the furthest point in each of DIRECTIONS
    frames: Array  # float32 (n, 4): the box that each field spans
    fields: Array  # int8 (n, FIELD_SIDE, FIELD_SIDE): distance to the edge, negative inside
    areas: Array  # float32 (n,)

    @classmethod
    def trace(cls, masks: list[MaskPatch]) -> Self:
        """Measure masks, none of which may be empty."""
        count = len(masks)
        distances = cls(
            extremes=np.zeros((count, len(DIRECTIONS), 2), np.float32),
            frames=np.array([mask.window for mask in masks], np.float32).reshape(count, 4),
            fields=np.zeros((count, FIELD_SIDE, FIELD_SIDE), np.int8),
            areas=np.zeros(count, np.float32),
        )
        for row, mask in enumerate(masks):
            distances.extremes[row] = _extremes(mask)
            distances.fields[row] = _distance_field(mask)
            distances.areas[row] = np.mean(mask.coverage >= 128) * mask.window[2] * mask.window[3]
        return distances

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        parts = parts or [cls.trace([])]
        return cls(**{n: np.concatenate([getattr(p, n) for p in parts]) for n in cls.model_fields})

    def reaches(self) -> NDArray[np.float32]:
        """(n, 16): how far each mask goes in each of DIRECTIONS."""
        return np.asarray(np.einsum("mkd,kd->mk", self.extremes, DIRECTIONS))


def _extremes(mask: MaskPatch) -> NDArray[np.float32]:
    inside = (mask.coverage >= 128).view(np.uint8)
    contours, _ = cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    centres = np.concatenate(contours)[:, 0] + 0.5
    edges = centres[(centres @ DIRECTIONS.T).argmax(axis=0)] + DIRECTIONS / 2
    x, y, width, height = mask.window
    cell = width / inside.shape[1], height / inside.shape[0]
    return np.asarray(edges * cell + (x, y), np.float32)


def _distance_field(mask: MaskPatch) -> NDArray[np.int8]:
    _, _, width, height = mask.window
    scale = _TRACING_SIDE / max(width, height)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    inside = (cv2.resize(mask.coverage, size) >= 128).view(np.uint8)
    gap = np.maximum(cv2.distanceTransform(1 - inside, cv2.DIST_L2, 3) - 0.5, 0)
    depth = np.maximum(cv2.distanceTransform(inside, cv2.DIST_L2, 3) - 0.5, 0)
    signed = np.clip(gap - depth, -_TRACING_SIDE, _TRACING_SIDE) * (FIELD_STEPS / _TRACING_SIDE)
    field = cv2.resize(signed, (FIELD_SIDE, FIELD_SIDE))
    return np.asarray(np.clip(field.round(), -127, 127), np.int8)
