"""What the operator does to a whole image."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from ....common.backend import Backend
from ....common.choices import MATCH
from ....common.errors import Conflict, InvalidInput
from ....common.masks.hints import Hint
from ....common.masks.patch import extent
from ...model.batches import Batch
from ...model.entries import Entry
from ...model.items import Item
from ...model.surveys import FindAnswer, SurveyedImage
from ...surveys.events import SurveyChange, SurveyEvents
from ...surveys.matching import Neighbours
from ..additions import check_image_size
from ..items import ItemRecords, StoredImage, version_of
from .drafts import Commits, Draft
from .items import ItemEdits
from .surveys import SurveyEdits


class ImageEdits:
    def __init__(self, backend: Backend, batch: Batch) -> None:
        self._batch = batch
        self._commits = Commits(backend, batch)
        self._records = ItemRecords(backend, batch)
        self._items, self._surveys = ItemEdits(backend, batch), SurveyEdits(backend, batch)

    def mend(self, image: StoredImage, changes: FindAnswer, version: str | None = None) -> None:
        """The changes are made all together. If `version` is out of date, more may be lacking."""
        check_image_size(image.name, len(image.listed) + len(changes.add))
        flags = {"by_operator": True, "reopens": not self._batch.cancelled}
        if image.survey:
            mend = partial(_mend_survey, changes=changes, version=version)
            self._surveys.edit(image.survey.number, mend, **flags)
            self._withdraw_find(image.survey.number)
        else:
            self._commits.insist(partial(self._mend_items, image, changes), **flags)
        for item in self._records.image(image.id).items:
            if item.accepted and item.busy and not item.offered_as_gold:
                with suppress(Conflict):
                    self._items.accept(item, None)  # which ends its task or job

    def retry(self, image: StoredImage) -> None:
        """Whatever the computer failed at."""
        for item in image.items:
            if item.status == "failed" and not (item.versions or item.imported == "fault"):
                self._items.retry(item)
        if image.survey:
            self._surveys.edit(image.survey.number, SurveyEvents.retry, reopens=True)

    def take_as_examples(self, ids: Sequence[str]) -> None:
        """Those that joined the batch before they were labelled."""
        firsts = [entries[0].number for entries in self._records.entries.of_images(ids)]
        for number, survey in self._records.surveys.load(firsts).items():
            if not survey.is_example:
                self._surveys.edit(number, SurveyEvents.take_as_example, reopens=True)
                self._withdraw_find(number)

    def _withdraw_find(self, number: int) -> None:
        """It shows what is no longer there. Whoever holds it may still finish it."""
        with suppress(Conflict):
            self._surveys.edit(number, _withdraw_open, by_operator=True)

    def _mend_items(self, image: StoredImage, changes: FindAnswer) -> Draft:
        """With no survey to list them, new items join as an entry of their own."""
        draft, events = Draft(self._batch), self._items.events
        indices = [item.index for item in image.items]
        items = dict(zip(indices, map(draft.item, self._records.bodies(indices)), strict=True))
        number, first = self._records.entries.totals()
        for index, category in changes.relabel.items():
            items[index].category = category
            items[index].revision += 1
        replaced = {each.replaces for each in changes.add}
        for index in set(changes.remove) - replaced:
            events.mend(items[index], None, in_hand=True)
        others = [item for item in items.values() if item.is_present and item.index not in replaced]
        neighbours = Neighbours(others, self._records.masks)
        for addition in changes.add:
            mask = self._records.masks.get(addition.mask)
            item = None if addition.replaces is None else items.pop(addition.replaces, None)
            if item is None:  # an object that is there already is mended, so a repeat adds nothing
                closest, overlap = neighbours.closest(mask)
                item = closest if overlap > MATCH else None
            if item is None:
                if self._batch.options.objects == "one":
                    raise InvalidInput("This batch has one object an image.")
                item = Item(
                    index=first + len(draft.new_items),
                    entry=number,
                    image=image.id,
                    name=image.name,
                    shape=image.shape,
                    hint=Hint(box=extent(mask)),
                    job_number=1,
                )
                draft.new_items.append(item)
            if addition.category != (item.category or self._batch.options.category):
                item.category = addition.category
            events.mend(item, addition.mask, in_hand=True)
        if count := len(draft.new_items):
            draft.new_entry = Entry(
                number=number, key=image.id, shape=image.shape, first=first, count=count
            )
        return draft


def _mend_survey(
    events: SurveyEvents, image: SurveyedImage, changes: FindAnswer, version: str | None
) -> SurveyChange:
    if version not in (None, version_of(image.items.values())):
        changes = changes.model_copy(update={"unfinished": True})
    return events.mend(image, changes)


def _withdraw_open(events: SurveyEvents, image: SurveyedImage) -> SurveyChange | None:
    return events.withdraw(image) if image.survey.open_task else None
