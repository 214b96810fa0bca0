"""Gives new images their first jobs, a few at a time: their items' masks, and then a search."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

from ....common.backend import Backend
from ...items.change import Change
from ...model.batches import Batch
from ...model.entries import Entry
from ...model.items import Item
from ...model.surveys import Survey
from ..items import ItemRecords
from .items import Event, ItemEdits
from .surveys import SurveyEdits


class _Joined(NamedTuple):
    entry: Entry
    items: list[Item]
    survey: Survey | None

    @property
    def has_masks(self) -> bool:
        return all(item.is_tried for item in self.items)

    @property
    def is_tried(self) -> bool:
        survey = self.survey
        return self.has_masks and (not survey or survey.job_number > survey.searching)


class Lanes:
    """Each entry whose first jobs have ended begins the one that is `count` further on."""

    def __init__(self, backend: Backend, batch: Batch, count: int) -> None:
        self._count, self._learns = count, batch.options.learns
        self._records = ItemRecords(backend, batch)
        self._items, self._surveys = ItemEdits(backend, batch), SurveyEdits(backend, batch)

    def open(self, first: int) -> None:
        """Begin those of the entries from `first` on that no earlier entry's job will lead to."""
        earlier = self._load(range(max(first - self._count, 0), first))
        freed = [each.entry.number + self._count for each in earlier if each.is_tried]
        self.advance([*range(first, self._count), *freed])

    def advance(self, numbers: Iterable[int]) -> None:
        """Start the next job of each of these entries, or else of the next in its lane."""
        edits: dict[int, Event] = {}
        while numbers:
            joined, numbers, surveys = list(self._load(numbers)), [], []
            for each in joined:
                fresh = [item.index for item in each.items if not item.job_number]
                edits |= {i: partial(self._begin_once, is_last=i == fresh[-1]) for i in fresh}
                is_due = each.has_masks and each.survey and not each.survey.job_number
                if is_due:
                    surveys.append(each.entry.number)
                if each.is_tried or (is_due and not self._learns):
                    numbers.append(each.entry.number + self._count)
            self._surveys.begin(surveys)
        self._items.edit_all(edits)

    def _begin_once(self, item: Item, *, is_last: bool) -> Change | None:
        return None if item.job_number else self._items.events.begin(item, is_last=is_last)

    def _load(self, numbers: Iterable[int]) -> Iterator[_Joined]:
        entries = self._records.entries.load(numbers)
        surveys = self._records.surveys.load([entry.number for entry in entries])
        items = self._records.each([index for entry in entries for index in entry.indices])
        for entry in entries:
            yield _Joined(entry, list(islice(items, entry.count)), surveys.get(entry.number))
