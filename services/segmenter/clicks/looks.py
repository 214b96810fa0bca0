"""SAM's view of the part of a tile that holds an object, and the masks that it gives there."""

import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from ...common.arrays import Singles
from ...common.imaging.picture import Picture
from ...common.masks.geometry import Box, Mask, Shape, bounding_box
from ...common.masks.patch import MaskPatch
from ...common.messages.clicks import Click
from ..networks.sam import SIDE, Embedding, load_network
from ..prompted.views import BOLDNESS, logits_of, patch_of
from .tiles import Tile, tile_at

WINDOW = SIDE // 2  # an object that leaves room in so many pixels is decoded in them alone
WINDOW_FILL = 0.6
REMEMBERED = 48  # tiles, at 4 MB each

_CELL = 16
_FAR_OUTSIDE = -10.0  # a logit


@cached(
    LRUCache(REMEMBERED),
    key=lambda picture, tile: (weakref.ref(picture), tile),
    condition=threading.Condition(),  # a click waits for an encoding that is under way
)
def encode_tile(picture: Picture, tile: Tile) -> Embedding:
    x, y, width, height = tile
    is_whole = (height, width) == picture.shape
    pixels = picture.working if is_whole else picture.pixels[y : y + height, x : x + width]
    return load_network().encode(pixels)


@dataclass(frozen=True, eq=False)
class Field:
    """A mask as logits, on a square grid that is stretched over `view`."""

    logits: Singles
    view: Box
    score: float = 0  # SAM's own estimate of its quality

    @cached_property
    def mask(self) -> Mask:
        return self.logits > 0

    @property
    def side(self) -> float:
        """The root of its area, in pixels of the image."""
        area = max(int(self.mask.sum()), 1) * self.view[2] * self.view[3]
        return float(np.sqrt(area) / len(self.logits))

    @property
    def box(self) -> Box | None:
        x, y, width, height = bounding_box(self.mask)
        left, top, across, down = self.view
        sx, sy = across / len(self.mask), down / len(self.mask)
        return (left + x * sx, top + y * sy, width * sx, height * sy) if width else None

    def cells_of(self, clicks: Sequence[Click]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The rows and columns under these clicks."""
        shares = (np.reshape(clicks, (-1, 3))[:, :2] - self.view[:2]) / self.view[2:]
        cells = np.clip(shares * len(self.logits), 0, len(self.logits) - 1).astype(np.intp)
        return cells[:, 1], cells[:, 0]

    def over(self, view: Box, shape: Shape) -> Singles:
        """The logits on another grid."""
        scales = len(self.logits) / np.array(self.view[2:])
        steps = scales * view[2:] / shape[::-1]
        starts = scales * np.subtract(view[:2], self.view[:2]) + steps / 2 - 0.5
        return np.asarray(
            cv2.warpAffine(
                cv2.copyMakeBorder(self.logits, 1, 1, 1, 1, cv2.BORDER_REPLICATE),
                np.column_stack([np.diag(steps), starts + 1]),
                shape[::-1],
                flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
                borderValue=_FAR_OUTSIDE,
            )
        )

    def patch(self, image_shape: Shape) -> MaskPatch:
        return patch_of(self.logits, image_shape, self.view)


@dataclass(frozen=True, eq=False)
class Look:
    view: Box  # in pixels of the image
    embedding: Embedding  # whose prompts are shares of the view

    @classmethod
    def at(cls, picture: Picture, zoom: int, box: Box) -> Self:
        tile = tile_at(picture.shape, zoom, box)
        encoded = encode_tile(picture, tile)
        corner, scales = np.array(tile[:2]), SIDE / np.array(tile[2:])
        extents = scales * box[2:]
        side = WINDOW if extents.max() <= WINDOW_FILL * WINDOW else SIDE
        centre = scales * (box[:2] - corner) + extents / 2
        start = np.clip(np.round((centre - side / 2) / _CELL) * _CELL, 0, SIDE - side).astype(int)
        x, y, width, height = map(float, (*(corner + start / scales), *(side / scales)))
        return cls((x, y, width, height), encoded.window(start[0], start[1], side, (1, 1)))

    @property
    def grid(self) -> Shape:
        return self.embedding.grid

    def adopt(self, mask: MaskPatch) -> Field:
        return Field(logits_of(mask, self.grid, self.view), self.view)

    def adapt(self, field: Field) -> Field:
        if field.view == self.view:
            return field
        return replace(field, logits=field.over(self.view, self.grid), view=self.view)

    def ask(
        self, clicks: Sequence[Click], box: Box | None = None, previous: Field | None = None
    ) -> list[Field]:
        """SAM's single answer, then its three alternatives. `previous` is on this grid."""
        corner, size = np.array(self.view[:2]), np.array(self.view[2:])
        marks = np.reshape(clicks, (1, -1, 3))
        logits, scores, _ = load_network().decode(
            self.embedding,
            boxes=[[*(box[:2] - corner) / size, *box[2:] / size]] if box else None,
            points=(marks[..., :2] - corner) / size if clicks else None,
            on=marks[..., 2],
            previous=previous.logits[None] if previous else None,
        )
        return [
            Field(each + BOLDNESS, self.view, float(score))
            for each, score in zip(logits[0], scores[0], strict=True)
        ]
