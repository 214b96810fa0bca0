"""Changing a batch's items. An event runs here, and its change commits if nothing came between."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

from ...common.backend import Backend
from ...common.choices import KINDS, TaskKind
from ...common.errors import Conflict
from ...common.jobs.table import Job
from ...common.messages.payloads import ForEntry, ForItem, Segment, SegmentEach
from ...common.messages.step import Step
from ..items.change import Change
from ..items.events import Events
from ..model.batches import Batch
from ..model.entries import Entry
from ..model.items import Item, Task
from ..model.plan import Directive
from .item_forms import counts_of, places_of, stored_form, task_id, totals_of
from .items import CHUNK, ItemRecords
from .leases import TaskTerms, task_fields
from .masks import batch_owner
from .scripts import Scripts, batch_key, refusal

Event = Callable[[Item], Change | None]
_LAG_SECONDS = 0.05  # for each job of a wave, so that other batches' work gets in between


def _difference(before: Mapping[str, float], after: Mapping[str, float]) -> dict[str, float]:
    changes = {name: after.get(name, 0) - before.get(name, 0) for name in {*before, *after}}
    return {name: change for name, change in changes.items() if change}


class ItemEdits:
    def __init__(self, backend: Backend, batch: Batch) -> None:
        self._redis = backend.redis
        self._scripts = Scripts(backend)
        self._batch = batch
        self._items = ItemRecords(backend, batch)
        self._entries = self._items.entries
        self.events = Events(batch.options, self._items.masks)

    def edit(self, index: int, event: Event, **flags: bool) -> None:
        while True:
            call = self._prepare(self._items.bodies([index])[0], event)
            refused = call and self._scripts.attempt("edit_item", **call, **flags).get("refused")
            if refused == "unknown_batch":
                self._items.masks.delete_all()  # the event may have stored some after the purge
            if not refused:
                return
            if refused != "stale":
                raise refusal(refused)

    def begin(self, numbers: Iterable[int], lanes: int) -> None:
        """Ask for the first masks of these entries.

        For one that needs none, go on to the entry `lanes` further, as its job would on ending.
        """
        edits: list[tuple[int, Event]] = []
        while entries := self._entries.load(numbers):
            numbers = []
            for entry, items in self._with_items(entries):
                fresh = [item.index for item in items if not item.job_number]
                edits += [(i, partial(self._begin_once, is_last=i == fresh[-1])) for i in fresh]
                if all(item.is_tried for item in items):
                    numbers.append(entry.number + lanes)
        self._edit_each(edits)

    def open_lanes(self, first: int, lanes: int) -> None:
        """Begin those of the entries from `first` on that no earlier entry's job will lead to."""
        earlier = self._with_items(self._entries.load(range(max(first - lanes, 0), first)))
        ended = [e.number for e, items in earlier if all(item.is_tried for item in items)]
        self.begin([*range(first, lanes), *(number + lanes for number in ended)], lanes)

    def edit_all(self, edits: Sequence[tuple[int, Event]]) -> None:
        """As `edit` for each, in few round trips."""
        for index, event in self._edit_each(edits):
            self.edit(index, event)

    def retry(self, item: Item) -> None:
        self.edit(item.index, self.events.retry, reopens=True)

    def follow(self, directives: Sequence[Directive]) -> None:
        follow = self.events.follow
        self._edit_each([(int(d.item), partial(follow, directive=d)) for d in directives])

    def withdraw_waiting(self) -> None:
        """Take back every task that nobody holds."""
        indices = {
            int(waiting.split("-")[-2])
            for kind in KINDS
            for waiting, _ in self._redis.zscan_iter(
                batch_key(self._batch.id, f"waiting:{kind}"), count=CHUNK
            )
        }
        self._edit_each([(index, self.events.withdraw) for index in indices])

    def accept(self, item: Item, version: int | None, *, as_gold: bool = False) -> None:
        """With `version`, only if that is still the mask that stands."""

        def accept_as_shown(stored: Item, *, in_hand: bool) -> Change:
            if version not in (None, len(stored.versions)):
                raise refusal("mask_changed")
            return self.events.accept(stored, as_gold=as_gold, in_hand=in_hand)

        self._review(item, accept_as_shown, takes_from_hand=True)

    def unaccept(self, item: Item) -> None:
        self._review(item, self.events.unaccept, takes_from_hand=True)

    def put_back(self, item: Item, version: int) -> None:
        """Versions are counted from 1."""
        put_back = partial(self.events.put_back, version=version - 1)
        self._review(item, put_back, takes_from_hand=True)

    def send_to_person(self, item: Item, kind: TaskKind) -> None:
        """A task that someone is working on has to be paid for anyway, so they finish it first."""
        send = partial(self.events.send_to_person, kind=kind)
        self._review(item, send, ("in_hand", "just_answered"), reopens=True)

    def _review(
        self,
        item: Item,
        event: Callable[..., Change | None],
        leaves_task_on: Sequence[str] = ("in_hand",),
        **flags: bool,
    ) -> None:
        """The operator's word holds even if the open task cannot be taken back."""
        try:
            self.edit(item.index, partial(event, in_hand=False), by_operator=True, **flags)
        except Conflict as conflict:
            if conflict.code not in leaves_task_on:
                raise
            self.edit(item.index, partial(event, in_hand=True), by_operator=True, **flags)

    def _begin_once(self, item: Item, *, is_last: bool) -> Change | None:
        return None if item.job_number else self.events.begin(item, is_last=is_last)

    def _with_items(self, entries: list[Entry]) -> Iterator[tuple[Entry, list[Item]]]:
        items = self._items.each([index for entry in entries for index in entry.indices])
        return ((entry, list(islice(items, entry.count))) for entry in entries)

    def _edit_each(self, edits: Sequence[tuple[int, Event]]) -> list[tuple[int, Event]]:
        """Returns the edits that were refused. Whatever got in their way leads to a new plan."""
        refused = []
        for first in range(0, len(edits), CHUNK):
            chunk = edits[first : first + CHUNK]
            bodies = self._items.bodies([index for index, _ in chunk])
            calls = [
                (edit, call)
                for edit, body in zip(chunk, bodies, strict=True)
                if (call := self._prepare(body, edit[1], first * _LAG_SECONDS))
            ]
            replies = self._scripts.attempt_each("edit_item", [call for _, call in calls])
            refused += [edit for (edit, _), r in zip(calls, replies, strict=True) if "refused" in r]
        return refused

    def _prepare(self, body: str, event: Event, lag_seconds: float = 0) -> dict[str, Any] | None:
        item = Item.model_validate_json(body)
        places, counts, totals = places_of(item), counts_of(item), totals_of(item)
        change = event(item)
        if change is None:
            return None
        batch_id, step = self._batch.id, self._step(item, change)
        return {
            "batch": batch_id,
            "index": item.index,
            "before": body,
            "item": stored_form(item),
            "old_places": places,
            "counts": _difference(counts, counts_of(item)),
            "totals": _difference(totals, totals_of(item)),
            "opened": change.opened and self._task(item, change.opened),
            "withdrawn": change.withdrawn and task_id(batch_id, item, change.withdrawn),
            "job": step and self._job(item, step, change.urgent, lag_seconds),
        }

    def _task(self, item: Item, task: Task) -> dict[str, Any]:
        terms = TaskTerms(
            id=task_id(self._batch.id, item, task),
            batch=self._batch.id,
            index=item.index,
            number=task.number,
            kind=task.kind,
            price_ms=task.price_ms,
            pick_ms=self._batch.options.prices.ms("pick"),
            image=item.image,
            shape=item.shape,
            hint=item.hint,
            candidates=task.candidates,
            instruction=self._batch.options.instruction,
            category=item.category or self._batch.options.category,
        )
        return task_fields(terms, task)

    def _step(self, item: Item, change: Change) -> Step | None:
        batch_id, job_number = self._batch.id, item.job_number
        if change.request:
            return Segment(
                queue="refine" if change.urgent else "segment",
                image=item.image,
                request=change.request,
                recipient=ForItem(batch=batch_id, index=item.index, job_number=job_number),
            )
        if not change.annotations:
            return None
        entry = self._entries.get(item.entry)
        only = item.index - entry.first if change.annotations == "own" else None
        return SegmentEach(
            image=item.image,
            method=self._batch.options.chosen_method,
            annotations=self._entries.blob(entry.annotations or ""),
            recipient=ForEntry(batch=batch_id, entry=item.entry, job_number=job_number, only=only),
        )

    def _job(self, item: Item, step: Step, is_urgent: bool, lag_seconds: float) -> str:
        batch_id = self._batch.id
        return Job(
            f"masks:{batch_id}:{item.index}:{item.job_number}",
            step,
            owner=batch_owner(batch_id),
            # Cancelling stops bulk work, but not the refinement of an answer that was paid for.
            guard=batch_key(batch_id, None if is_urgent else "live"),
            lag_seconds=lag_seconds,
        ).to_json()
