"""Cuts an image into views that a person can take in at once."""

from collections.abc import Sequence

from ...common.masks.geometry import Box, centre, holds
from ..model.surveys import View

MOST_IN_VIEW = 48
_MOST_MISSED = 10  # more would outlast an allowance
_LEAST_SIDE = 3  # of a view, in sides of its median object


def divide(view: View, objects: Sequence[Box], most: int = MOST_IN_VIEW) -> list[View]:
    """Halve it until each part is light work, or is too small for its objects."""
    inside = [box for box in objects if holds(view.box, centre(box))]
    x, y, width, height = view.box
    sides = sorted(max(box[2:]) for box in inside)
    is_light = len(inside) <= most and (view.missed <= _MOST_MISSED or not inside)
    if is_light or max(width, height) < 2 * _LEAST_SIDE * max(sides[len(sides) // 2], 1):
        return [view]
    if width >= height:
        halves = [(x, y, width // 2, height), (x + width // 2, y, width - width // 2, height)]
    else:
        halves = [(x, y, width, height // 2), (x, y + height // 2, width, height - height // 2)]
    parts = share_out(view.missed, halves, inside)
    return [each for part in parts for each in divide(part, inside, most)]


def share_out(missed: float, views: Sequence[Box], objects: Sequence[Box]) -> list[View]:
    """Objects are missed mostly where others are found."""
    centres = [centre(box) for box in objects]
    area = sum(width * height for _, _, width, height in views)
    evenly = 1 + len(objects) / 4
    weights = [
        sum(holds(view, each) for each in centres) + evenly * view[2] * view[3] / area
        for view in views
    ]
    return [
        View(box=view, missed=missed * weight / sum(weights))
        for view, weight in zip(views, weights, strict=True)
    ]
