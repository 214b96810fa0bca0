"""Writing images and their items into a batch, whether a new one or one that is under way."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ...common.backend import Backend
from ...common.errors import NotFound, TooLarge
from ...common.jobs.table import Job
from ...common.limits import MAX_BATCH_ITEMS, MAX_CATEGORIES, MAX_IMAGE_ITEMS
from ..model.batches import Batch
from ..model.entries import Entry, NewImage
from ..model.items import Item
from .entries import EntryRecords
from .item_forms import counts_of, stored_form
from .items import CHUNK
from .masks import MaskBlobs, batch_owner
from .payloads import BeginBatch
from .scripts import Scripts, batch_key, refusal

Placed = tuple[Entry, list[Item]]


@dataclass(frozen=True)
class Addition:
    """All that one request brings."""

    images: Sequence[NewImage]
    categories: Sequence[str] = ()  # in order, those of its annotations included
    fields: str | None = None  # the JSON of a file's own fields, for the export


def check_size(images: Sequence[NewImage], categories: Iterable[str], held: int = 0) -> None:
    """`held` is the number of items, or else of images, that the batch has already."""
    if held + max(sum(image.count for image in images), len(images)) > MAX_BATCH_ITEMS:
        raise TooLarge(f"A batch holds at most {MAX_BATCH_ITEMS:,} items. Start another.")
    if len(set(categories)) > MAX_CATEGORIES:
        raise TooLarge(f"A batch has at most {MAX_CATEGORIES:,} categories.")


def check_image_size(name: str, items: int) -> None:
    if items > MAX_IMAGE_ITEMS:
        raise TooLarge(
            f"{name} has {items:,} objects, and an image holds at most {MAX_IMAGE_ITEMS:,}. "
            "Cut it into tiles."
        )


def begin_job(batch_id: str, first: int = 0) -> str:
    step = BeginBatch(batch=batch_id, first=first)
    return Job(f"{step.name}:{batch_id}:{first}", step, guard=batch_key(batch_id, "live")).to_json()


def counts_in(placed: Iterable[Placed]) -> Counter[str]:
    counts = Counter[str]()
    for entry, items in placed:
        counts.update(entries=1, items=entry.count)
        for item in items:
            counts.update(counts_of(item))
    return counts


class Additions:
    def __init__(self, backend: Backend, batch_id: str) -> None:
        self._backend, self._batch_id = backend, batch_id
        self._scripts = Scripts(backend)
        self._entries = EntryRecords(backend, batch_id)
        self._masks = MaskBlobs(backend.blobs, batch_id)
        self._missing: set[str] = set()  # the keys of images whose files have now come

    def place(
        self, images: Iterable[NewImage], number: int = 0, first: int = 0
    ) -> Iterator[list[Placed]]:
        """Number the images and their items, and store their blobs, a script's worth at a time."""
        chunk: list[Placed] = []
        start = first
        for image in images:
            entry = Entry(
                number=number,
                key=image.key,
                name=image.name,
                shape=image.shape,
                first=first,
                count=image.count,
                annotations=self._entries.put(image.annotations) if image.annotations else None,
                split=image.split,
                error=image.error,
                replaces=image.replaces if image.replaces in self._missing else None,
            )
            chunk.append((entry, items := image.items(entry)))
            if image.gold:
                items[0].gold = self._masks.put(image.gold)
            number, first = number + 1, first + entry.count
            if max(first - start, len(chunk)) >= CHUNK:
                yield chunk
                chunk, start = [], first
        if chunk:
            yield chunk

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
        check_size(images, [*batch.categories, *addition.categories], max(entries, items))
        self._scripts.run("describe", batch=batch.id, **self.describe(addition))
        for chunk in self.place(images, entries, items):
            job = begin_job(batch.id, chunk[0][0].number)
            call = self._call(chunk) | {"counts": counts_in(chunk), "job": job}
            if refused := self._scripts.attempt("append_entries", **call).get("refused"):
                if refused == "stale":
                    return False
                raise refusal(refused)
        return True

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
                    yield added

    def _call(self, chunk: Sequence[Placed]) -> dict[str, Any]:
        entries = [
            {
                "number": entry.number,
                "key": entry.key,
                "has_file": bool(entry.image),
                "body": entry.model_dump_json(exclude_defaults=True),
                "items": list(map(stored_form, items)),
            }
            for entry, items in chunk
        ]
        return {"batch": self._batch_id, "holder": batch_owner(self._batch_id), "entries": entries}
