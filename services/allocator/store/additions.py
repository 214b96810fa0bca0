"""Writing images and their items into a batch, whether a new one or one that is under way."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ...common.backend import Backend
from ...common.errors import NotFound, TooLarge
from ...common.jobs.table import Job
from ...common.limits import MAX_BATCH_ITEMS, MAX_CATEGORIES, MAX_IMAGE_ITEMS
from ...common.masks import rle
from ...common.storage.blobs import name_of
from ..model.batches import Batch
from ..model.entries import Entry, NewImage, take_as_right
from ..model.items import Item
from ..model.options import BatchOptions
from ..model.surveys import Survey
from .entries import EntryRecords
from .forms import counts_of, stored_form, survey_counts, survey_form
from .items import CHUNK
from .masks import MaskBlobs, MaskPack, batch_owner
from .payloads import BeginBatch
from .scripts import Scripts, batch_key, refusal


class Placed(NamedTuple):
    entry: Entry
    items: list[Item]
    survey: Survey | None

    def moved(self, places: int) -> "Placed":
        items = [item.model_copy(update={"index": item.index + places}) for item in self.items]
        entry = self.entry.model_copy(update={"first": self.entry.first + places})
        return Placed(entry, items, self.survey)


@dataclass(frozen=True)
class Addition:
    """All that one request brings."""

    images: Sequence[NewImage]
    categories: Sequence[str] = ()  # in order, those of its annotations included
    fields: str | None = None  # the JSON of a file's own fields, for the export
    finder: bytes | None = None  # a saved one, for a new batch


def check_size(images: Sequence[NewImage], categories: Iterable[str], held: int = 0) -> None:
    """`held` is the number of items, or else of images, that the batch has already."""
    check_batch_size(held + max(sum(image.count for image in images), len(images)))
    if len(set(categories)) > MAX_CATEGORIES:
        raise TooLarge(f"A batch has at most {MAX_CATEGORIES:,} categories.")


def check_batch_size(items: int) -> None:
    if items > MAX_BATCH_ITEMS:
        raise TooLarge(f"A batch holds at most {MAX_BATCH_ITEMS:,} items. Start another.")


def check_image_size(name: str, items: int) -> None:
    if items > MAX_IMAGE_ITEMS:
        raise TooLarge(
            f"{name} has {items:,} objects, and an image holds at most {MAX_IMAGE_ITEMS:,}. "
            "Cut it into tiles."
        )


def begin_job(batch_id: str, first: int = 0) -> str:
    step = BeginBatch(batch=batch_id, first=first)
    return Job(f"{step.name}:{batch_id}:{first}", step, guard=batch_key(batch_id, "live")).to_json()


class Additions:
    def __init__(self, backend: Backend, batch_id: str, options: BatchOptions) -> None:
        self._backend, self._batch_id, self._options = backend, batch_id, options
        self._scripts = Scripts(backend)
        self._entries = EntryRecords(backend, batch_id)
        self._masks = MaskBlobs(backend.blobs, batch_id)
        self._missing: set[str] = set()  # the keys of images whose files have now come
        self._blob_names: set[str] = set()  # most images of a finder's share one, which is empty
        self._unwritten: list[bytes] = []

    def place(
        self, images: Iterable[NewImage], number: int = 0, first: int = 0
    ) -> Iterator[list[Placed]]:
        """Number the images and their items, and store their blobs, a script's worth at a time."""
        chunk: list[Placed] = []
        start, masks = first, MaskPack(self._masks)
        for image in images:
            entry = Entry(
                number=number,
                key=image.key,
                name=image.name,
                shape=image.shape,
                first=first,
                count=image.count,
                annotations=self._put_annotations(image),
                split=image.split,
                error=image.error,
                replaces=image.replaces if image.replaces in self._missing else None,
            )
            chunk.append(self._placed(image, entry, masks))
            number, first = number + 1, first + entry.count
            if max(first - start, len(chunk)) >= CHUNK:
                self._write_blobs(masks)
                yield chunk
                chunk, start, masks = [], first, MaskPack(self._masks)
        if chunk:
            self._write_blobs(masks)
            yield chunk

    def counts_in(self, placed: Iterable[Placed]) -> Counter[str]:
        counts = Counter[str]()
        for entry, items, survey in placed:
            counts.update(survey_counts(survey) if survey else {}, entries=1, items=entry.count)
            for item in items:
                counts.update(counts_of(item, self._options))
        return counts

    def _put_annotations(self, image: NewImage) -> str | None:
        if not image.annotations:
            return None
        data = image.annotations.model_dump_json(exclude_defaults=True).encode()
        if (name := name_of(data)) not in self._blob_names:
            self._blob_names.add(name)
            self._unwritten.append(data)
        return name

    def _write_blobs(self, masks: MaskPack) -> None:
        masks.write()
        self._entries.put_all(self._unwritten)
        self._unwritten = []

    def _placed(self, image: NewImage, entry: Entry, masks: MaskPack) -> Placed:
        items, survey = image.items(entry), None
        if image.gold:
            items[0].gold = self._masks.put(rle.decode_patch(image.gold))
        if image.is_example and entry.image and image.annotations:
            for item, annotation in zip(items, image.annotations.items, strict=True):
                if annotation.mask and not item.error:
                    take_as_right(item, masks.put(rle.decode_patch(annotation.mask)))
                    item.job_number = 1
        if self._options.has_surveys and entry.image and image.annotations:
            number = entry.number if image.first_entry is None else image.first_entry
            for item in items:
                item.survey = number
            if image.first_entry is None:
                survey = Survey(
                    number=number,
                    image=entry.key,
                    name=image.name,
                    shape=image.shape,
                    is_example=image.is_example,
                )
        return Placed(entry, items, survey)

    def to_draft(self, chunk: Sequence[Placed]) -> None:
        self._scripts.run("draft_entries", **self._call(chunk))

    def describe(self, addition: Addition) -> dict[str, Any]:
        """The part of a script's call that holds the categories and the file's own fields."""
        fields = addition.fields and self._entries.put_fields(addition.fields)
        return {"categories": list(addition.categories), "file_fields": fields}

    def append(self, batch: Batch, addition: Addition) -> None:
        """Add what the batch lacks. So a repeat adds nothing, or finishes what was cut short."""
        if batch.cancelled:
            raise refusal("batch_cancelled")
        try:
            while not self._append_if_alone(batch, addition):
                pass
        except NotFound as error:
            if error.code == "unknown_batch":  # it was deleted while blobs were being stored
                self._masks.delete_all()
            raise

    def _append_if_alone(self, batch: Batch, addition: Addition) -> bool:
        """False if another request has added something meanwhile."""
        entries, items = self._entries.totals()
        images = list(self._lacking(batch, addition.images))
        check_size(
            images, [*batch.categories, *addition.categories], max(entries, items - batch.dropped)
        )
        self._scripts.run("describe", batch=batch.id, **self.describe(addition))
        return all(map(self._append_chunk, self.place(images, entries, items)))

    def _append_chunk(self, chunk: Sequence[Placed]) -> bool:
        job, counts = begin_job(self._batch_id, chunk[0].entry.number), self.counts_in(chunk)
        while True:
            # A finder takes indices too, so these are settled at the last moment.
            first = self._entries.totals()[1]
            moved = [each.moved(first - chunk[0].entry.first) for each in chunk]
            call = self._call(moved) | {"counts": counts, "job": job, "first": first}
            refused = self._scripts.attempt("append_entries", **call).get("refused")
            if refused in (None, "stale"):
                return not refused
            if refused != "moved":
                raise refusal(refused)

    def _lacking(self, batch: Batch, images: Sequence[NewImage]) -> Iterator[NewImage]:
        for start in range(0, len(images), CHUNK):
            chunk = images[start : start + CHUNK]
            found = self._entries.of_images([image.key for image in chunk])
            earlier = self._entries.of_images([i.replaces for i in chunk if i.replaces])
            self._missing.update(entries[0].key for entries in earlier if entries)
            for image, entries in zip(chunk, found, strict=True):
                known = [a for entry in entries for a in self._entries.annotations(entry).items]
                if not entries:
                    yield image
                elif added := image.beyond(known):
                    if batch.options.objects == "one":
                        raise refusal("has_its_object", f" It is {image.name}.")
                    check_image_size(image.name, len(known) + added.count)
                    yield replace(added, first_entry=entries[0].number)

    def _call(self, chunk: Sequence[Placed]) -> dict[str, Any]:
        entries = [
            {
                "number": entry.number,
                "key": entry.key,
                "has_file": bool(entry.image),
                "body": entry.body,
                "items": [stored_form(item, self._options) for item in items],
            }
            | ({"survey": survey_form(survey)} if survey else {})
            for entry, items, survey in chunk
        ]
        return {"batch": self._batch_id, "holder": batch_owner(self._batch_id), "entries": entries}
