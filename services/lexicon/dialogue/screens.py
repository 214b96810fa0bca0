"""Works out what a session shows from its log, its dialogue and its stored refinements."""

from collections.abc import Sequence

from ...common.masks.patch import MaskPatch
from ..model.log import earlier_objects, standing, standing_answers
from ..model.moves import Accept, FinishingTool, Reply, Turn
from .engine import Dialogue
from .judging import Judging
from .practice import next_cue
from .sessions import Refinement, Screen, SessionRecord


def screen_of(dialogue: Dialogue | Judging, turns: Sequence[Turn], notices: list[str]) -> Screen:
    """The screen before any refinement."""
    cue, last_move = next_cue(turns), turns[-1].move if turns else None
    screen = Screen(
        question=dialogue.question,
        cue=cue,
        estimate=dialogue.estimate,
        outcome=dialogue.ending,
        answers=len(standing_answers(dialogue.log)),
        last_answer=last_move.signal if isinstance(last_move, Reply) else None,
        progress=dialogue.progress,
        error_rates=dialogue.error_rates,
        can_undo=cue is None and bool(standing(dialogue.log)),
        notices=notices,
        joined=len(dialogue.candidates),
        objects=earlier_objects(dialogue.log),
    )
    accepted = ending_turn(turns).accepted if dialogue.ending == "accepted" else None
    return _with_mask(screen, accepted) if accepted else screen


def ending_turn(turns: Sequence[Turn]) -> Turn:
    """The last turn that has not been undone."""
    last = standing([turn.entry for turn in turns])[-1]
    return next(turn for turn in turns if turn.entry is last)


def steadied(screen: Screen, record: SessionRecord) -> Screen:
    """A task's estimate stays while its question does, so that accepting sends what was seen."""
    is_on_show = record.setup.task and record.state == "asking"
    shown = {"estimate": record.screen.estimate, "joined": record.screen.joined}
    return screen.model_copy(update=shown) if is_on_show else screen


def finishing_tool(screen: Screen, turn: Turn, usual: FinishingTool | None) -> FinishingTool | None:
    if isinstance(turn.move, Accept):
        return turn.move.tool or usual
    return usual if screen.outcome == "confirmed" else None


def refined(screen: Screen, refinement: Refinement) -> Screen:
    if refinement.mask:
        return _with_mask(screen, refinement.mask)
    notice = f"The mask was kept as it was, because refining it failed. {refinement.error}"
    return screen.model_copy(update={"notices": [*screen.notices, notice]})


def offering(screen: Screen, dialogue: Dialogue) -> Screen:
    """Ask about a finished screen's mask, which the person has not yet seen."""
    assert screen.estimate
    question = dialogue.offer(screen.estimate.mask)
    return screen.model_copy(update={"outcome": None, "question": question})


def _with_mask(screen: Screen, mask: MaskPatch) -> Screen:
    assert screen.estimate
    return screen.model_copy(update={"estimate": screen.estimate.model_copy(update={"mask": mask})})
