"""What a session asks the segmenter for, and the masks that come back."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AliasChoices, Field

from ..masks.distances import DistanceFields
from ..masks.geometry import Box, Shape
from ..masks.patch import MaskPatch
from ..values import Array, Value
from .clicks import Click
from .segmentation import Ranking

Window = tuple[int, int, int, int]  # a box of whole pixels

ZOOM_STEP = 3  # how many times narrower a window is than the one before
SIZE_BANDS = 8
"""Band b of a density holds objects of 2**-(b+1) to 2**-b of the image's longer side."""


class WindowRequest(Value):
    """Look at `window` of the image, and find the objects in `boxes`, or survey it if none."""

    turn: int  # how many answers stood when this was asked
    window: Window
    boxes: list[Box] = []
    clicks: list[Click] = []  # to go with each box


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
