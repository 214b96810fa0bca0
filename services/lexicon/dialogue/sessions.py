"""A served session: how it was set up, what it shows, and which moves it takes."""

from typing import Literal

from ...common.choices import TaskKind
from ...common.errors import Conflict
from ...common.masks.geometry import Box, Shape
from ...common.masks.patch import MaskPatch
from ...common.messages.payloads import TaskStatus
from ...common.values import Value
from ..model.agenda import Agenda
from ..model.log import MAX_TURNS, Answer, Command, Ending, Entry, NextObject, undoing
from ..model.moves import Accept, FinishingTool, GiveUp, Move, Practise, Proceed, Reply, Turn, Undo
from ..model.options import Category, Options
from ..model.questions import Estimate, Question
from .practice import NO_TRIAL, Cue

State = Literal["asking", "thinking", "done"]
Outcome = Ending | Literal["failed"]


class HeldTask(Value):
    """The leased task that a session's mask will answer."""

    id: str
    lease: str
    kind: TaskKind
    instruction: str
    category: str
    hint: Box | None = None  # which object is meant; a point is a box of no size
    worker: str = ""
    link: str | None = None  # the crowd link that it came through
    agenda: Agenda | None = None  # unless it asks for one mask


class Setup(Value):
    image: str
    shape: Shape
    options: Options
    tool: FinishingTool | None = None  # refines an estimate once it is confirmed
    task: HeldTask | None = None
    categories: list[Category] = []  # what the page offers to keep an object as


class Screen(Value):
    """What the lexicon worker last worked out from the log."""

    question: Question | None = None
    cue: Cue | None = None  # asked in place of `question`
    estimate: Estimate | None = None
    outcome: Outcome | None = None
    answers: int = 0
    last_answer: float | None = None  # from 0 for no to 1 for yes
    progress: float = 0.0
    error_rates: tuple[float, float] | None = None
    can_undo: bool = False
    notices: list[str] = []
    joined: int | None = None  # how many of the segmenter's replies the estimate draws on
    objects: list[NextObject] = []  # the earlier ones


class Refinement(Value):
    mask: MaskPatch | None = None
    error: str | None = None


class SessionRecord(Value):
    id: str
    setup: Setup
    screen: Screen
    state: State
    turn: int  # one more than the length of the log
    created_at: float
    asked_at: float | None = None  # when the screen was ready
    proposing: bool = False
    propose_error: str | None = None
    task_status: TaskStatus = "leased"
    link_edition: int = 0  # links of an earlier one have been revoked

    @property
    def outcome(self) -> Outcome | None:
        return self.screen.outcome if self.state == "done" else None

    @property
    def is_final(self) -> bool:
        """A mask that has gone to a task cannot be called back."""
        return self.setup.task is not None and self.task_status not in ("leased", "lost")

    @property
    def selected(self) -> MaskPatch | None:
        """The mask that the session has ended on."""
        estimate = self.screen.estimate
        return estimate.mask if estimate and self.outcome not in (None, "given_up") else None

    @property
    def result(self) -> MaskPatch:
        if self.selected is None:
            raise Conflict("This session has no finished mask. Accept one first.", code="no_result")
        return self.selected

    def turn_for(self, move: Move, now: float) -> Turn:
        """What `move` adds to the log now. Raises Conflict if it cannot be made."""
        self._check(move)
        estimate, question = self.screen.estimate, self.screen.question
        accepts = isinstance(move, Accept)
        return Turn(
            move=move,
            entry=self._entry_for(move),
            accepted=estimate.mask if estimate and accepts else None,
            offer=question if accepts and question and question.is_offer else None,
            asked_at=self.asked_at,
            moved_at=now,
            confidence=estimate.confidence if estimate else None,
            joined=self.screen.joined,
        )

    def _entry_for(self, move: Move) -> Entry:
        match move:
            case Reply() if self.screen.cue:
                return self.screen.cue.score(move)
            case Reply():
                assert self.screen.question
                return Answer(question=self.screen.question, yes=move.answer, p_yes=move.p_yes)
            case Practise():
                return NO_TRIAL
            case Proceed():
                return NextObject(mask=self.selected, category=move.category)
            case Undo():
                return undoing(self.outcome)
            case _:
                return Command(type=move.action)

    def _check(self, move: Move) -> None:
        is_done = self.state == "done"
        if move.question != self.turn or self.state == "thinking":
            raise Conflict(f"Question {move.question} has not been asked.", code="stale_question")
        if self.is_final:
            raise Conflict("This session has ended its task.", code="session_done")
        if is_done and isinstance(move, Reply | Practise | GiveUp):
            raise Conflict(
                "This session is done. Undo or start over to go on.", code="session_done"
            )
        if isinstance(move, Proceed) and (self.setup.task or not is_done):
            message = "A task has one object." if self.setup.task else "Finish this object first."
            raise Conflict(message, code="no_result")
        if isinstance(move, Undo) and not self.screen.can_undo:
            raise Conflict("There is nothing to undo.", code="nothing_to_undo")
        if isinstance(move, Accept) and move.tool and self.setup.task and self.setup.task.agenda:
            raise Conflict("In this task an object is kept as it is shown.", code="no_result")
        if isinstance(move, Accept) and self.screen.estimate is None:
            raise Conflict("There is no estimate to accept.", code="no_result")
        if self.turn > MAX_TURNS and (is_done or not isinstance(move, Accept | GiveUp)):
            raise Conflict(
                f"A session takes {MAX_TURNS} moves. Accept it or give it up.", code="too_long"
            )
