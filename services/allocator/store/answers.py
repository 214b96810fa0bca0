"""Turns what a person sent into what is stored, what it costs and the step that takes it in."""

import json
from typing import NamedTuple

from pydantic_core import to_json

from ...common.backend import Backend
from ...common.masks.patch import MaskPatch
from ...common.messages.step import Step
from ..model.answers import AnswerBody, CheckedAnswer, is_unchanged
from ..model.changes import Scene
from ..model.items import Answer
from .forms import item_id
from .masks import MaskBlobs, MaskPack
from .payloads import TakeAnswer, TakeFind, TakeVerdicts
from .scripts import batch_key
from .terms import TaskTerms

_START_FROM_A_MASK = ("draw", "click")


class Received(NamedTuple):
    step: Step
    fingerprint: str  # which tells a repeat
    stored: str  # should it be late
    price_ms: int
    units: int  # that its time is shared among: objects, clicks, or none for a mere judgement


def categories_of(backend: Backend, terms: TaskTerms) -> list[str]:
    """As they are now, since more can join."""
    stored = backend.redis.hget(batch_key(terms.batch), "categories")
    return json.loads(str(stored)) if stored else [terms.category]


class Receiver:
    def __init__(self, backend: Backend, terms: TaskTerms, signed: Answer, keeps: bool) -> None:
        """`signed` has the worker and the time. Masks are stored only if it `keeps` them."""
        self._backend, self._terms, self._signed, self._keeps = backend, terms, signed, keeps
        self._masks = MaskBlobs(backend.blobs, terms.batch)

    def receive(self, given: AnswerBody | MaskPatch) -> Received:
        terms = self._terms
        if isinstance(given, MaskPatch):
            return self._for_item(CheckedAnswer.from_mask(given, terms.kind))
        given.check_form(terms.kind)
        if terms.kind == "check":
            return self._for_check(given)
        if terms.kind == "find":
            return self._for_find(given)
        return self._for_item(given.read(terms.kind, terms.shape, len(terms.candidates)))

    def _for_item(self, checked: CheckedAnswer) -> Received:
        terms, masks, mask = self._terms, self._masks, checked.mask
        start = terms.candidates[:1] if terms.kind in _START_FROM_A_MASK else []
        answer = self._signed.model_copy(
            update=checked.model_dump(exclude={"mask"})
            | {
                "mask": masks.put(mask) if mask and self._keeps else None,
                "unchanged": bool(start and mask and is_unchanged(mask, masks.get(start[0]))),
            }
        )
        price_ms = answer.price_ms(terms.price_ms, terms.pick_ms or terms.price_ms)
        is_in_full = price_ms == terms.price_ms and terms.kind != "click"
        units = int(is_in_full) or (0 if answer.unchanged else answer.clicks)
        step = TakeAnswer(
            batch=terms.batch, task=terms.id, index=terms.index, number=terms.number, answer=answer
        )
        return Received(step, checked.fingerprint, answer.model_dump_json(), price_ms, units)

    def _for_check(self, given: AnswerBody) -> Received:
        terms, (worker, seconds) = self._terms, (self._signed.worker, self._signed.seconds)
        count = len(terms.objects)
        verdicts = given.verdicts_on([item_id(terms.batch, each.index) for each in terms.objects])
        answers = {
            each.index: Answer.of_verdict(verdict, worker, seconds and seconds / count)
            for each, verdict in zip(terms.objects, verdicts, strict=True)
        }
        each_ms = terms.price_ms // count
        price_ms = sum(a.price_ms(each_ms, terms.pick_ms or each_ms) for a in answers.values())
        numbers = {each.index: each.number for each in terms.objects}
        step = TakeVerdicts(batch=terms.batch, task=terms.id, numbers=numbers, answers=answers)
        return Received(step, " ".join(verdicts), to_json(answers).decode(), price_ms, count)

    def _for_find(self, given: AnswerBody) -> Received:
        terms, masks = self._terms, MaskPack(self._masks)
        objects = {item_id(terms.batch, e.index): (e.index, e.category) for e in terms.objects}
        scene = Scene(terms.shape, objects, categories_of(self._backend, terms))
        signature = {"worker": self._signed.worker, "seconds": self._signed.seconds}
        answer = given.made_to(scene, masks, given.unfinished).model_copy(update=signature)
        if self._keeps:
            masks.write()
        assert terms.prices
        price_ms = answer.charge_ms(terms.prices, len(objects), terms.price_ms)
        step = TakeFind(
            batch=terms.batch, task=terms.id, survey=terms.index, number=terms.number, answer=answer
        )
        return Received(step, given.changes_fingerprint, answer.model_dump_json(), price_ms, 1)
