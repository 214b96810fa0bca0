"""A session that does a check, a pick or a find, as a function of its log."""

from collections.abc import Sequence

from ...common.masks.geometry import Shape
from ...common.masks.patch import MaskPatch
from ...common.messages.windows import WindowCandidates, WindowRequest
from ..model.agenda import Agenda, Conclusion
from ..model.channels import Channels
from ..model.log import (
    Answer,
    Command,
    Decision,
    Ending,
    Entry,
    NextObject,
    Practice,
    question_to_repeat,
    standing,
)
from ..model.moves import Turn
from ..model.options import Options
from ..model.questions import Estimate, MaskArea, Question
from ..regions.siblings import sibling_prior
from .confirmation import Confirmation
from .engine import Dialogue, offer_rates
from .judgement import settled
from .scripts import Ask, Select, script_for

_GIVE_UP = Command(type="give_up")


class Judging:
    """It shows what a `Dialogue` does, and has one of its own while an object is being added."""

    def __init__(
        self,
        shape: Shape,
        options: Options,
        agenda: Agenda,
        turns: Sequence[Turn],
        candidates: Sequence[WindowCandidates] = (),
        pending: Question | None = None,
        snapshot: bytes = b"",
    ) -> None:
        self.log: list[Entry] = [turn.entry for turn in turns]
        self.candidates = list(candidates)
        self.conclusion: Conclusion | None = None
        self.question: Question | None = None
        self._selection: Dialogue | None = None
        self._shape, self._options, self._agenda = shape, options, agenda
        self._blank = MaskPatch.empty(shape)
        self._accepted = {id(turn.entry): turn.accepted for turn in turns}
        self._rounds = [entry for entry in self.log if isinstance(entry, Practice)]
        channels = Channels.of(options.error_rate, self._rounds)
        self.error_rates = channels.mean_rates(channels.prior)
        self.progress = 1.0

        decisions, number = standing(self.log), len(self.log) + 1
        self.ending: Ending | None = "given_up" if decisions[-1:] == [_GIVE_UP] else None
        shown = pending if pending and pending.number == number else question_to_repeat(self.log)
        match None if self.ending else self._play(decisions):
            case Conclusion() as conclusion:
                self.conclusion, self.ending = conclusion, "confirmed"
            case Ask() as ask:
                self.question, self.progress = self._asking(ask, number), ask.progress
            case (Select() as select, list() as answers):
                self._selection = self._select(select, answers, shown, snapshot)
                assert self._selection.question
                self.question = self._selection.question.model_copy(update={"number": number})
                self.progress = self._selection.progress

    @property
    def estimate(self) -> Estimate | None:
        return self._selection.estimate if self._selection else None

    def wanted(self, spare_time: bool = False) -> WindowRequest | None:
        return self._selection.wanted(spare_time) if self._selection else None

    def snapshot(self) -> bytes:
        return self._selection.snapshot() if self._selection else b""

    def _play(self, decisions: list[Decision]) -> Conclusion | Ask | tuple[Select, list[Answer]]:
        """Run the script for as far as the decisions go."""
        script, left = script_for(self._agenda, self._shape), iter(decisions)
        step, heard = next(script), list[Answer]()
        while True:
            result: bool | MaskPatch | None = None
            answers: list[Answer] = []
            for entry in left:
                if isinstance(entry, Answer):
                    answers.append(entry)
                    if (result := _result(step, answers)) is not None:
                        break
                elif isinstance(step, Select):  # accepting, or starting over, ends only this object
                    result = self._accepted[id(entry)]
                    break
                else:
                    return self._play(list(left))
            else:
                return (step, answers) if isinstance(step, Select) else step
            heard += answers
            try:
                step = script.send(result)
            except StopIteration as ended:
                return self._guarded(ended.value, heard, list(left))

    def _guarded(
        self, conclusion: Conclusion, heard: list[Answer], rest: list[Decision]
    ) -> Conclusion | Ask | tuple[Select, list[Answer]]:
        """A device that has given only one signal may be stuck, so it must give the other."""
        for place, entry in enumerate(rest):
            if not isinstance(entry, Answer):
                return self._play(rest[place + 1 :])
            heard = [*heard, entry]
        signals = {answer.signal > 0.5 for answer in heard}
        if len(signals) == 2:
            return conclusion
        text = f"To send your answers, say {'no' if True in signals else 'yes'}."
        return Ask(text, None, self._agenda.view, progress=0.95)

    def _asking(self, ask: Ask, number: int) -> Question:
        return Question(
            number=number,
            kind="judge",
            geometry=MaskArea(mask=ask.mask or self._blank),
            view=ask.view,
            wording=ask.text,
            image=ask.image,
            error_rates=offer_rates(self.error_rates, self._options),
        )

    def _select(
        self, select: Select, answers: list[Answer], shown: Question | None, snapshot: bytes
    ) -> Dialogue:
        log: list[Entry] = [
            *self._rounds,
            *(NextObject(mask=mask) for mask in select.taken),
            *answers,
        ]
        prior = sibling_prior(self._shape, self._agenda.view, select.taken)
        pending = shown and shown.model_copy(update={"number": len(log) + 1})
        options = self._options.model_copy(update={"category": None, "auto_finish": True})
        return Dialogue(self._shape, options, log, [prior, *self.candidates], pending, snapshot)


def _result(step: Ask | Select, answers: list[Answer]) -> bool | MaskPatch | None:
    if isinstance(step, Ask):
        return settled(answers, step.chance)
    confirmation = Confirmation.after(answers)
    area = confirmation.offer.geometry if confirmation.confirmed and confirmation.offer else None
    return area.mask if isinstance(area, MaskArea) else None
