"""Jaccard indices: of two masks, of many at once, and of boxes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .geometry import Box, Mask
from .patch import MaskPatch


def shared_areas(masks: Mask) -> NDArray[np.float32]:
    """The pixels that each pair of (n, rows, columns) masks share. The diagonal holds areas."""
    packed = np.packbits(masks.reshape(len(masks), -1), axis=1)
    words = np.pad(packed, ((0, 0), (0, -packed.shape[1] % 8))).view(np.uint64)
    return np.asarray(np.bitwise_count(words[:, None] & words).sum(axis=2), np.float32)


def overlaps(shared: NDArray[np.float32]) -> NDArray[np.float32]:
    """The Jaccard index of each pair, from `shared_areas`."""
    areas = shared.diagonal()
    return np.asarray(shared / np.maximum(areas[:, None] + areas - shared, 1))


def box_overlaps(first: ArrayLike, second: ArrayLike) -> NDArray[np.floating]:
    """The Jaccard index of boxes, as x, y, width, height along the last axis. It broadcasts."""
    x, y, width, height = np.moveaxis(np.asarray(first), -1, 0)
    other_x, other_y, other_width, other_height = np.moveaxis(np.asarray(second), -1, 0)
    across = np.minimum(x + width, other_x + other_width) - np.maximum(x, other_x)
    down = np.minimum(y + height, other_y + other_height) - np.maximum(y, other_y)
    shared = np.maximum(across, 0) * np.maximum(down, 0)
    return np.asarray(shared / (width * height + other_width * other_height - shared + 1e-9))


def jaccard(first: Mask, second: Mask) -> float:
    """Intersection over union. Two empty masks agree fully."""
    union = np.count_nonzero(first | second)
    return float(np.count_nonzero(first & second) / union) if union else 1.0


_GRID = (128, 128)


def mask_overlap(first: MaskPatch, second: MaskPatch) -> float:
    view = _spanning([first.window, second.window])
    return jaccard(first.render(_GRID, view), second.render(_GRID, view))


def best_fit(box: Box, others: Sequence[Box]) -> float:
    """The box's greatest overlap with any of the others."""
    return float(box_overlaps(box, others).max()) if others else 0.0


def _spanning(boxes: Sequence[Box]) -> Box:
    left, top = min(box[0] for box in boxes), min(box[1] for box in boxes)
    right, bottom = max(box[0] + box[2] for box in boxes), max(box[1] + box[3] for box in boxes)
    return left, top, right - left, bottom - top
