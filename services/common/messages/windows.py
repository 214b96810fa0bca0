"""What a session asks the segmenter for, and the masks that come back."""

from collections.abc import Iterable
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import AliasChoices, Field

from ..masks.geometry import Box, Shape
from ..masks.patch import MaskPatch
from ..values import Array, Value
from .clicks import Click
from .segmentation import Ranking

Window = tuple[int, int, int, int]  # a box of whole pixels

_ANGLES = np.arange(16) * np.pi / 8
DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1).round(6).astype(np.float32)
"""The unit vectors (x, y) along which a mask's reach is measured: right, then clockwise."""

ZOOM_STEP = 3  # how many times narrower a window is than the one before

FIELD_SIDE = 32
FIELD_STEPS = 200  # a field counts distance in these parts of its frame's longer side
_TRACING_SIDE = 64

SIZE_BANDS = 8
"""Band b of a density holds objects of 2**-(b+1) to 2**-b of the image's longer side."""


class WindowRequest(Value):
    """Look at `window` of the image, and find the objects in `boxes`, or survey it if none."""

    turn: int  # how many answers stood when this was asked
    window: Window
    boxes: list[Box] = []
    clicks: list[Click] = []  # to go with each box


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


class WindowCandidates(Value):
    """The segmenter's reply to a request."""

    request: WindowRequest
    masks: list[MaskPatch]
    chances: list[float]  # how likely each mask is to be a whole object that people would name
    # Stored sessions of format 1 have the other name.
    distances: DistanceFields = Field(validation_alias=AliasChoices("distances", "outlines"))
    # From a survey of the whole image: float32 (SIZE_BANDS, rows, columns), the expected number
    # of objects of each size that are centred in each cell.
    density: Array | None = None
    # From the same survey: float32 (n, 5), the left, top, right, bottom and score of each box in
    # which a detector sees an object.
    detections: Array | None = None

    @classmethod
    def of(
        cls,
        request: WindowRequest,
        masks: list[MaskPatch],
        chances: list[float],
        density: NDArray[np.float32] | None = None,
    ) -> Self:
        distances = DistanceFields.trace(masks)
        return cls(
            request=request, masks=masks, chances=chances, distances=distances, density=density
        )


def suggestions_of(rated: Iterable[tuple[MaskPatch, float]]) -> WindowCandidates | None:
    """Masks of the very object that is meant, best first, each with its predicted quality."""
    kept = [(mask, quality) for mask, quality in rated if (mask.coverage >= 128).any()]
    if not kept:
        return None
    request = WindowRequest(turn=0, window=whole_image(kept[0][0].image_shape))
    return WindowCandidates.of(request, [mask for mask, _ in kept], [each for _, each in kept])


def suggestions_from(ranking: Ranking) -> WindowCandidates | None:
    chosen = (ranking.ranked[index] for index in dict.fromkeys([0, *ranking.shortlist]))
    return suggestions_of((candidate.mask, candidate.quality) for candidate in chosen)


def whole_image(shape: Shape) -> Window:
    return 0, 0, shape[1], shape[0]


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
