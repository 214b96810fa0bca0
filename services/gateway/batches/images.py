"""Routes for adding images and annotations to a batch, and for seeing which it has."""

from apiflask import APIBlueprint

from ...allocator.store.additions import Additions
from ...allocator.store.batches import BatchRecords
from ...allocator.store.entries import EntryRecords
from ..access.guard import allow
from ..context import backend
from ..idempotency import idempotent
from .additions import read_addition
from .image_schemas import ImagesRequest, Member, MemberPage, MemberQuery
from .schemas import BatchReply

blueprint = APIBlueprint("batch images", __name__, url_prefix="/<batch_id>/images")


@blueprint.post("")
@allow()
@idempotent
@blueprint.input(ImagesRequest, arg_name="wanted")
@blueprint.output(BatchReply, status_code=202)
def add_images(batch_id: str, wanted: ImagesRequest) -> BatchReply:
    """Add images and annotations to a running or finished batch

    What the batch has already is passed over, so the request can be repeated.
    """
    records = BatchRecords(backend())
    batch = records.get(batch_id)
    named = dict.fromkeys(annotation.image for annotation in wanted.annotations or ())
    listed = set(wanted.images)
    others = [image for image in named if image not in listed]
    found = EntryRecords(backend(), batch.id).of_images(others)
    members = [image for image, entries in zip(others, found, strict=True) if entries]
    Additions(backend(), batch.id).append(batch, read_addition(wanted, batch.options, members))
    return BatchReply.of(records.get(batch_id))


@blueprint.get("")
@allow()
@blueprint.input(MemberQuery, location="query", arg_name="query")
@blueprint.output(MemberPage)
def list_batch_images(batch_id: str, query: MemberQuery) -> MemberPage:
    """List a batch's images, those with no object included"""
    batch, start = BatchRecords(backend()).get(batch_id), int(query.cursor or 0)
    end = min(start + query.limit, batch.entries)
    found = EntryRecords(backend(), batch.id).images(range(start, end))
    found = [entries for entries in found if entries[0].image]
    records = backend().images.get_many([entries[0].key for entries in found])
    images = [
        Member(
            **record.model_dump(),
            digest=record.digest,
            split=entries[0].split,
            items=sum(entry.count for entry in entries),
        )
        for record, entries in zip(records, found, strict=True)
    ]
    return MemberPage(images=images, next=str(end) if end < batch.entries else None)
