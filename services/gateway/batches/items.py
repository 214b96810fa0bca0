"""Routes for looking through a batch's masks, and for overruling the plan on one.

An item is named by its id, or by its image's where it is the only one.
"""

from typing import NamedTuple

from apiflask import APIBlueprint

from ...allocator.model.items import Answer, Item, MaskVersion, Task
from ...allocator.store.batches import BatchRecords
from ...allocator.store.item_edits import ItemEdits
from ...allocator.store.item_forms import item_id, task_id
from ...allocator.store.items import ItemRecords
from ...allocator.store.leases import TaskRecords
from ...common.imaging.picture import fit_within
from ...common.masks import rle
from ..access.guard import allow
from ..context import backend
from ..images.urls import image_url
from .item_schemas import (
    AcceptRequest,
    AnswerRecord,
    ItemHistory,
    ItemPage,
    ItemQuery,
    ItemReply,
    MaskQuery,
    RestoreRequest,
    SendRequest,
    TaskRecord,
    VersionReply,
)

blueprint = APIBlueprint("items", __name__, url_prefix="/<batch_id>/items")


def _records(batch_id: str) -> ItemRecords:
    return ItemRecords(backend(), BatchRecords(backend()).get(batch_id))


def _edits(batch_id: str) -> ItemEdits:
    return ItemEdits(backend(), BatchRecords(backend()).get(batch_id))


class _View(NamedTuple):
    """Turns records into replies, with masks of one size."""

    records: ItemRecords
    mask_side: int

    def mask(self, key: str) -> rle.Rle:
        patch = self.records.masks.get(key)
        if not self.mask_side:
            return rle.encode(patch)
        return rle.encode(patch.render(fit_within(patch.image_shape, self.mask_side)))

    def item(self, item: Item) -> ItemReply:
        current, task = item.result, item.open_task
        return ItemReply(
            id=item_id(self.records.batch.id, item),
            image=item.image or None,
            category=item.category or self.records.batch.options.category,
            annotation=item.annotation,
            hint=item.hint,
            problem=item.problem,
            name=item.name,
            width=item.shape[1],
            height=item.shape[0],
            url=image_url(item.image) if item.image else None,
            thumbnail_url=image_url(item.image, "thumbnail") if item.image else None,
            status=item.status,
            error=item.error,
            source=current.source if current else "auto",
            origin=current.origin if current else None,
            worker=(", ".join(current.workers) or None) if current else None,
            quality=self.records.correction.stated(item) if current else None,
            quality_basis=item.quality_basis,
            mask=self.mask(current.mask) if current else None,
            version=len(item.versions),
            accepted=item.accepted,
            gold=item.offered_as_gold,
            review=item.review,
            confirmed_by=current.confirmed_by if current else [],
            doubted=bool(current and current.doubtful and not item.accepted),
            requested=bool(item.requested or (task and task.requested)),
            waiting=item.requested or (task.kind if task and task.purpose != "gold" else None),
        )

    def version(self, version: MaskVersion) -> VersionReply:
        stated = float(self.records.correction.apply(version.evidence, version.quality))
        shift = stated - version.quality
        return VersionReply(
            **version.model_dump(include={"source", "origin", "workers"}),
            quality=stated,
            low=min(max(version.low + shift, 0), stated),
            high=max(min(version.high + shift, 1), stated),
            mask=self.mask(version.mask),
        )

    def task(self, name: str, task: Task) -> TaskRecord:
        counted = [self.answer(task.answer, set_aside=task.set_aside)] if task.answer else []
        late = [self.answer(kept, late=True) for kept in TaskRecords(backend()).late_answers(name)]
        return TaskRecord(
            id=name, kind=task.kind, purpose=task.purpose, state=task.state, answers=counted + late
        )

    def answer(
        self, answer: Answer, *, late: bool = False, set_aside: bool = False
    ) -> AnswerRecord:
        mask = self.mask(answer.mask) if answer.mask else None
        return AnswerRecord(
            **answer.model_dump(exclude={"mask"}), mask=mask, late=late, set_aside=set_aside
        )


