"""Where a hint lies."""

from ...common.masks.geometry import Box, Point, centre
from ...common.masks.hints import Hint


def marked_box(hint: Hint | None) -> Box | None:
    """A point is a box of no size."""
    if hint is None:
        return None
    return (*hint.point, 0, 0) if hint.point else hint.box


def centre_of(hint: Hint) -> Point:
    return centre(marked_box(hint) or (0, 0, 0, 0))
