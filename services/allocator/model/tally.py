"""Panoptic quality, estimated from sums that stay right after every change to an item or a view."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from ...common.values import Value
from .items import Item

UNIT = 10**9  # stored sums are whole numbers of these parts, so that they never drift


class CountCorrection(Value):
    """What a batch's answers have shown about the computer's counts."""

    false: float = 1  # false objects, for each that it expects
    missed: float = 1  # likewise
    overlooked: float = 0  # errors that people leave, for each that they mend
    precision: float = 0  # what an audit adds to these two
    recall: float = 0


class Score(NamedTuple):
    precision: float
    recall: float
    jaccard: float

    @property
    def quality(self) -> float:
        return self.jaccard * 2 * self.precision * self.recall / (self.precision + self.recall or 1)


class Tally(NamedTuple):
    """Expected numbers of objects."""

    found: float = 0  # items that nobody has removed
    real: float = 0  # those of them that match an object
    missed: float = 0  # in views that nobody has looked over
    mended_false: float = 0  # by the latest person to look over each of the others
    mended_missed: float = 0

    @classmethod
    def of(cls, item: Item) -> Self:
        return cls(found=item.is_present, real=item.chance)

    @classmethod
    def read(cls, sums: Mapping[str, str]) -> Self:
        return cls(*(int(sums.get(f"tally:{name}", 0)) / UNIT for name in cls._fields))

    def sums(self) -> dict[str, int]:
        """What it adds to its batch's."""
        return {f"tally:{name}": round(value * UNIT) for name, value in self._asdict().items()}

    def real_and_true(self, correction: CountCorrection) -> tuple[float, float]:
        """How many items match an object, and how many objects there are."""
        more_false = (correction.false - 1) * (self.found - self.real)
        more_false = min(more_false + correction.overlooked * self.mended_false, self.real)
        missed = correction.missed * self.missed + correction.overlooked * self.mended_missed
        return self.real - more_false, self.real - more_false + missed

    def score(self, summed_quality: float, correction: CountCorrection) -> Score:
        """`summed_quality` is over the items, each weighed by the chance that it is real."""
        real, true = self.real_and_true(correction)
        if real < 1e-6:
            return Score(0, 0, 0)
        shares = (
            real / self.found + correction.precision,
            real / true + correction.recall,
            summed_quality / self.real,
        )
        return Score(*(min(max(share, 0), 1) for share in shares))
