"""A compact form of a mask, which can be drawn at any size."""

from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from ..values import Array, Value
from .geometry import Box, Mask, Shape, bounding_box


def resize_mask(mask: Mask, shape: Shape) -> Mask:
    """Resample a mask with smooth edges."""
    return mask if mask.shape == shape else MaskPatch.of(mask).render(shape)


class MaskPatch(Value):
    """A mask kept at the resolution that it was made at, over only the window that holds it."""

    coverage: Array  # uint8 (rows, columns), stretched over `window`; 128 and above is inside
    window: Box  # in pixels of the full image
    image_shape: Shape

    @classmethod
    def of(
        cls,
        mask: Mask | NDArray[np.uint8],
        image_shape: Shape | None = None,
        window: Box | None = None,
    ) -> Self:
        """Keep a boolean mask, or a 0-255 coverage map, that spans `window` (or the image)."""
        rows, columns = mask.shape
        height, width = image_shape = image_shape or (rows, columns)
        left, top, across, down = window or (0, 0, width, height)
        is_binary = mask.dtype == np.bool_
        x, y, w, h = bounding_box(mask.astype(bool, copy=False) if is_binary else mask >= 128)
        # The margin lets interpolation find the same edge as it would in the uncropped mask.
        x0, y0 = max(x - 2, 0), max(y - 2, 0)
        x1, y1 = min(x + w + 2, columns), min(y + h + 2, rows)
        coverage = mask[y0:y1, x0:x1].astype(np.uint8) * np.uint8(255 if is_binary else 1)
        sx, sy = across / columns, down / rows
        cropped = (left + x0 * sx, top + y0 * sy, (x1 - x0) * sx, (y1 - y0) * sy)
        return cls(coverage=coverage, window=cropped, image_shape=image_shape)

    @classmethod
    def empty(cls, image_shape: Shape) -> Self:
        return cls.of(np.zeros((1, 1), bool), image_shape)

    def render(self, shape: Shape | None = None, view: Box | None = None) -> Mask:
        """Draw the mask over `view` (default: the image) at `shape` (default: full size)."""
        part, left, top = self.render_part(shape, view)
        mask = np.zeros(shape or self.image_shape, bool)
        mask[top : top + part.shape[0], left : left + part.shape[1]] = part
        return mask

    def render_part(
        self, shape: Shape | None = None, view: Box | None = None
    ) -> tuple[Mask, int, int]:
        """Only the part of `render` that the window covers, with its left and top."""
        height, width = self.image_shape
        rows, columns = shape or self.image_shape
        view_x, view_y, view_width, view_height = view or (0, 0, width, height)
        sx, sy = columns / view_width, rows / view_height
        x, y, w, h = self.window
        x, y, w, h = (x - view_x) * sx, (y - view_y) * sy, w * sx, h * sy
        x0, y0 = max(round(x), 0), max(round(y), 0)
        x1, y1 = min(round(x + w), columns), min(round(y + h), rows)
        if x1 <= x0 or y1 <= y0:
            return np.zeros((0, 0), bool), 0, 0
        if (x, y, h, w) == (x0, y0, *self.coverage.shape):
            return self.coverage[: y1 - y0, : x1 - x0] >= 128, x0, y0
        step_x, step_y = self.coverage.shape[1] / w, self.coverage.shape[0] / h
        to_source = [
            [step_x, 0, (x0 + 0.5 - x) * step_x - 0.5],
            [0, step_y, (y0 + 0.5 - y) * step_y - 0.5],
        ]
        drawn = cv2.warpAffine(
            self.coverage,
            np.array(to_source),
            (x1 - x0, y1 - y0),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return drawn >= 128, x0, y0


def extent(mask: MaskPatch) -> Box:
    """The mask's tight box in the image."""
    left, top, width, height = mask.window
    rows, columns = mask.coverage.shape
    x, y, w, h = bounding_box(mask.coverage >= 128)
    across, down = width / columns, height / rows
    sides = left + x * across, top + y * down, w * across, h * down
    return round(sides[0], 1), round(sides[1], 1), round(sides[2], 1), round(sides[3], 1)
