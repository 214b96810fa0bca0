"""A session as a function of its log. It needs the image's shape, and never its pixels."""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from ...common.choices import Method, Tool
from ...common.errors import Conflict
from ...common.masks.geometry import Shape
from ...common.masks.patch import MaskPatch
from ...common.messages.segmentation import MaskRequest
from ...common.messages.windows import WindowCandidates, WindowRequest, whole_image
from ..ellipses.belief import OrderBelief
from ..model.beliefs import Belief, Known, Query
from ..model.channels import Channels
from ..model.log import (
    MAX_TURNS,
    Answer,
    Ending,
    Entry,
    Practice,
    answers_by_object,
    earlier_objects,
    question_to_repeat,
    standing,
    standing_answers,
)
from ..model.options import Options
from ..model.questions import Estimate, MaskArea, Question
from ..regions.areas import view_of
from ..regions.belief import RegionBelief
from .confirmation import Confirmation, may_be_stuck
from .judgement import settled

MAX_REQUESTS = 100  # to the segmenter, for each object
ABSENT_RUN = 5  # noes
_ABSENT_CHANCE = 0.25  # after such a run
_REOPENED_PAUSE = 4  # questions between undoing a confirmation and the next offer
_LEAST_OFFER_ERROR = 0.02  # however good the device, a person can misjudge an outline


