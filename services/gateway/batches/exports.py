"""The export route. Files are written as they are sent, a chunk of items at a time."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from apiflask import APIBlueprint
from flask import Response, stream_with_context

from ...allocator.model.batches import Batch
from ...allocator.store.batches import BatchRecords
from ...allocator.store.items import ItemRecords
from ...common.choices import ExportFormat
from ...common.formats.datasets.model import Dataset, Image, Item
from ...common.formats.exports import FORMATS
from ..access.guard import allow
from ..context import backend
from ..images.urls import image_url
from .payments import payments_file
from .schemas import ExportQuery
from .workers import workers_of

blueprint = APIBlueprint("exports", __name__)

_picture_url = partial(image_url, seconds=30 * 86_400)
_MEDIA_TYPES = sorted({writer.media_type.partition(";")[0] for writer in FORMATS.values()})
_FILE_REPLY: dict[int | str, Any] = {
    200: {
        "description": "The file",
        "content": {kind: {"schema": {}} for kind in _MEDIA_TYPES},
    }
}


def _images(batch: Batch, format: ExportFormat) -> Iterator[Image]:
    records = ItemRecords(backend(), batch)
    for item in records:
        current = item.current
        only = Item(
            status=item.status,
            mask=records.masks.get(current.mask) if current else None,
            quality=records.correction.stated(item),
            quality_basis=item.quality_basis if current else None,
            source=current.source if current else None,
            origin=current.origin if current else None,
            worker=(", ".join(current.workers) or None) if current else None,
            review=item.review,
            error=item.error,
            category=batch.options.category,
        )
        url = _picture_url(item.image) if format == "label-studio" else None
        yield Image(item.name, item.shape, [only], id=item.image, url=url)


@blueprint.get("/v1/batches/<batch_id>/export")
@allow()
@blueprint.input(ExportQuery, location="query", arg_name="query")
@blueprint.doc(responses=_FILE_REPLY)
def export_batch(batch_id: str, query: ExportQuery) -> Response:
    """Download a batch's masks as they stand, or what its workers are owed"""
    batch = BatchRecords(backend()).get(batch_id)
    if query.format == "payments":
        return payments_file(workers_of(batch))
    writer = FORMATS[query.format]
    chunks = writer.write(Dataset(_images(batch, query.format), [batch.options.category]))
    reply = Response(stream_with_context(chunks), content_type=writer.media_type)
    reply.headers.set("Content-Disposition", "attachment", filename=writer.file_name)
    return reply
