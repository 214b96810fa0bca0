"""Works out what a session shows from its log, its dialogue and its stored refinements."""

from collections.abc import Sequence

from ...common.masks.patch import MaskPatch
from ..model.log import standing, standing_answers
from ..model.moves import Accept, FinishingTool, Reply, Turn
from .engine import Dialogue
from .practice import next_cue
from .sessions import Refinement, Screen


def screen_of(dialogue: Dialogue, turns: Sequence[Turn], notices: list[str]) -> Screen:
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
    )
    accepted = ending_turn(turns).accepted if dialogue.ending == "accepted" else None
    return _with_mask(screen, accepted) if accepted else screen


def ending_turn(turns: Sequence[Turn]) -> Turn:
    """The last turn that has not been undone."""
    last = standing([turn.entry for turn in turns])[-1]
    return next(turn for turn in turns if turn.entry is last)


def finishing_tool(screen: Screen, turn: Turn, usual: FinishingTool | None) -> FinishingTool | None:
    if isinstance(turn.move, Accept):
        return turn.move.tool or usual
    return usual if screen.outcome == "confirmed" else None


def refined(screen: Screen, refinement: Refinement) -> Screen:
    if refinement.mask:
        return _with_mask(screen, refinement.mask)
    notice = f"The mask was kept as it was, because refining it failed. {refinement.error}"
    return screen.model_copy(update={"notices": [*screen.notices, notice]})


def _with_mask(screen: Screen, mask: MaskPatch) -> Screen:
    assert screen.estimate
    return screen.model_copy(update={"estimate": screen.estimate.model_copy(update={"mask": mask})})
