"""Changing a batch's items. An event runs here, and its change commits if nothing came between."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from ....common.backend import Backend
from ....common.choices import ITEM_KINDS, MOST_CHECKED, TaskKind
from ....common.errors import Conflict
from ....common.messages.payloads import ForEntry, ForItem, Segment, SegmentEach
from ....common.messages.step import Step
from ...items.change import Change
from ...items.events import Events
from ...model.batches import Batch
from ...model.items import Item, Task
from ...model.plan import Directive
from ..forms import task_id
from ..items import CHUNK, ItemRecords
from ..leases import TaskRecords
from ..scripts import refusal
from ..terms import check_task, item_task
from .drafts import Commits, Draft

Event = Callable[[Item], Change | None]
_LAG_SECONDS = 0.05  # for each job of a wave, so that other batches' work gets in between


class _Edited(NamedTuple):
    draft: Draft
    item: Item
    opened: Task | None


class ItemEdits:
    def __init__(self, backend: Backend, batch: Batch) -> None:
        self._batch = batch
        self._commits = Commits(backend, batch)
        self._tasks = TaskRecords(backend)
        self._items = ItemRecords(backend, batch)
        self.events = Events(batch.options, self._items.masks)

    def edit(self, index: int, event: Event, **flags: bool) -> None:
        def prepare() -> Draft | None:
            edited = self._prepare(self._items.bodies([index])[0], {index: event})
            return edited and self._alone(edited)

        self._commits.insist(prepare, **flags)

    def edit_all(self, edits: Mapping[int, Event]) -> None:
        """As `edit` for each index, in few round trips."""
        for chunk in self._prepare_all(edits):
            are_done = self._commits.attempt(map(self._alone, chunk))
            for (_, item, _), is_done in zip(chunk, are_done, strict=True):
                if not is_done:
                    self.edit(item.index, edits[item.index])

    def retry(self, item: Item) -> None:
        self.edit(item.index, self.events.retry, reopens=True)

    def follow(self, directives: Sequence[Directive]) -> None:
        # Of several for one item, only the first has its revision.
        edits: dict[int, Event] = {}
        for directive in directives:
            edits.setdefault(int(directive.item), partial(self.events.follow, directive=directive))
        self._attempt(edits)

    def withdraw_waiting(self) -> None:
        """Take back every item's task that nobody holds."""
        waiting = self._tasks.waiting(self._batch.id, ITEM_KINDS)
        self._attempt({int(task.split("-")[-2]): self.events.withdraw for task in waiting})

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

    def _attempt(self, edits: Mapping[int, Event]) -> None:
        """Once each, since whatever gets in an edit's way leads to a new plan.

        Checks that the same people may take are shown together.
        """
        grids: dict[object, list[_Edited]] = defaultdict(list)
        for chunk in self._prepare_all(edits):
            drafts = []
            for edited in chunk:
                if not (task := edited.opened) or task.kind != "check":
                    drafts.append(self._alone(edited))
                    continue
                key = task.purpose, task.precedence, tuple(task.excluded), tuple(task.only)
                grids[key].append(edited)
                if len(grids[key]) == MOST_CHECKED:
                    drafts.append(self._together(grids.pop(key)))
            self._commits.attempt(drafts)
        self._commits.attempt(map(self._together, grids.values()))

    def _alone(self, edited: _Edited) -> Draft:
        draft, item, task = edited
        if task and task.kind == "check":
            return self._together([edited])
        draft.opened = item_task(self._batch, item, task) if task else None
        return draft

    def _together(self, grid: Sequence[_Edited]) -> Draft:
        draft = Draft(self._batch)
        asked = [(item, task) for _, item, task in grid if task]
        name = task_id(self._batch.id, *asked[0])
        for edited, (_, task) in zip(grid, asked, strict=True):
            draft.join(edited.draft)
            task.grid = name
        draft.opened = check_task(self._batch, asked)
        return draft

    def _prepare_all(self, edits: Mapping[int, Event]) -> Iterator[list[_Edited]]:
        indices = list(edits)
        for first in range(0, len(indices), CHUNK):
            chunk, taken = [], set[int]()
            for body in self._items.bodies(indices[first : first + CHUNK]):
                if edited := self._prepare(body, edits, first * _LAG_SECONDS, taken):
                    chunk.append(edited)
                    taken.update(edited.draft.indices)
            yield chunk

    def _prepare(
        self,
        body: str,
        edits: Mapping[int, Event],
        lag_seconds: float = 0,
        taken: Container[int] = (),
    ) -> _Edited | None:
        """Items that are `taken` are in another's draft already."""
        draft = Draft(self._batch)
        item = draft.item(body)
        if item.index in taken or (change := edits[item.index](item)) is None:
            return None
        if step := self._step(item, change):
            job_id = f"masks:{self._batch.id}:{item.index}:{item.job_number}"
            draft.add_job(job_id, step, lag_seconds, change.urgent)
        if task := change.withdrawn:
            draft.withdrawn = task_id(self._batch.id, item, task)
            if task.grid:
                self._withdraw_others(draft, item, task.grid, edits)
        return _Edited(draft, item, change.opened)

    def _withdraw_others(
        self, draft: Draft, item: Item, grid: str, edits: Mapping[int, Event]
    ) -> None:
        """A check goes only as a whole, and stays with whoever is working on it."""
        others = [
            each.index for each in self._tasks.terms(grid).objects if each.index != item.index
        ]
        for other in map(draft.item, self._items.bodies(others)):
            if other.open_task and other.index in edits:
                edits[other.index](other)
            if other.open_task and other.open_task.grid == grid:
                self.events.withdraw(other)

    def _step(self, item: Item, change: Change) -> Step | None:
        batch_id, job_number = self._batch.id, item.job_number
        if change.request:
            return Segment(
                queue="refine" if change.urgent else "segment",
                image=item.image,
                request=change.request,
                adaptation=self._batch.finder_blob if item.awaiting == "search" else None,
                recipient=ForItem(batch=batch_id, index=item.index, job_number=job_number),
            )
        if not change.annotations:
            return None
        entry = self._items.entries.get(item.entry)
        only = item.index - entry.first if change.annotations == "own" else None
        return SegmentEach(
            image=item.image,
            method=self._batch.options.chosen_method,
            annotations=self._items.entries.blob(entry.annotations or ""),
            recipient=ForEntry(batch=batch_id, entry=item.entry, job_number=job_number, only=only),
        )
