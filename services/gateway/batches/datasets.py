"""A batch as a data set for the writers, read an image at a time."""

import json
from collections.abc import Iterator
from math import prod

from ...allocator.model import items as stored
from ...allocator.model.batches import Batch
from ...allocator.store.forms import is_removed, item_id, traits_of
from ...allocator.store.items import CHUNK, ItemRecords, StoredImage
from ...common.formats.datasets.coco import merge_fields
from ...common.formats.datasets.model import Dataset, Image, Item, Record
from ...common.imaging.loading import parse_plane
from ...common.masks import rle
from ...common.messages.annotations import Annotation
from ..context import backend
from ..images.urls import image_url
from ..intake.room import room_for_export

# What a writer holds while it works on an image. The others hold only runs and crops.
_BYTES_A_PIXEL = {"yolo": 12, "cutouts": 12, "labels": 4, "png": 4, "label-studio": 4}
_WITH_PICTURES = ("yolo", "cutouts")
_LINK_SECONDS = 30 * 86_400


class BatchDataset:
    def __init__(self, batch: Batch, format: str) -> None:
        self._batch, self._format = batch, format
        self._records = ItemRecords(backend(), batch)

    def read(self) -> Dataset:
        fields: Record = {}
        for text in self._records.entries.fields():
            merge_fields(fields, json.loads(text))
        categories = self._batch.categories
        if not (categories or fields):
            categories = [self._batch.options.category]
        return Dataset(self._images(), categories, fields, _read_file)

    def _images(self) -> Iterator[Image]:
        store, count = self._records.entries, self._batch.entries
        chunks = [range(first, min(first + CHUNK, count)) for first in range(0, count, CHUNK)]
        may_be_replaced = chunks if count > self._batch.images else []
        replaced = {entry.replaces for chunk in may_be_replaced for entry in store.load(chunk)}
        for chunk in chunks:
            images = [each for each in store.images(chunk) if each[0].key not in replaced]
            for stored_image in self._records.images(images):
                size = prod(stored_image.shape) * _BYTES_A_PIXEL.get(self._format, 1)
                with room_for_export(size):
                    yield self._image(stored_image)

    def _image(self, held: StoredImage) -> Image:
        first, given = held.entries[0], dict[int, Annotation]()
        image = Image(first.name, split=first.split, id=first.image)
        for entry in held.entries:
            annotations = self._records.entries.annotations(entry)
            image.record = image.record or _record(annotations.record)
            given.update(zip(entry.indices, annotations.items, strict=False))
        is_many = self._batch.options.objects == "all"
        for item in held.listed:
            annotation = given.get(item.index)
            # The item that stands for a failed image has no annotation either, and is left out.
            if annotation or not (item.imported or (is_many and is_removed(item))):
                image.items.append(self._item(item, annotation, len(image.items) + 1))
        if survey := held.survey:
            image.status = survey.status
            image.error = survey.error if survey.status == "failed" else None
            image.missed = self._records.missed(survey)
            image.is_unlike_examples = "unlike" in traits_of(survey)
        if first.image is None:
            image.status, image.error = "failed", first.error
            return image
        image.shape = first.shape
        if self._format == "label-studio":
            image.url = image_url(first.image, seconds=_LINK_SECONDS)
        if self._format in _WITH_PICTURES:
            image.plane = parse_plane(backend().images.get(first.image).plane)
        return image

    def _item(self, item: stored.Item, annotation: Annotation | None, number: int) -> Item:
        assert item.status != "dropped"
        written = Item(
            status=item.status,
            id=item_id(self._batch.id, item.index),
            category=item.category or self._batch.options.category,
            review=item.review,
            error=item.error,
        )
        if annotation:
            written.annotation, written.score = annotation.id or str(number), annotation.score
            written.box, written.point = annotation.box, annotation.point
            written.record, written.position = _record(annotation.record), annotation.position
            if written.record and "category_id" in written.record:
                written.category = item.category
        elif self._batch.options.objects == "all":
            written.annotation, written.score = str(number), item.chance
        if version := item.result:
            as_given = annotation.mask if annotation and version.origin == stored.GIVEN else None
            written.mask = as_given or rle.encode(self._records.masks.get(version.mask))
            written.source, written.origin = version.source, version.origin
            written.quality = self._records.correction.stated(item)
            written.quality_basis, written.problem = item.quality_basis, item.problem
            written.worker = ", ".join(version.workers) or None
        return written


def _record(text: str | None) -> Record | None:
    return json.loads(text) if text else None


def _read_file(image: Image) -> bytes:
    return backend().blobs.get(backend().images.get(image.id or "").original)
