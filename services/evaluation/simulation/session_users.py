"""Simulated users of sessions. Each sees only its own object and the question."""

from dataclasses import dataclass

import numpy as np

from ...common.masks.geometry import Mask, bounding_box
from ...lexicon.model.ellipses import EllipseLexicon, Letters
from ...lexicon.model.questions import Word
from ...local.session import Question
from .ellipse_user import best_ellipse

GOOD_ENOUGH = 0.7  # the F1 score at which a user confirms
IMPRECISION = 0.03  # of the object's extent


@dataclass(frozen=True)
class Device:
    """How answers go wrong."""

    meant_yes: float = 0.0  # the error rates
    meant_no: float = 0.0
    imprecise: bool = False  # the user misplaces the object a little, anew for each answer


STUCK_ON_YES = Device(meant_yes=0, meant_no=1)


class WantedObject:
    """The object that a user has in mind."""

    def __init__(self, mask: Mask) -> None:
        self.mask = mask
        self.box = bounding_box(mask)
        self._ellipses: dict[tuple[int, ...], Letters] = {}

    def f1(self, guess: Mask) -> float:
        both = np.count_nonzero(guess & self.mask)
        return float(2 * both / (np.count_nonzero(guess) + np.count_nonzero(self.mask)))

    def touches(self, region: Mask, dx: int = 0, dy: int = 0) -> bool:
        """Whether any part of the object, once shifted, lies in the region."""
        x, y, width, height = self.box
        left, top = max(x + dx, 0), max(y + dy, 0)
        seen = region[top : max(y + dy + height, 0), left : max(x + dx + width, 0)]
        shifted = self.mask[top - dy :, left - dx :][: seen.shape[0], : seen.shape[1]]
        return bool((seen & shifted).any())

    def ellipse(self, alphabet: tuple[int, ...]) -> Letters:
        if alphabet not in self._ellipses:
            self._ellipses[alphabet] = best_ellipse(self.mask, EllipseLexicon(alphabet))
        return self._ellipses[alphabet]


class User:
    def __init__(self, target: WantedObject, device: Device, seed: int) -> None:
        self._target, self._device = target, device
        self._slips, self._shifts = np.random.default_rng(seed).spawn(2)

    def answer(self, question: Question) -> bool:
        return self.transmit(self._mean(question))

    def transmit(self, meant: bool) -> bool:
        rate = self._device.meant_yes if meant else self._device.meant_no
        return meant != (self._slips.random() < rate)

    def _mean(self, question: Question) -> bool:
        target, geometry = self._target, question.geometry
        if question.kind == "confirm":
            return target.f1(question.region) >= GOOD_ENOUGH
        if isinstance(geometry, Word):
            return target.ellipse(geometry.alphabet) >= geometry.letters
        spread = IMPRECISION * self._device.imprecise * np.array(target.box[2:])
        return target.touches(question.region, *self._shifts.normal(0, spread).round().astype(int))
