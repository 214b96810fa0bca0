"""What a file states of an item, and what the predictor finds wrong with it."""

from typing import Self

from ..masks.geometry import Box
from ..values import Array, Value


class Claim(Value):
    """What came with an item, apart from its mask."""

    category: str = ""
    box: Box | None = None  # only one that the file states, never one worked out from the mask
    imported: bool = True  # False if the mask is the computer's, made from a box or point
    is_crowd: bool = False  # it holds many objects, so it is compared with no other item


class Finding(Value):
    """An item's quality, once it has been held against everything else that is known."""

    quality: float
    low: float
    high: float
    problem: str = ""  # a word or two, or nothing if the item looks right
    category: str = ""
    appearance: Array | None = None  # for the comparison with its category, which drops it

    def lowered(self, share: float, problem: str = "") -> Self:
        """With only `share` of its quality left. A `problem` replaces any earlier one."""
        figures = {name: getattr(self, name) * share for name in ("quality", "low", "high")}
        return self.model_copy(update=figures | {"problem": problem or self.problem})