class Dialogue:
    """Asks questions, takes log entries and candidates, and keeps an estimate.

    To continue a session elsewhere, pass its `log` and `candidates`. `pending`, the question on the
    user's screen, is kept if it still follows the log: candidates that came after it was chosen
    would otherwise lead to a better one. A `snapshot` only saves time, and a stale one is ignored.

    `suggestions` are the computer's masks of the very object. The first is offered at once.
    """

    def __init__(
        self,
        shape: Shape,
        options: Options,
        log: Sequence[Entry] = (),
        candidates: Sequence[WindowCandidates] = (),
        pending: Question | None = None,
        snapshot: bytes = b"",
        suggestions: WindowCandidates | None = None,
    ) -> None:
        self.shape, self.options = shape, options
        self.log = list(log)
        self.candidates = list(candidates)
        self.suggestions = suggestions
        self._begin(snapshot)
        self._think()
        is_current = pending and pending.number == len(self.log) + 1 and not self.ending
        self.question = pending if is_current else self._next_question()

    def record(self, entry: Entry) -> None:
        """Append to the log, and move on to the next question."""
        if isinstance(entry, Answer):
            if not self.question:
                raise Conflict("This session is done. Undo or start over to go on.")
            if entry.question.number != self.question.number:
                raise Conflict(f"The current question is number {self.question.number}.")
            if sum(isinstance(earlier, Answer) for earlier in self.log) >= MAX_TURNS:
                raise Conflict(f"A session takes {MAX_TURNS} answers. Accept it or give it up.")
        self.log.append(entry)
        self._think()
        self.question = self._next_question()

    def wanted(self, spare_time: bool = False) -> WindowRequest | None:
        """What to ask the segmenter now. With `spare_time`, also work that helps only a little."""
        if self.options.lexicon != "objects" or self.ending or self._offer:
            return None
        if len(self.candidates) >= MAX_REQUESTS * (1 + len(self._earlier)):
            return None
        request = self._belief.wanted(spare_time)
        return request and request.model_copy(update={"turn": self._turn})

    def join(self, candidates: WindowCandidates) -> None:
        """Take in masks, however late. The estimate may change, and the question does not."""
        if not self.ending and all(candidates.request != old.request for old in self.candidates):
            self.candidates.append(candidates)
            self._think()

    @property
    def estimate(self) -> Estimate:
        """The best guess. While one is being confirmed, it stays as it was offered."""
        if self._absence:
            return Estimate(mask=self._nothing, confidence=1)
        offer = self._offer
        if offer and isinstance(offer.geometry, MaskArea):
            return self._belief.estimate.model_copy(update={"mask": offer.geometry.mask})
        return self._belief.estimate

    @property
    def progress(self) -> float:
        """From 0 to 1. It falls back when answers contradict each other."""
        return 1.0 if self.ending else 0.95 * self._belief.progress

    @property
    def error_rates(self) -> tuple[float, float]:
        """The present estimate of the error rates when yes and when no is meant."""
        return self._belief.error_rates

    def offer(self, mask: MaskPatch) -> Question:
        """The question that puts a mask from elsewhere up for confirmation."""
        return self._offered(Query("confirm", MaskArea(mask=mask), view_of(mask)))

    def snapshot(self) -> bytes:
        return self._belief.snapshot()

    @property
    def _offer(self) -> Question | None:
        is_asked = self.question and self.question.is_offer
        return self.question if is_asked else self._confirmation.offer

    def _begin(self, snapshot: bytes) -> None:
        """Start on the present object. A hint and its suggestions are about the first."""
        options, self._earlier = self.options, earlier_objects(self.log)
        taken = [kept.mask for kept in self._earlier if kept.mask]
        known = Known(taken=taken) if self._earlier else Known(options.hint, self.suggestions)
        self._belief: Belief = (
            OrderBelief(self.shape, options.ellipses, known.hint)
            if options.ellipses
            else RegionBelief(self.shape, options.seed, known, snapshot)
        )

    def _think(self) -> None:
        *earlier_answers, answers = answers_by_object(self.log)
        if len(earlier_answers) != len(self._earlier):
            self._begin(b"")
        on_absence = list(takewhile(lambda each: each.question.kind == "judge", answers[::-1]))
        self._absence = settled(on_absence, _ABSENT_CHANCE)
        answers = [answer for answer in answers if answer.question.kind != "judge"]
        self._confirmation = Confirmation.after(answers)
        last = standing(self.log)[-1:]
        is_confirmed = self._confirmation.confirmed or self._absence
        self.ending: Ending | None = "confirmed" if is_confirmed else None
        if last and last[0].type in ("accept", "give_up"):
            self.ending = "accepted" if last[0].type == "accept" else "given_up"

        evidence = [a for a in answers if a.question.kind != "confirm" or a.question.is_offer]
        self._turn = sum(map(len, earlier_answers)) + len(evidence)
        rounds = [entry for entry in self.log if isinstance(entry, Practice)]
        # Masks that were looked for because of answers since undone wait until they are due.
        due = [batch for batch in self.candidates if batch.request.turn <= self._turn]
        self._belief.update(evidence, Channels.of(self.options.error_rate, rounds), due)

    def _next_question(self) -> Question | None:
        if self.ending:
            return None
        number = len(self.log) + 1
        if again := question_to_repeat(self.log):
            return again.model_copy(update={"number": number})
        if absence := self._absence_question(number):
            return absence

        confirmation = self._confirmation
        if confirmation.needs_control:
            query = self._belief.control(decoy=confirmation.is_last_control)
        elif confirmation.offer:
            return confirmation.offer.model_copy(update={"number": number})
        elif self._may_offer() and self._belief.is_settled():
            return self._offered(self._belief.offer())
        else:
            query = self._belief.ask(np.random.default_rng([self.options.seed, number, 1]))
        return Question(number=number, is_control=confirmation.needs_control, **query._asdict())

    def _may_offer(self) -> bool:
        was_reopened = any(entry.type == "reopen" for entry in self.log[-_REOPENED_PAUSE:])
        return self.options.auto_finish and not self._confirmation.pause and not was_reopened

    def _offered(self, query: Query) -> Question:
        needs_control = may_be_stuck(standing_answers(self.log))
        return Question(
            number=len(self.log) + 1,
            error_rates=offer_rates(self.error_rates, self.options),
            needs_control=needs_control,
            **query._asdict(),
        )

    def _absence_question(self, number: int) -> Question | None:
        """Someone whose object is not there says no to everything."""
        *_, answers = answers_by_object(self.log)
        is_asking = bool(answers) and answers[-1].question.kind == "judge" and self._absence is None
        run = answers[-ABSENT_RUN:]
        noes = sum(each.signal < 0.5 and each.question.kind != "judge" for each in run)
        if not (self.options.category and (is_asking or noes == ABSENT_RUN)):
            return None
        return Question(
            number=number,
            kind="judge",
            geometry=MaskArea(mask=self._nothing),
            view=whole_image(self.shape),
            # Yes means that it is missing, so that a device which is stuck on no erases nothing.
            wording=f"Is the {self.options.category} that you were asked for missing altogether?",
            error_rates=offer_rates(self.error_rates, self.options),
        )

    @property
    def _nothing(self) -> MaskPatch:
        return MaskPatch.empty(self.shape)


def offer_rates(estimated: tuple[float, float], options: Options) -> tuple[float, float]:
    """A lucky run of right answers is no reason to doubt a declared rate when confirming."""
    least = np.maximum(options.error_rate or 0, _LEAST_OFFER_ERROR)
    meant_yes, meant_no = np.maximum(estimated, least).tolist()
    return meant_yes, meant_no


def finding(options: Options) -> MaskRequest | None:
    """The request whose masks a session with a hint opens on."""
    if options.hint is None or options.lexicon != "objects":
        return None
    return MaskRequest(box=options.hint.box, point=options.hint.point, primary=False)


def refinement(mask: MaskPatch, tool: Tool) -> MaskRequest:
    """The request that finishes a session by fitting its estimate to the image."""
    method: Method = "neural" if tool == "sam" else "classic"  # GrabCut must work with no model
    return MaskRequest(kind="refine", method=method, tool=tool, mask=mask, primary=False)
