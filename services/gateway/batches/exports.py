"""The export route. Files are written as they are sent, an image at a time."""

from apiflask import APIBlueprint
from flask import Response, stream_with_context

from ...allocator.store.batches import BatchRecords
from ...common.formats.datasets.splits import parse_split
from ...common.formats.exports import FORMATS
from ..access.guard import allow
from ..attachments import attachment, file_reply
from ..context import backend
from .datasets import BatchDataset
from .payments import payments_file
from .schemas import ExportQuery
from .workers import workers_of

blueprint = APIBlueprint("exports", __name__)


@blueprint.get("/v1/batches/<batch_id>/export")
@allow()
@blueprint.input(ExportQuery, location="query", arg_name="query")
@blueprint.doc(responses=file_reply(writer.media_type for writer in FORMATS.values()))
def export_batch(batch_id: str, query: ExportQuery) -> Response:
    """Download a batch's masks as they stand, or what its workers are owed"""
    batch = BatchRecords(backend()).get(batch_id)
    if query.format == "payments":
        return payments_file(workers_of(batch))
    writer = FORMATS[query.format]
    split = parse_split(query.split) if query.split else None
    chunks = writer.write(BatchDataset(batch, query.format).read(), split)
    return attachment(stream_with_context(chunks), writer.file_name, writer.media_type)
