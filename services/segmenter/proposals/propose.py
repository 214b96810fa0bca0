"""Masks for a session: a survey of a window, or the objects in some boxes."""

from collections.abc import Callable
from functools import lru_cache, partial
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from ...common.arrays import Singles
from ...common.imaging.picture import Picture, Pixels
from ...common.masks.geometry import Shape
from ...common.masks.patch import MaskPatch
from ...common.messages.windows import Window, WindowCandidates, WindowRequest
from ..networks.sam import Decoded, load_network
from .detections import detections_in
from .objectness import (
    WindowFeatures,
    load_weights,
    mask_inputs,
    object_chances,
    object_density,
    soft_masks,
)

WHOLE_POINTS, ZOOMED_POINTS = 96, 32
GPU_DENSITY = 4  # a GPU surveys with this many times the points
MOST_MASKS = 128
LEAST_CHANCE = 0.002
SAME_MASK = 0.9  # a Dice score
FULLER = 0.4  # added to SAM's logits, since people outline objects more generously
PATCH_SIDE = 64  # small masks are interpolated up to this, for a precise edge

# A picture's recent features go when it does, so that a worker keeps no old photo's pixels.
_FEATURES: WeakKeyDictionary[Picture, Callable[[Window], WindowFeatures]] = WeakKeyDictionary()


def propose(picture: Picture, request: WindowRequest) -> WindowCandidates:
    network, features = load_network(), _features(picture, request.window)
    rated = partial(_rated, features, request.window, picture.shape)
    if request.boxes:
        x, y, _, _ = request.window
        boxes = np.subtract(request.boxes, (x, y, 0, 0))
        clicks = np.tile(np.reshape(request.clicks, (-1, 3)) - (x, y, 0), (len(boxes), 1, 1))
        marks = clicks[..., :2] if request.clicks else None
        decoded = network.decode(features.embedding, boxes, marks, clicks[..., 2])
        return WindowCandidates.of(request, *rated(decoded))

    density = object_density(features, load_weights())
    count = ZOOMED_POINTS if features.zoomed else WHOLE_POINTS
    count *= GPU_DENSITY if network.engine.batch_size > 1 else 1
    points = likely_centres(density, count) * request.window[2:]
    masks, chances = rated(network.decode(features.embedding, points=points))
    if features.zoomed:
        return WindowCandidates.of(request, masks, chances)

    detections = detections_in(picture)
    if len(detections):
        boxes = np.hstack([detections[:, :2], detections[:, 2:4] - detections[:, :2]])
        more_masks, more_chances = rated(network.decode(features.embedding, boxes))
        masks, chances = masks + more_masks, chances + more_chances
    found = WindowCandidates.of(request, masks, chances, density)
    return found.model_copy(update={"detections": detections})


def likely_centres(density: Singles, count: int) -> Singles:
    """Points (x, y), as parts of the window, at the likeliest objects of every size in turn."""
    bands, size, _ = density.shape
    radii = np.maximum(0.16 * size * 2.0 ** -np.arange(0.5, bands), 0.8)[:, None, None]
    worth = (density * radii**2).astype(np.float32)
    offsets = np.arange(1 - size, size) ** 2
    spared = 1 - np.exp(-(offsets[:, None] + offsets) / (2 * radii**2)).astype(np.float32)
    points: Singles = np.empty((count, 2), np.float32)
    for point in points:
        _, row, column = np.unravel_index(worth.argmax(), worth.shape)
        point[:] = column + 0.5, row + 0.5
        top, left = size - 1 - row, size - 1 - column
        worth *= spared[:, top : top + size, left : left + size]
    return points / np.float32(size)


def cut_off(soft: Singles, window: Window, shape: Shape) -> np.ndarray:
    """Which masks run into a side of the window that is not a side of the image."""
    x, y, width, height = window
    sides = np.array([soft[:, :, 0], soft[:, 0], soft[:, :, -1], soft[:, -1]]).max(axis=2) > 0.5
    is_inner = [x > 0, y > 0, x + width < shape[1], y + height < shape[0]]
    return np.asarray(sides[is_inner].any(axis=0))


def _features(picture: Picture, window: Window) -> WindowFeatures:
    if picture not in _FEATURES:
        _FEATURES[picture] = lru_cache(maxsize=4)(partial(_encode_window, picture.pixels))
    return _FEATURES[picture](window)


def _encode_window(pixels: Pixels, window: Window) -> WindowFeatures:
    x, y, width, height = window
    is_zoomed = (height, width) != pixels.shape[:2]
    return WindowFeatures.of(pixels[y : y + height, x : x + width], is_zoomed, load_weights())


def _rated(
    features: WindowFeatures, window: Window, shape: Shape, decoded: Decoded
) -> tuple[list[MaskPatch], list[float]]:
    """The distinct masks, likeliest first, and the chance that each is a whole object."""
    soft = soft_masks(decoded)
    chances = object_chances(mask_inputs(features, decoded, soft), load_weights())
    chances[cut_off(soft, window, shape)] = 0
    patches = {
        index: patch
        for index in _distinct(soft, chances)
        if (patch := _patch(decoded, index, window, shape))
    }
    return list(patches.values()), chances[list(patches)].tolist()


def _distinct(soft: Singles, chances: Singles) -> list[int]:
    """The likeliest masks, without those that nearly repeat a likelier one."""
    sequence = np.argsort(-chances, kind="stable")[: 3 * MOST_MASKS]
    sequence = sequence[chances[sequence] >= LEAST_CHANCE]
    flat = soft.reshape(len(soft), -1)[sequence]
    shared = flat @ flat.T
    same = 2 * shared > SAME_MASK * np.add.outer(shared.diagonal(), shared.diagonal())
    kept: list[int] = []
    for rank in range(len(sequence)):
        if not same[rank, kept].any():
            kept.append(rank)
    return [int(index) for index in sequence[kept[:MOST_MASKS]]]


def _patch(decoded: Decoded, index: int, window: Window, shape: Shape) -> MaskPatch | None:
    """One mask without its stray specks, which would mislead every question about its extent."""
    logits = decoded.logits[divmod(index, 4)] + FULLER
    count, labels, stats, _ = cv2.connectedComponentsWithStats((logits > 0).view(np.uint8))
    if count == 1:
        return None
    areas = stats[1:, cv2.CC_STAT_AREA]
    is_speck = np.append(False, areas < 0.1 * areas.max())
    boxes = stats[1:][~is_speck[1:]]
    left, top = np.maximum(boxes[:, :2].min(axis=0) - 2, 0)
    right, bottom = np.minimum((boxes[:, :2] + boxes[:, 2:4]).max(axis=0) + 2, len(logits))
    part = np.s_[top:bottom, left:right]
    crop = np.where(is_speck[labels[part]], -logits[part], logits[part])

    zoom = max(1, PATCH_SIDE // max(crop.shape))
    coverage = np.clip(128 + 16 * cv2.resize(crop, None, fx=zoom, fy=zoom), 0, 255).astype(np.uint8)
    if coverage.max() < 128:
        return None
    x, y, width, height = window
    across, down = width / len(logits), height / len(logits)
    spanned = (x + left * across, y + top * down, (right - left) * across, (bottom - top) * down)
    return MaskPatch.of(coverage, shape, spanned)
