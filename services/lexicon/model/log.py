"""The values of a session: its options, its questions, its log and its estimate.

The gateway imports this module, so it stays light. `engine.Dialogue` does the thinking.
"""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ...common.arrays import Floats
from ...common.choices import LexiconName
from ...common.formats.datasets.model import DEFAULT_CATEGORY
from ...common.masks.geometry import Box, Mask, Shape
from ...common.masks.hints import Hint
from ...common.masks.patch import MaskPatch
from ...common.values import Value
from .ellipses import ELLIPSE_LEXICONS, EllipseLexicon, Letters

MAX_TURNS = 500  # in one session; after that it can only be accepted or given up

ErrorRate = Annotated[float, Field(ge=0, lt=0.5)]
Probability = Annotated[float, Field(ge=0, le=1)]
Alphabet = Annotated[tuple[int, ...], Field(min_length=5, max_length=5)]
Category = Annotated[str, Field(min_length=1, max_length=200)]
QuestionKind = Literal["region", "order", "confirm", "judge"]
Ending = Literal["confirmed", "accepted", "given_up"]

TEXTS: dict[QuestionKind, str] = {
    "region": "Does any part of your object lie in the highlighted area?",
    "order": "Is your ellipse this one or a later one?",
    "confirm": "Is the highlighted area your object?",
}


class Options(Value):
    lexicon: LexiconName = "objects"
    # One rate, a pair (meant yes, meant no), or None to estimate them from the answers.
    error_rate: ErrorRate | tuple[ErrorRate, ErrorRate] | None = None
    auto_finish: bool = True
    seed: int = Field(default=0, ge=0)
    alphabet: Alphabet | None = None  # replaces an ellipse lexicon's five alphabet sizes
    hint: Hint | None = None
    category: Category | None = None  # with it, a run of noes asks whether there is any such object

    @property
    def ellipses(self) -> EllipseLexicon | None:
        """The ellipse lexicon, if that is what the session uses."""
        preset = ELLIPSE_LEXICONS.get(self.lexicon)
        return EllipseLexicon(self.alphabet) if preset and self.alphabet else preset

    @model_validator(mode="after")
    def _alphabet_needs_ellipses(self) -> Self:
        if self.alphabet and not self.ellipses:
            raise ValueError("alphabet sizes need the lexicon ellipse-low or ellipse-high")
        return self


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


class Answer(Value):
    """A decision, or a classifier's probability of yes under equal priors."""

    type: Literal["answer"] = "answer"
    question: Question
    yes: bool | None = None
    p_yes: Probability | None = None

    @model_validator(mode="after")
    def _one_signal(self) -> Self:
        if (self.yes is None) == (self.p_yes is None):
            raise ValueError("give either a yes or no, or p_yes")
        return self

    @property
    def signal(self) -> float:
        """From 0 for no to 1 for yes. Classifiers are overconfident, so theirs is clipped."""
        return float(bool(self.yes)) if self.p_yes is None else min(max(self.p_yes, 0.02), 0.98)


class Command(Value):
    """`reopen` is the undo of a confirmed session, which takes back the whole confirmation."""

    type: Literal["undo", "reopen", "start_over", "accept", "give_up"]


class Practice(Value):
    """What a practice round measured: how often each signal was asked for, and came out wrong."""

    type: Literal["practice"] = "practice"
    yes_trials: int = Field(ge=0, le=1000)
    yes_errors: int = Field(ge=0)
    no_trials: int = Field(ge=0, le=1000)
    no_errors: int = Field(ge=0)

    @model_validator(mode="after")
    def _errors_within_trials(self) -> Self:
        if self.yes_errors > self.yes_trials or self.no_errors > self.no_trials:
            raise ValueError("a practice round cannot have more errors than trials")
        return self


class NextObject(Value):
    """Keeps the finished object, and starts on another."""

    type: Literal["next_object"] = "next_object"
    mask: MaskPatch | None = None  # None if it was given up
    category: Category = DEFAULT_CATEGORY


Decision = Answer | Command | NextObject
Entry = Annotated[Decision | Practice, Field(discriminator="type")]


def standing(log: Sequence[Entry]) -> list[Decision]:
    """The decisions and commands that have not been undone. Any but practice can be."""
    stack: list[Decision] = []
    for entry in log:
        match entry:
            case Command(type="undo"):
                del stack[-1:]
            case Command(type="reopen"):
                del stack[-1:]
                while stack and _is_confirming(stack[-1]):
                    stack.pop()
            case Practice() | Answer(p_yes=0.5):
                pass
            case _:
                stack.append(entry)
    return stack


def _is_confirming(entry: Decision) -> bool:
    return isinstance(entry, Answer) and (
        entry.question.kind in ("confirm", "judge") or entry.question.is_control
    )


def question_to_repeat(log: Sequence[Entry]) -> Question | None:
    """The question that got no decision, or whose answer was just undone."""
    match log[-1:]:
        case [Answer(p_yes=0.5, question=question)]:
            return question
        case [Command(type="undo")]:
            undone = standing(log[:-1])[-1:]
            return undone[0].question if undone and isinstance(undone[0], Answer) else None
    return None


def undoing(ending: str | None) -> Command:
    return Command(type="reopen" if ending == "confirmed" else "undo")


def answers_by_object(log: Sequence[Entry]) -> list[list[Answer]]:
    """For each object, the decisions that count: those not undone, since its last start over."""
    objects: list[list[Answer]] = [[]]
    for entry in standing(log):
        if isinstance(entry, Answer):
            objects[-1].append(entry)
        elif isinstance(entry, NextObject):
            objects.append([])
        elif entry.type == "start_over":
            objects[-1].clear()
    return objects


def standing_answers(log: Sequence[Entry]) -> list[Answer]:
    """The decisions that count towards the present object."""
    return answers_by_object(log)[-1]


def earlier_objects(log: Sequence[Entry]) -> list[NextObject]:
    return [entry for entry in standing(log) if isinstance(entry, NextObject)]
