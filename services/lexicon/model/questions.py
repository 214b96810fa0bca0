"""What a session shows: its questions, their areas, and its estimate."""

from typing import Literal

import numpy as np
from pydantic import Field

from ...common.arrays import Floats
from ...common.masks.geometry import Box, Mask, Shape
from ...common.masks.patch import MaskPatch
from ...common.values import Value
from .ellipses import EllipseLexicon, Letters
from .options import Alphabet

QuestionKind = Literal["region", "order", "confirm", "judge"]
TEXTS: dict[QuestionKind, str] = {
    "region": "Does any part of your object lie in the highlighted area?",
    "order": "Is your ellipse this one or a later one?",
    "confirm": "Is the highlighted area your object?",
}


class HalfPlane(Value):
    """The points with x * normal[0] + y * normal[1] >= offset."""

    type: Literal["half-plane"] = "half-plane"
    normal: tuple[float, float]
    offset: float

    def render(self, shape: Shape) -> Mask:
        return self.holds(*_pixel_centres(shape))

    def holds(self, xs: Floats, ys: Floats) -> Mask:
        return xs * self.normal[0] >= self.offset - ys * self.normal[1]


class Disc(Value):
    type: Literal["disc"] = "disc"
    x: float
    y: float
    radius: float

    def render(self, shape: Shape) -> Mask:
        return self.holds(*_pixel_centres(shape))

    def holds(self, xs: Floats, ys: Floats) -> Mask:
        return np.asarray((xs - self.x) ** 2 <= self.radius**2 - (ys - self.y) ** 2)


Area = HalfPlane | Disc


def _pixel_centres(shape: Shape) -> tuple[Floats, Floats]:
    return np.arange(0.5, shape[1], dtype=float), np.arange(0.5, shape[0], dtype=float)[:, None]


class MaskArea(Value):
    """An estimate that is offered for confirmation."""

    type: Literal["outline"] = "outline"
    mask: MaskPatch

    def render(self, shape: Shape) -> Mask:
        return self.mask.render(shape)


class Word(Value):
    """An entry of an ellipse lexicon."""

    type: Literal["ellipse"] = "ellipse"
    letters: Letters
    alphabet: Alphabet

    def render(self, shape: Shape) -> Mask:
        return EllipseLexicon(self.alphabet).mask(self.letters, shape)


Geometry = HalfPlane | Disc | MaskArea | Word


class Question(Value):
    number: int  # one more than the length of the log that led to it, so it only grows
    kind: QuestionKind
    geometry: Geometry = Field(discriminator="type")  # `render(image_shape)` gives the region
    view: Box  # the box to zoom to
    # A confirmation keeps the rates that its answer is weighed at, so the log alone decides it.
    error_rates: tuple[float, float] | None = None
    needs_control: bool = True  # after agreeing to this offer, the device must also say no
    is_control: bool = False  # its answer is no, unless the device is stuck
    wording: str | None = None  # of a `judge` question, which is a matter of fact
    image: str | None = None  # if it is about another than the session's

    @property
    def text(self) -> str:
        return self.wording or TEXTS[self.kind]

    @property
    def letters(self) -> Letters | None:
        return self.geometry.letters if isinstance(self.geometry, Word) else None

    @property
    def alphabet(self) -> Alphabet | None:
        return self.geometry.alphabet if isinstance(self.geometry, Word) else None

    @property
    def is_offer(self) -> bool:
        return self.error_rates is not None and self.kind != "judge"

    def repeats(self, other: "Question") -> bool:
        return self.geometry.model_dump_json() == other.geometry.model_dump_json()


class Estimate(Value):
    mask: MaskPatch
    confidence: float  # its expected F1 score, or an ellipse's probability
    letters: Letters | None = None
