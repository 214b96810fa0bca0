"""How far two masks or boxes agree, at a cost that does not grow with the image."""

from collections.abc import Sequence

from ..common.masks import Box, MaskPatch, bounding_box, jaccard
from ..common.overlaps import box_overlaps

_GRID = (128, 128)


def mask_overlap(first: MaskPatch, second: MaskPatch) -> float:
    view = _spanning([first.window, second.window])
    return jaccard(first.render(_GRID, view), second.render(_GRID, view))


def best_fit(box: Box, others: Sequence[Box]) -> float:
    """The box's greatest overlap with any of the others."""
    return float(box_overlaps(box, others).max()) if others else 0.0


def extent(mask: MaskPatch) -> Box:
    """The mask's tight box in the image."""
    left, top, width, height = mask.window
    rows, columns = mask.coverage.shape
    x, y, w, h = bounding_box(mask.coverage >= 128)
    across, down = width / columns, height / rows
    sides = left + x * across, top + y * down, w * across, h * down
    return round(sides[0], 1), round(sides[1], 1), round(sides[2], 1), round(sides[3], 1)


def _spanning(boxes: Sequence[Box]) -> Box:
    left, top = min(box[0] for box in boxes), min(box[1] for box in boxes)
    right, bottom = max(box[0] + box[2] for box in boxes), max(box[1] + box[3] for box in boxes)
    return left, top, right - left, bottom - top
