"""What SAM sees of a picture, whole or zoomed in, and the masks that it proposes there."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ...common.arrays import Singles
from ...common.imaging.crops import crop_round
from ...common.imaging.picture import CLASSIC_SIDE, WORKING_SIDE, Picture, Pixels, shrink
from ...common.masks.geometry import Box, Mask, Shape
from ...common.masks.patch import MaskPatch
from ..classic.candidates import classic_candidates
from ..networks.sam import SIDE, Embedding, load_network

LEAST_SIDE = 8  # pixels; a narrower picture has no room for an object and its surroundings
SMALL_SIDE = 448  # enough for pictures up to SMALL_PICTURE a side, and a third quicker
SMALL_PICTURE = 256
ZOOM_BELOW = 0.25  # an object that spans less of the picture than this is looked at in a crop
ZOOM_MARGIN, LEAST_ZOOM = 0.5, 48
LEVELS_PER_LOGIT = 16  # how logits are kept as a patch's coverage
SURE = 6.0  # a logit beyond doubt
BOLDNESS = 0.25  # added to logits, since SAM draws masks a little too tight at these sides


@dataclass(eq=False)
class GridCandidate:
    logits: Singles  # over the view's grid; positive is inside
    origin: str
    score: float = 0  # SAM's own estimate of its quality
    output: int = -1  # which of a prompt's four masks it is
    patch: MaskPatch | None = None  # the exact mask, if it was not made on the grid
    votes: int = 1  # how many near-duplicates it stands for

    @cached_property
    def mask(self) -> Mask:
        return self.logits > 0

    @cached_property
    def stability(self) -> float:
        """How little the mask changes with its threshold."""
        tight, loose = (int(np.count_nonzero(self.logits > level)) for level in (0.5, -0.5))
        return tight / max(loose, 1)

    def variant(self, logits: Singles, origin: str) -> "GridCandidate":
        return GridCandidate(logits, origin, self.score, self.output)


@dataclass(frozen=True, eq=False)
class EncodedView:
    """Prompts and grids here span the view, whatever its shape: positions run from 0 to 1."""

    pixels: Pixels
    view: Box  # in pixels of the full image
    image_shape: Shape
    embedding: Embedding
    boldness: float = BOLDNESS

    @classmethod
    def at(cls, picture: Picture, box: Box | None = None) -> Self:
        """Look at the whole picture, unless the object in `box` is too small for that."""
        height, width = picture.shape
        if box and max(box[2] / width, box[3] / height) < ZOOM_BELOW:
            return cls.zoomed(picture, box)
        return cls._of(picture.working, (0, 0, width, height), picture.shape)

    @classmethod
    def zoomed(cls, picture: Picture, box: Box) -> Self:
        pixels, view = crop_round(picture, box, ZOOM_MARGIN, LEAST_ZOOM, WORKING_SIDE)
        return cls._of(pixels, view, picture.shape)

    @classmethod
    def _of(cls, pixels: Pixels, view: Box, image_shape: Shape) -> Self:
        side = SMALL_SIDE if max(pixels.shape) <= SMALL_PICTURE else SIDE
        return cls(pixels, view, image_shape, load_network().encode(pixels, side))

    @property
    def is_whole(self) -> bool:
        return self.view[:1:-1] == self.image_shape

    @property
    def is_featureless(self) -> bool:
        rows = self.pixels.reshape(len(self.pixels), -1)
        is_blank = (rows == rows[0]).all() and (self.pixels[0] == self.pixels[0, 0]).all()
        return min(self.image_shape) < LEAST_SIDE or bool(is_blank)

    @property
    def grid(self) -> Shape:
        return self.embedding.grid

    def prompt(
        self, origin: str, boxes: ArrayLike | None = None, points: ArrayLike | None = None
    ) -> list[GridCandidate]:
        """SAM's four masks for each prompt."""
        size = np.array(self.pixels.shape[1::-1])
        logits, scores, _ = load_network().decode(
            self.embedding,
            None if boxes is None else np.asarray(boxes) * np.tile(size, 2),
            None if points is None else np.asarray(points) * size,
        )
        logits += self.boldness
        return [
            GridCandidate(logits[at], origin, float(scores[at]), at[1])
            for at in np.ndindex(scores.shape)
        ]

    def locate(self, box: Box) -> Singles:
        """Turn a box in pixels of the full image into a prompt."""
        left, top, width, height = self.view
        shares = (np.array(box) - (left, top, 0, 0)) / (width, height, width, height)
        return np.asarray(shares, np.float32)

    def adopt(self, patch: MaskPatch, origin: str) -> GridCandidate:
        """Bring a mask that was made some other way onto the grid."""
        return GridCandidate(logits_of(patch, self.grid, self.view), origin, patch=patch)

    def patch(self, candidate: GridCandidate) -> MaskPatch:
        return candidate.patch or patch_of(candidate.logits, self.image_shape, self.view)


def patch_of(logits: Singles, image_shape: Shape, view: Box) -> MaskPatch:
    coverage = cv2.add(logits * LEVELS_PER_LOGIT, 127.5, dtype=cv2.CV_8U)
    return MaskPatch.of(coverage, image_shape, view)


def logits_of(patch: MaskPatch, grid: Shape, view: Box) -> Singles:
    return np.where(patch.render(grid, view), np.float32(SURE), np.float32(-SURE))


def classic(encoded: EncodedView) -> list[GridCandidate]:
    masks = classic_candidates(shrink(encoded.pixels, CLASSIC_SIDE))
    return [
        encoded.adopt(MaskPatch.of(mask, encoded.image_shape, encoded.view), name)
        for name, mask in masks.items()
    ]
