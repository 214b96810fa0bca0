"""Masks and boxes as an imperfect hand makes them, for training, planted tasks and simulations."""

import cv2
import numpy as np

from .geometry import Box, Mask, bounding_box
from .overlap import jaccard
from .polygons import Ring, fill

OUTLINE_VERTICES = 12
SLIP = {"expert": 0.0, "crowd": 0.03, "careless": 0.25}  # as a share of the object's extent


def rough_box(reference: Mask, slip: float, rng: np.random.Generator) -> Box:
    x, y, width, height = bounding_box(reference)
    corners = _slipped(np.array([[x, y], [x + width, y + height]], float), reference, slip, rng)
    near = np.minimum(corners.min(axis=0), np.array(reference.shape[::-1]) - 1)
    size = np.maximum(corners.max(axis=0) - near, 1)
    return float(near[0]), float(near[1]), float(size[0]), float(size[1])


def rough_outline(reference: Mask, slip: float, rng: np.random.Generator) -> Mask:
    ring = _slipped(simplify(reference, OUTLINE_VERTICES), reference, slip, rng)
    rows, columns = reference.shape
    return fill([ring.tolist()], (rows, columns))


def _slipped(points: Ring, reference: Mask, slip: float, rng: np.random.Generator) -> Ring:
    extent = np.array(bounding_box(reference)[2:])
    moved = points + rng.normal(size=points.shape) * slip * extent
    return np.asarray(np.clip(moved, 0, reference.shape[::-1]))


def simplify(mask: Mask, vertices: int) -> Ring:
    """The largest part's outline, less the corners that matter least (Visvalingam-Whyatt)."""
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    contour = max(contours, key=cv2.contourArea)
    ring: Ring = cv2.approxPolyDP(contour, len(contour) / 1000, closed=True)[:, 0] + 0.5
    if len(ring) < 3:
        x, y, w, h = bounding_box(mask)
        return np.array([[x, y], [x + w, y], [x + w, y + h], [x, y + h]], float)
    while len(ring) > vertices:
        back, ahead = np.roll(ring, 1, axis=0) - ring, np.roll(ring, -1, axis=0) - ring
        corner_areas = np.abs(back[:, 0] * ahead[:, 1] - back[:, 1] * ahead[:, 0])
        ring = np.delete(ring, corner_areas.argmin(), axis=0)
    return ring


def deform(reference: Mask, wanted: float, rng: np.random.Generator) -> Mask:
    """Warp a mask by a smooth random field, just far enough to reach a Jaccard index."""
    if wanted >= 1 or not reference.any():
        return reference
    x, y, width, height = bounding_box(reference)
    window = np.s_[
        max(y - height // 2 - 2, 0) : y + 3 * height // 2 + 2,
        max(x - width // 2 - 2, 0) : x + 3 * width // 2 + 2,
    ]
    part = reference[window]
    rows, columns = part.shape
    field = rng.normal(size=(7, 7, 2)) + rng.normal(size=2) / 2
    field = cv2.resize(field.astype(np.float32), (columns, rows), interpolation=cv2.INTER_CUBIC)
    field *= np.array([width, height], np.float32)
    grid = np.dstack(np.meshgrid(np.arange(columns), np.arange(rows))).astype(np.float32)
    source = part.astype(np.uint8) * 255

    closest, least_error = part, 1 - wanted
    gentle, harsh = np.log(1e-3), np.log(4.0)
    for _ in range(12):
        middle = (gentle + harsh) / 2
        moved = grid + field * np.float32(np.exp(middle))
        warped = cv2.remap(source, moved, None, cv2.INTER_LINEAR) >= 128
        error = jaccard(warped, part) - wanted
        if abs(error) < least_error:
            closest, least_error = warped, abs(error)
        if least_error < 0.003:
            break
        gentle, harsh = (middle, harsh) if error > 0 else (gentle, middle)
    deformed = np.zeros_like(reference)
    deformed[window] = closest
    return deformed
