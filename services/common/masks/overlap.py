"""Jaccard indices: of two masks, of many at once, and of boxes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .geometry import Box, Mask
from .matching import shared_area
from .patch import MaskPatch
from .rle import Crop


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


def mask_overlap(first: MaskPatch, second: MaskPatch) -> float:
    """Exact, at a cost that grows with the masks and not with their image."""
    a, b = Crop(*first.render_part()), Crop(*second.render_part())
    shared = shared_area(a, b)
    union = np.count_nonzero(a.mask) + np.count_nonzero(b.mask) - shared
    return float(shared / union) if union else 1.0


def best_fit(box: Box, others: Sequence[Box]) -> float:
    """The box's greatest overlap with any of the others."""
    return float(box_overlaps(box, others).max()) if others else 0.0
