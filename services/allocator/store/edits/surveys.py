"""Changing a survey, together with the items of its image."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from ....common.backend import Backend
from ....common.messages.payloads import ForSurvey, Search
from ...model.batches import Batch
from ...model.plan import SurveyDirective
from ...model.surveys import SurveyedImage
from ...surveys.events import SurveyChange, SurveyEvents
from ..forms import find_id
from ..items import CHUNK, ItemRecords
from ..leases import TaskRecords
from ..masks import MaskPack
from ..terms import find_task
from .drafts import Commits, Draft

SurveyEvent = Callable[[SurveyEvents, SurveyedImage], SurveyChange | None]
_LAG_SECONDS = 0.5  # for each search of a wave, so that other batches' work gets in between


class SurveyEdits:
    def __init__(self, backend: Backend, batch: Batch) -> None:
        self._batch = batch
        self._commits = Commits(backend, batch)
        self._tasks = TaskRecords(backend)
        self._items = ItemRecords(backend, batch)
        self._surveys = self._items.surveys

    def edit(self, number: int, event: SurveyEvent, **flags: bool) -> bool:
        """Returns whether the event changed anything."""
        return self._commits.insist(
            lambda: self._prepare(self._surveys.bodies([number])[0], event), **flags
        )

    def begin(self, numbers: Sequence[int]) -> None:
        if self._batch.options.learns:
            numbers = self._attempt(dict.fromkeys(numbers, SurveyEvents.begin))
        for number in numbers:
            self.edit(number, SurveyEvents.begin)

    def follow(self, directives: Sequence[SurveyDirective]) -> None:
        """Once each, since whatever gets in a directive's way leads to a new plan."""
        simple: dict[int, SurveyEvent] = {}
        with_items: dict[int, SurveyEvent] = {}
        for directive in directives:
            edits = with_items if directive.action in ("find", "reconsider") else simple
            edits.setdefault(
                int(directive.survey), partial(SurveyEvents.follow, directive=directive)
            )
        self._attempt(simple)
        self._attempt(with_items, reads_items=True)

    def withdraw_waiting(self) -> None:
        """Take back every `find` that nobody holds."""
        waiting = self._tasks.waiting(self._batch.id, ["find"])
        self._attempt({int(task.split("-")[-2][1:]): SurveyEvents.withdraw for task in waiting})

    def _attempt(self, edits: Mapping[int, SurveyEvent], *, reads_items: bool = False) -> list[int]:
        """Returns those that were refused."""
        numbers, refused = list(edits), []
        for first in range(0, len(numbers), CHUNK):
            chunk = numbers[first : first + CHUNK]
            bodies = zip(chunk, self._surveys.bodies(chunk), strict=True)
            drafts = {
                number: draft
                for place, (number, body) in enumerate(bodies, first)
                if (draft := self._prepare(body, edits[number], reads_items, place * _LAG_SECONDS))
            }
            are_done = self._commits.attempt(drafts.values())
            refused += [n for n, is_done in zip(drafts, are_done, strict=True) if not is_done]
        return refused

    def _prepare(
        self, body: str, event: SurveyEvent, reads_items: bool = True, lag_seconds: float = 0
    ) -> Draft | None:
        batch, draft = self._batch, Draft(self._batch)
        image = SurveyedImage(survey := draft.survey(body), category=batch.options.category)
        if reads_items:
            entries = self._items.entries.of_images([survey.image])[0]
            indices = [index for entry in entries for index in entry.indices] + survey.made
            image.items = {i.index: i for i in map(draft.item, self._items.bodies(indices))}
            image.next_index = self._items.entries.totals()[1]
        first_new, masks = image.next_index, MaskPack(self._items.masks)
        if (change := event(SurveyEvents(batch.options, masks), image)) is None:
            return None
        masks.write()
        draft.new_items = [image.items[index] for index in range(first_new, image.next_index)]
        if change.opened:
            draft.opened = find_task(batch, image, change.opened)
        if change.withdrawn:
            draft.withdrawn = find_id(batch.id, survey.number, change.withdrawn)
        if change.search:
            recipient = ForSurvey(
                batch=batch.id,
                survey=survey.number,
                job_number=survey.job_number,
                revision=batch.finder,
            )
            finder = None if survey.is_example else batch.finder_blob
            step = Search(image=survey.image, finder=finder, recipient=recipient)
            draft.add_job(
                f"search:{batch.id}:{survey.number}:{survey.job_number}", step, lag_seconds
            )
        return draft
