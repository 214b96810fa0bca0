"""What a dialogue needs from a lexicon."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ...common.masks.geometry import Box
from ...common.masks.hints import Hint
from ...common.masks.patch import MaskPatch
from ...common.messages.windows import WindowCandidates, WindowRequest
from .channels import Channels
from .log import Answer
from .questions import Estimate, Geometry, QuestionKind


class Query(NamedTuple):
    """A question before it has a number."""

    kind: QuestionKind
    geometry: Geometry
    view: Box


class Known(NamedTuple):
    """What is known of the object before any answer."""

    hint: Hint | None = None
    suggestions: WindowCandidates | None = None  # with their predicted quality as their chances
    taken: Sequence[MaskPatch] = ()  # the objects that have been selected already


class Belief(Protocol):
    """A posterior that depends only on what `update` was last given, however it got there."""

    def update(
        self, answers: Sequence[Answer], channels: Channels, candidates: Sequence[WindowCandidates]
    ) -> None:
        """`answers` are those to its own questions and to offers, which it may pass over."""

    @property
    def error_rates(self) -> tuple[float, float]: ...

    @property
    def estimate(self) -> Estimate: ...

    @property
    def progress(self) -> float: ...

    def is_settled(self) -> bool:
        """Whether an offer is now worth more than another question."""

    def ask(self, rng: np.random.Generator) -> Query:
        """The question that tells most."""

    def control(self, decoy: bool) -> Query:
        """A question whose answer is all but surely no.

        It is an ordinary question unless there is none such, or `decoy` asks for a wrong offer.
        """

    def offer(self) -> Query:
        """The estimate, put up for confirmation."""

    def wanted(self, spare_time: bool) -> WindowRequest | None: ...

    def snapshot(self) -> bytes: ...
