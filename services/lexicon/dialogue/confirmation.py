"""Confirming an estimate with unreliable answers: a sequential probability ratio test.

The same offer is repeated until the answers are convincing either way. A device that has not said
no lately may be stuck on yes, so its agreement is followed by a control, whose answer is no.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..model.channels import likelihoods
from ..model.log import Answer
from ..model.questions import Question

CONVINCING = math.log(40)  # how much likelier the answers must be if the user means yes
REFUSED = math.log(1 / 3)
MAX_REPEATS = 12
MAX_CONTROLS = 3
STUCK_RUN = 4  # answers with no no among them
PAUSE = 2  # questions after a refusal, for each refusal so far
LONGEST_PAUSE = 12


def may_be_stuck(answers: Sequence[Answer]) -> bool:
    return all(answer.signal > 0.5 for answer in answers[-STUCK_RUN:])


@dataclass(frozen=True)
class Confirmation:
    """How the confirmation stands after some answers."""

    offer: Question | None = None  # the one under test
    support: float = 0.0  # the log likelihood ratio of the answers to it
    repeats: int = 0
    controls: int = 0
    refusals: int = 0
    pause: int = 0  # questions to ask before the next offer
    confirmed: bool = False

    @classmethod
    def after(cls, answers: Sequence[Answer]) -> "Confirmation":
        state = cls()
        for answer in answers:
            state = state._hear(answer)
        return state

    @property
    def needs_control(self) -> bool:
        return self.support >= CONVINCING

    @property
    def is_last_control(self) -> bool:
        return self.controls + 1 >= MAX_CONTROLS

    def _hear(self, answer: Answer) -> "Confirmation":
        question = answer.question
        if question.error_rates:
            if self.confirmed or (self.offer and not question.repeats(self.offer)):
                return Confirmation()._hear(answer)  # a tool's mask has taken the offer's place
            if_yes, if_no = likelihoods(answer.signal, question.error_rates)
            support = self.support + math.log(if_yes / if_no)
            if support <= REFUSED or (self.repeats >= MAX_REPEATS and support < CONVINCING):
                return self._withdraw()
            agreed = support >= CONVINCING and not question.needs_control
            return replace(
                self, offer=question, support=support, repeats=self.repeats + 1, confirmed=agreed
            )
        if not self.needs_control:
            return replace(self, pause=max(self.pause - 1, 0))
        if answer.signal < 0.5:
            return replace(self, confirmed=True)
        if self.is_last_control:
            return self._withdraw()
        return replace(self, controls=self.controls + 1)

    def _withdraw(self) -> "Confirmation":
        refusals = self.refusals + 1
        return Confirmation(refusals=refusals, pause=min(PAUSE * refusals, LONGEST_PAUSE))
