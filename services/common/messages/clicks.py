"""What a person's clicks ask of the segmenter."""

from ..masks.geometry import Box
from ..masks.patch import MaskPatch
from ..masks.rle import Rle
from ..values import Value

Click = tuple[float, float, int]  # x, y, and 1 on the object or 0 off it

MAX_CLICKS = 32  # on one object


class ClickRequest(Value):
    """All that the mask depends on, apart from the picture."""

    clicks: list[Click] = []  # in the order in which they were made
    box: Box | None = None
    mask: MaskPatch | None = None  # from before these clicks
    object_side: float | None = None  # the root of the area of a typical object, if it is known

    @property
    def is_empty(self) -> bool:
        return not (self.clicks or self.box)


class Assist(Value):
    """A click request on its way from the gateway to a worker."""

    image: str
    request: ClickRequest  # without its mask, which the gateway does not decode
    mask: Rle | None = None
    split: bool = False
    focus: Box | None = None  # where clicks are expected, if not anywhere
    is_likely: bool = True  # False if the task may well be done without any click
    reply_to: str | None = None  # a channel; with none, this only asks for the encoding


class Assisted(Value):
    masks: list[Rle] = []
    error: tuple[int, str, str] | None = None  # status, code and message
