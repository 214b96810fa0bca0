"""Routes for adding images and annotations to a batch, and for seeing and mending each."""

from apiflask import APIBlueprint

from ...allocator.model.changes import Scene
from ...allocator.store.additions import Additions
from ...allocator.store.batches import BatchRecords
from ...allocator.store.edits.mending import ImageEdits
from ...allocator.store.entries import EntryRecords
from ...allocator.store.forms import item_id
from ...allocator.store.masks import MaskPack
from ..access.guard import allow
from ..context import backend
from ..idempotency import idempotent
from .additions import read_addition
from .image_schemas import ImagesRequest
from .item_schemas import MaskQuery, MemberDetails, MemberPage, MemberQuery, MendRequest
from .schemas import BatchReply
from .views import Replies, records_of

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
    named = dict.fromkeys([*(each.image for each in wanted.annotations or ()), *wanted.examples])
    listed = set(wanted.images)
    others = [image for image in named if image not in listed]
    found = EntryRecords(backend(), batch.id).of_images(others)
    members = [image for image, entries in zip(others, found, strict=True) if entries]
    addition = read_addition(wanted, batch.options, members)
    Additions(backend(), batch.id, batch.options).append(batch, addition)
    ImageEdits(backend(), batch).take_as_examples(wanted.examples)
    return BatchReply.of(records.get(batch_id))


@blueprint.get("")
@allow()
@blueprint.input(MemberQuery, location="query", arg_name="query")
@blueprint.output(MemberPage)
def list_batch_images(batch_id: str, query: MemberQuery) -> MemberPage:
    """List a batch's images, those with no object included"""
    items, start = records_of(batch_id), int(query.cursor or 0)
    numbers = (
        items.surveys.with_trait(query.only, start, query.limit + 1)
        if query.only
        else list(range(start, min(start + query.limit + 1, items.batch.entries)))
    )
    found = [each for each in items.entries.images(numbers[: query.limit]) if each[0].image]
    records = backend().images.get_many([entries[0].key for entries in found])
    images = list(map(Replies(items).member, items.images(found), records))
    return MemberPage(images=images, next=str(numbers[-1]) if numbers[query.limit :] else None)


@blueprint.get("/<image_id>")
@allow()
@blueprint.input(MaskQuery, location="query", arg_name="query")
@blueprint.output(MemberDetails)
def get_batch_image(batch_id: str, image_id: str, query: MaskQuery) -> MemberDetails:
    """Read one image of a batch, with all its items"""
    return _details(batch_id, image_id, query)


@blueprint.post("/<image_id>/mend")
@allow()
@idempotent
@blueprint.input(MaskQuery, location="query", arg_name="query")
@blueprint.input(MendRequest, arg_name="wanted")
@blueprint.output(MemberDetails)
def mend_image(
    batch_id: str, image_id: str, query: MaskQuery, wanted: MendRequest
) -> MemberDetails:
    """Remove, relabel, redraw and add objects yourself

    It is free. What you remove or draw is accepted, and the finder learns from it.
    """
    records = records_of(batch_id)
    batch, image, masks = records.batch, records.image(image_id), MaskPack(records.masks)
    objects = {
        item_id(batch.id, item.index): (item.index, item.category or batch.options.category)
        for item in image.items
        if item.is_tried
    }
    if batch.options.objects == "one" and len(wanted.add) == len(objects) == 1:
        replacement = wanted.add[0].model_copy(update={"replaces": next(iter(objects))})
        wanted = wanted.model_copy(update={"add": [replacement]})
    scene = Scene(image.shape, objects, batch.category_names)
    changes = wanted.made_to(scene, masks, unfinished=not wanted.complete)
    masks.write()
    ImageEdits(backend(), batch).mend(image, changes, wanted.version)
    return _details(batch_id, image_id, query)


@blueprint.post("/<image_id>/retry")
@allow()
@blueprint.input(MaskQuery, location="query", arg_name="query")
@blueprint.output(MemberDetails)
def retry_image(batch_id: str, image_id: str, query: MaskQuery) -> MemberDetails:
    """Have the computer try again whatever it failed at in an image"""
    records = records_of(batch_id)
    ImageEdits(backend(), records.batch).retry(records.image(image_id))
    return _details(batch_id, image_id, query)


def _details(batch_id: str, image_id: str, query: MaskQuery) -> MemberDetails:
    records = records_of(batch_id)
    return Replies(records, query.mask_side).details(records.image(image_id))
