"""What a person's clicks ask of the segmenter."""

from ..masks.geometry import Box
from ..masks.patch import MaskPatch
from ..values import Value

Click = tuple[float, float, int]  # x, y, and 1 on the object or 0 off it

MAX_CLICKS = 32  # on one object


class ClickRequest(Value):
    """All that the mask depends on, apart from the picture."""

    clicks: list[Click] = []  # in the order in which they were made
    box: Box | None = None
    mask: MaskPatch | None = None  # from before these clicks
    object_side: float | None = None  # the root of the area of a typical object, if it is known
