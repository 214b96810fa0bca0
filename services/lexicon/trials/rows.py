"""A session's moves as rows, and the way back from rows to a log."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field

from ...common.masks import rle
from ...common.masks.geometry import Box, Shape
from ...common.masks.patch import MaskPatch
from ...common.messages.windows import WindowCandidates, WindowRequest
from ...common.values import Value
from ..dialogue.practice import Cue
from ..model.log import (
    Answer,
    Command,
    Entry,
    NextObject,
    Practice,
    answers_by_object,
    earlier_objects,
)
from ..model.moves import FinishingTool, Played, Reply, Turn
from ..model.options import Options
from ..model.questions import Geometry, Question, QuestionKind

Action = Literal[
    "answer", "undo", "reopen", "start_over", "accept", "give_up", "practice", "next_object"
]
_IN_COLUMNS = {"number", "geometry", "view"}  # of a question


class Start(Value):
    """What a replay needs besides the image and the moves."""

    shape: Shape
    options: Options
    suggestions: WindowCandidates | None = None
    searches: list[WindowRequest] = []  # what the segmenter was asked, in order


class Details(Value):
    start: Start | None = None  # in the first row
    joined: int | None = None
    question: dict[str, Any] | None = None  # its other fields
    practice: Practice | None = None
    category: str | None = None


class Trial(Value):
    turn: int
    object: int = Field(description="Which of the image's objects was being selected, from 1")
    action: Action
    kind: QuestionKind | Literal["control", "practice"] | None = None
    expected: bool | None = Field(default=None, description="For a control or a practice trial")
    answer: bool | None = None
    p_yes: float | None = Field(default=None, ge=0, le=1)
    counts: bool = Field(description="Whether it is an answer that was not taken back")
    asked_at: float | None = None
    answered_at: float | None = None
    confidence: float | None = Field(default=None, description="The estimate's, before the move")
    seed: int
    tool: FinishingTool | None = None
    view: Box | None = None
    area: Geometry | None = Field(default=None, discriminator="type")
    mask: rle.Rle | None = Field(default=None, description="In an object's last row, its result")
    details: Details

    @property
    def question(self) -> Question | None:
        if self.details.question is None:
            return None
        shown = {"number": self.turn, "geometry": self.area, "view": self.view}
        return Question.model_validate(self.details.question | shown)

    def played(self, selected: MaskPatch | None = None) -> Played:
        """The move as it was logged. `selected` is the mask that `next_object` keeps."""
        fields: dict[str, Any] = {
            "entry": self._entry(selected),
            "asked_at": self.asked_at,
            "moved_at": self.answered_at,
            "confidence": self.confidence,
            "joined": self.details.joined,
            "offer": None if self.action == "answer" else self.question,
            "tool": self.tool,
        }
        return Turn(move=self._reply, **fields) if self.kind == "practice" else Played(**fields)

    @property
    def _reply(self) -> Reply:
        return Reply(question=self.turn, answer=self.answer, p_yes=self.p_yes)

    def _entry(self, selected: MaskPatch | None) -> Entry:
        match self.action:
            case "answer" if self.kind == "practice":
                return Cue(wanted=bool(self.expected), trial=1, trials=1).score(self._reply)
            case "answer":
                signal = {"yes": self.answer, "p_yes": self.p_yes}
                return Answer.model_validate({"question": self.question, **signal})
            case "practice":
                return Practice.model_validate(self.details.practice)
            case "next_object":
                kept = {"mask": selected, "category": self.details.category}
                return NextObject.model_validate(kept)
            case _:
                return Command(type=self.action)


def trials_of(start: Start, moves: Sequence[Played], result: MaskPatch | None) -> list[Trial]:
    """`result` is the mask that the session has ended on, if it has."""
    log = [played.entry for played in moves]
    counted = {id(answer) for answers in answers_by_object(log) for answer in answers}
    trials = []
    for turn, played in enumerate(moves, start=1):
        entry = played.entry
        question = entry.question if isinstance(entry, Answer) else played.offer
        kept = entry if isinstance(entry, NextObject) else None
        mask = kept.mask if kept else result if turn == len(moves) else None
        what = _what(played)
        details = Details(
            start=start if turn == 1 else None,
            joined=played.joined,
            question=question.model_dump(exclude=_IN_COLUMNS) if question else None,
            practice=entry if isinstance(entry, Practice) and "kind" not in what else None,
            category=kept.category if kept else None,
        )
        if question:
            what |= {"kind": question.kind, "area": question.geometry, "view": question.view}
            what |= {"kind": "control", "expected": False} if question.is_control else {}
        trials.append(
            Trial(
                turn=turn,
                object=len(earlier_objects(log[: turn - 1])) + 1,
                counts=id(entry) in counted,
                asked_at=played.asked_at,
                answered_at=played.moved_at,
                confidence=played.confidence,
                seed=start.options.seed,
                tool=played.tool,
                mask=rle.encode(mask) if mask else None,
                details=details,
                **what,
            )
        )
    return trials


def _what(played: Played) -> dict[str, Any]:
    match played:
        case Played(entry=Answer() as answer):
            return {"action": "answer", "answer": answer.yes, "p_yes": answer.p_yes}
        case Turn(entry=Practice() as trial, move=Reply() as reply):
            expected = bool(trial.yes_trials) if trial.yes_trials + trial.no_trials else None
            given = {"answer": reply.answer, "p_yes": reply.p_yes}
            return {"action": "answer", "kind": "practice", "expected": expected, **given}
        case _:
            return {"action": played.entry.type}
