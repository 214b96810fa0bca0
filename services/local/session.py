"""A session in one process: the workers' engine and candidates, called in turn."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..common.choices import LexiconName, Tool
from ..common.errors import Conflict
from ..common.imaging.loading import Source, load_picture
from ..common.imaging.picture import Picture
from ..common.masks.geometry import Box, Mask, Shape
from ..common.messages.windows import WindowCandidates, WindowRequest
from ..common.values import checked
from ..lexicon.dialogue.engine import Dialogue, refinement
from ..lexicon.model import log
from ..lexicon.model.ellipses import Letters
from ..lexicon.model.log import (
    Answer,
    Command,
    Ending,
    Options,
    Practice,
    QuestionKind,
    standing,
    standing_answers,
    undoing,
)

Proposer = Callable[[Picture, WindowRequest], WindowCandidates]


@dataclass(frozen=True)
class Question:
    number: int
    kind: QuestionKind
    text: str
    view: Box  # the box to zoom to
    letters: Letters | None
    geometry: log.Geometry
    image_shape: Shape

    @classmethod
    def of(cls, asked: log.Question, image_shape: Shape) -> Self:
        shown = asked.number, asked.kind, asked.text, asked.view, asked.letters, asked.geometry
        return cls(*shown, image_shape)

    @cached_property
    def region(self) -> Mask:
        """The highlighted area."""
        return self.geometry.render(self.image_shape)


class Session:
    """Selects one object in an image by yes/no answers, some of which may be wrong.

    Args:
        image: A path, or a grey or RGB array.
        lexicon: `objects`; `geometry`, which asks the same questions with no neural model; or
            `ellipse-low` or `ellipse-high`.
        error_rate: How often an answer is wrong: a number, a pair (meant yes, meant no), or None
            to estimate it from the answers.
        seed: The same seed and answers give the same session.
        auto_finish: Whether to offer the estimate for confirmation once it has settled.
        alphabet: Five alphabet sizes to replace those of an ellipse lexicon.
        proposer: Stands in for the segmenter, for example to cache its masks.
    """

    def __init__(
        self,
        image: Source | Picture,
        lexicon: LexiconName = "objects",
        error_rate: float | tuple[float, float] | None = None,
        seed: int = 0,
        auto_finish: bool = True,
        *,
        alphabet: tuple[int, ...] | None = None,
        proposer: Proposer | None = None,
    ) -> None:
        options = checked(
            Options,
            lexicon=lexicon,
            error_rate=error_rate,
            seed=seed,
            auto_finish=auto_finish,
            alphabet=alphabet,
        )
        self._picture = image if isinstance(image, Picture) else load_picture(image)
        self._dialogue = Dialogue(self._picture.shape, options)
        self._proposer = proposer or _propose
        self._looked_after: set[int] = set()

    @property
    def question(self) -> Question | None:
        """What to ask now, or None once the session is done. The first needs no model."""
        asked = self._dialogue.question
        return Question.of(asked, self._picture.shape) if asked else None

    @property
    def mask(self) -> Mask:
        """The best estimate so far."""
        return self._informed().estimate.mask.render()

    @property
    def confidence(self) -> float:
        """The estimate's expected F1 score or, with an ellipse lexicon, its probability."""
        return self._informed().estimate.confidence

    @property
    def letters(self) -> Letters | None:
        """The estimate's letters, with an ellipse lexicon."""
        return self._informed().estimate.letters

    @property
    def progress(self) -> float:
        return self._informed().progress

    @property
    def error_rates(self) -> tuple[float, float]:
        """The present estimate of the error rates when yes and when no is meant."""
        return self._informed().error_rates

    @property
    def ending(self) -> Ending | None:
        return self._dialogue.ending

    @property
    def done(self) -> bool:
        return self.ending is not None

    def answer(self, answer: bool | None = None, *, p_yes: float | None = None) -> None:
        """Give a decision, or a classifier's probability of yes, where 0.5 is no decision."""
        if not self._dialogue.question:
            raise Conflict("This session is done. Undo or start over to go on.")
        yes = answer.item() if isinstance(answer, np.generic) else answer
        self._informed().record(
            checked(Answer, question=self._dialogue.question, yes=yes, p_yes=p_yes)
        )

    def undo(self) -> None:
        """Take back the last answer or command, if there is one."""
        if standing(self._dialogue.log):
            self._dialogue.record(undoing(self.ending))

    def start_over(self) -> None:
        self._dialogue.record(Command(type="start_over"))

    def accept(self) -> None:
        """Finish with the present estimate."""
        self._informed().record(Command(type="accept"))

    def give_up(self) -> None:
        self._dialogue.record(Command(type="give_up"))

    def practised(self, yes_trials: int, yes_errors: int, no_trials: int, no_errors: int) -> None:
        """Report a practice round: how often each signal was asked for, and came out wrong."""
        yes = {"yes_trials": yes_trials, "yes_errors": yes_errors}
        self._informed().record(checked(Practice, **yes, no_trials=no_trials, no_errors=no_errors))

    def refined(self, tool: Tool = "sam") -> Mask:
        """The estimate, fitted to the image by `sam`, `grabcut` or another refinement tool."""
        from .pipeline import run_request

        estimate = self._informed().estimate.mask
        request = checked(refinement, mask=estimate, tool=tool)
        return run_request(self._picture, request).best.mask.render()

    def _informed(self) -> Dialogue:
        """The dialogue, with the masks that a server would find while the person thinks.

        The segmenter looks once after each answer, so an undo brings back just what was there.
        """
        answers = standing_answers(self._dialogue.log)
        latest = answers[-1].question.number if answers else 0
        if latest not in self._looked_after:
            if request := self._dialogue.wanted(spare_time=True):
                self._dialogue.join(self._proposer(self._picture, request))
            self._looked_after.add(latest)
        return self._dialogue


def _propose(picture: Picture, request: WindowRequest) -> WindowCandidates:
    from ..segmenter.proposals.propose import propose  # the other lexicons never load the network

    return propose(picture, request)