@blueprint.get("")
@allow()
@blueprint.input(ItemQuery, location="query", arg_name="query")
@blueprint.output(ItemPage)
def list_items(batch_id: str, query: ItemQuery) -> ItemPage:
    """List a batch's items with their masks"""
    view = _View(_records(batch_id), query.mask_side)
    status = None if query.status == "all" else query.status
    items, cursor = view.records.page(query.order, status, query.limit, query.cursor)
    return ItemPage(items=[view.item(item) for item in items], next=cursor)


@blueprint.get("/<item>")
@allow()
@blueprint.input(MaskQuery, location="query", arg_name="query")
@blueprint.output(ItemHistory)
def get_item(batch_id: str, item: str, query: MaskQuery) -> ItemHistory:
    """Read one item's masks, tasks and answers, late ones included"""
    view = _View(_records(batch_id), query.mask_side)
    found = view.records.find(item)
    return ItemHistory(
        **dict(view.item(found)),
        versions=[view.version(version) for version in found.versions],
        tasks=[view.task(task_id(batch_id, found, task), task) for task in found.tasks],
    )


@blueprint.post("/<item>/accept")
@allow()
@blueprint.input(MaskQuery, location="query", arg_name="query")
@blueprint.input(AcceptRequest, arg_name="shown")
@blueprint.output(ItemReply)
def accept_item(batch_id: str, item: str, query: MaskQuery, shown: AcceptRequest) -> ItemReply:
    """Approve an item's mask, so that nothing more is bought for it"""
    records = _records(batch_id)
    _edits(batch_id).accept(records.find(item), shown.version, as_gold=shown.gold)
    return _View(records, query.mask_side).item(records.find(item))


@blueprint.post("/<item>/unaccept")
@allow()
@blueprint.input(MaskQuery, location="query", arg_name="query")
@blueprint.output(ItemReply)
def unaccept_item(batch_id: str, item: str, query: MaskQuery) -> ItemReply:
    """Take an approval back, so that the budget may be spent on the item again"""
    records = _records(batch_id)
    _edits(batch_id).unaccept(records.find(item))
    return _View(records, query.mask_side).item(records.find(item))


@blueprint.post("/<item>/restore")
@allow()
@blueprint.input(MaskQuery, location="query", arg_name="query")
@blueprint.input(RestoreRequest, arg_name="wanted")
@blueprint.output(ItemReply)
def restore_item(batch_id: str, item: str, query: MaskQuery, wanted: RestoreRequest) -> ItemReply:
    """Put back and accept an earlier mask, such as one that was set aside or outvoted"""
    records = _records(batch_id)
    _edits(batch_id).put_back(records.find(item), wanted.version)
    return _View(records, query.mask_side).item(records.find(item))


@blueprint.post("/<item>/send")
@allow()
@blueprint.input(MaskQuery, location="query", arg_name="query")
@blueprint.input(SendRequest, arg_name="wanted")
@blueprint.output(ItemReply)
def send_item(batch_id: str, item: str, query: MaskQuery, wanted: SendRequest) -> ItemReply:
    """Have a person work on an item, as soon as the budget can pay for it"""
    records = _records(batch_id)
    _edits(batch_id).send_to_person(records.find(item), wanted.kind)
    return _View(records, query.mask_side).item(records.find(item))


@blueprint.post("/<item>/retry")
@allow()
@blueprint.input(MaskQuery, location="query", arg_name="query")
@blueprint.output(ItemReply)
def retry_item(batch_id: str, item: str, query: MaskQuery) -> ItemReply:
    """Have the computer try a failed item again"""
    records = _records(batch_id)
    _edits(batch_id).retry(records.find(item))
    return _View(records, query.mask_side).item(records.find(item))
