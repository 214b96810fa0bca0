"""A practice round: the person is told what to answer, which measures their error rates.

It runs through the session's own questions, so it works with any device and survives a reload.
"""

import random
from collections.abc import Sequence

from ...common.values import Value
from ..model.log import Practice
from ..model.moves import Practise, Reply, Turn

NO_TRIAL = Practice(yes_trials=0, yes_errors=0, no_trials=0, no_errors=0)


class Cue(Value):
    wanted: bool
    trial: int  # from 1
    trials: int

    @property
    def text(self) -> str:
        return f"Practice: answer {'yes' if self.wanted else 'no'}."

    def score(self, reply: Reply) -> Practice:
        if reply.signal == 0.5:
            return NO_TRIAL
        heard = reply.signal > 0.5
        return Practice(
            yes_trials=int(self.wanted),
            yes_errors=int(self.wanted and not heard),
            no_trials=int(not self.wanted),
            no_errors=int(not self.wanted and heard),
        )


def next_cue(turns: Sequence[Turn]) -> Cue | None:
    """The trial that is due, if a round is under way."""
    scored = 0
    for turn in reversed(turns):
        if not isinstance(turn.entry, Practice):
            return None
        if isinstance(turn.move, Practise):
            wanted = [trial % 2 == 0 for trial in range(turn.move.trials)]
            random.Random(turn.move.question).shuffle(wanted)
            is_over = scored >= len(wanted)
            return (
                None
                if is_over
                else Cue(wanted=wanted[scored], trial=scored + 1, trials=len(wanted))
            )
        scored += turn.entry != NO_TRIAL
    return None
