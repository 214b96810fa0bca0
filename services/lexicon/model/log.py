"""A session's log: what people did, and which of it still stands after their undos."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ...common.choices import DEFAULT_CATEGORY
from ...common.masks.patch import MaskPatch
from ...common.values import Value
from .options import Category
from .questions import Question

MAX_TURNS = 500  # in one session; after that it can only be accepted or given up

Probability = Annotated[float, Field(ge=0, le=1)]
Ending = Literal["confirmed", "accepted", "given_up"]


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
