"""Jaccard indices of boxes, and of many masks at once."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .masks import Mask


def shared_areas(masks: Mask) -> NDArray[np.float32]:
    """The pixels that each pair of (n, rows, columns) masks share. The diagonal holds areas."""
    packed = np.packbits(masks.reshape(len(masks), -1), axis=1)
    words = np.pad(packed, ((0, 0), (0, -packed.shape[1] % 8))).view(np.uint64)
    return np.asarray(np.bitwise_count(words[:, None] & words).sum(axis=2), np.float32)


def overlaps(shared: NDArray[np.float32]) -> NDArray[np.float32]:
    """The Jaccard index of each pair, from `shared_areas`."""
    areas = shared.diagonal()
    return np.asarray(shared / np.maximum(areas[:, None] + areas - shared, 1))


def box_overlaps(first: ArrayLike, second: ArrayLike) -> NDArray[np.float64]:
    """The Jaccard index of boxes, as x, y, width, height along the last axis. It broadcasts."""
    a, b = np.asarray(first, np.float64), np.asarray(second, np.float64)
    far = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:])
    shared = (far - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(axis=-1)
    return np.asarray(
        shared / (a[..., 2:].prod(axis=-1) + b[..., 2:].prod(axis=-1) - shared + 1e-9)
    )
