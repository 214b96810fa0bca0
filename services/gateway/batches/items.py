"""Routes for looking through a batch's masks, and for overruling the plan on one.

An item is named by its id, or by its image's where it is the only one.
"""

from apiflask import APIBlueprint

from ...allocator.store.batches import BatchRecords
from ...allocator.store.edits.items import ItemEdits
from ...allocator.store.forms import Filter
from ..access.guard import allow
from ..context import backend
from .item_schemas import (
    AcceptRequest,
    ItemHistory,
    ItemPage,
    ItemQuery,
    ItemReply,
    MaskQuery,
    RestoreRequest,
    SendRequest,
)
from .views import Replies, records_of

blueprint = APIBlueprint("items", __name__, url_prefix="/<batch_id>/items")


def _edits(batch_id: str) -> ItemEdits:
    return ItemEdits(backend(), BatchRecords(backend()).get(batch_id))


@blueprint.get("")
@allow()
@blueprint.input(ItemQuery, location="query", arg_name="query")
@blueprint.output(ItemPage)
def list_items(batch_id: str, query: ItemQuery) -> ItemPage:
    """List a batch's items with their masks"""
    view = Replies(records_of(batch_id), query.mask_side)
    status = None if query.status == "all" else query.status
    only = Filter(query.category or None, query.problem or None, query.removed)
    items, cursor = view.records.page(query.order, status, query.limit, query.cursor, only)
    return ItemPage(items=[view.item(item) for item in items], next=cursor)


@blueprint.get("/<item>")
@allow()
@blueprint.input(MaskQuery, location="query", arg_name="query")
@blueprint.output(ItemHistory)
def get_item(batch_id: str, item: str, query: MaskQuery) -> ItemHistory:
    """Read one item's masks, tasks and answers, late ones included"""
    view = Replies(records_of(batch_id), query.mask_side)
    found = view.records.find(item)
    return ItemHistory(
        **dict(view.item(found)),
        versions=[view.version(version) for version in found.versions],
        tasks=[view.task(found, task) for task in found.tasks],
    )


@blueprint.post("/<item>/accept")
@allow()
@blueprint.input(MaskQuery, location="query", arg_name="query")
@blueprint.input(AcceptRequest, arg_name="shown")
@blueprint.output(ItemReply)
def accept_item(batch_id: str, item: str, query: MaskQuery, shown: AcceptRequest) -> ItemReply:
    """Approve an item's mask, so that nothing more is bought for it"""
    records = records_of(batch_id)
    _edits(batch_id).accept(records.find(item), shown.version, as_gold=shown.gold)
    return Replies(records, query.mask_side).item(records.find(item))


@blueprint.post("/<item>/unaccept")
@allow()
@blueprint.input(MaskQuery, location="query", arg_name="query")
@blueprint.output(ItemReply)
def unaccept_item(batch_id: str, item: str, query: MaskQuery) -> ItemReply:
    """Take an approval back, so that the budget may be spent on the item again"""
    records = records_of(batch_id)
    _edits(batch_id).unaccept(records.find(item))
    return Replies(records, query.mask_side).item(records.find(item))


@blueprint.post("/<item>/restore")
@allow()
@blueprint.input(MaskQuery, location="query", arg_name="query")
@blueprint.input(RestoreRequest, arg_name="wanted")
@blueprint.output(ItemReply)
def restore_item(batch_id: str, item: str, query: MaskQuery, wanted: RestoreRequest) -> ItemReply:
    """Put back and accept an earlier mask, such as one that was set aside or outvoted"""
    records = records_of(batch_id)
    _edits(batch_id).put_back(records.find(item), wanted.version)
    return Replies(records, query.mask_side).item(records.find(item))


@blueprint.post("/<item>/send")
@allow()
@blueprint.input(MaskQuery, location="query", arg_name="query")
@blueprint.input(SendRequest, arg_name="wanted")
@blueprint.output(ItemReply)
def send_item(batch_id: str, item: str, query: MaskQuery, wanted: SendRequest) -> ItemReply:
    """Have a person work on an item, as soon as the budget can pay for it"""
    records = records_of(batch_id)
    _edits(batch_id).send_to_person(records.find(item), wanted.kind)
    return Replies(records, query.mask_side).item(records.find(item))


@blueprint.post("/<item>/retry")
@allow()
@blueprint.input(MaskQuery, location="query", arg_name="query")
@blueprint.output(ItemReply)
def retry_item(batch_id: str, item: str, query: MaskQuery) -> ItemReply:
    """Have the computer try a failed item again"""
    records = records_of(batch_id)
    _edits(batch_id).retry(records.find(item))
    return Replies(records, query.mask_side).item(records.find(item))
