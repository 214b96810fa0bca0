"""Batch routes: create, watch, steer and delete."""

from dataclasses import replace

from apiflask import APIBlueprint, FileSchema
from flask import Response

from ...allocator.store.batches import BatchRecords
from ...allocator.store.entries import EntryRecords
from ...allocator.store.finders import FinderRecords
from ...allocator.store.notices import delays
from ...allocator.store.scripts import batch_key
from ...common.choices import FINDER_FILE
from ..access.guard import Role, allow
from ..attachments import attachment
from ..context import backend
from ..idempotency import idempotent, request_id
from ..webhooks import WebhookReply, admitted, describe_webhook
from .additions import read_addition
from .images import blueprint as image_routes
from .items import blueprint as item_routes
from .options import options_of
from .schemas import (
    BatchPage,
    BatchQuery,
    BatchReply,
    BatchRequest,
    DeleteQuery,
    PlanReply,
    StartRequest,
    TopUp,
)
from .workers import blueprint as worker_routes

blueprint = APIBlueprint("batches", __name__, url_prefix="/v1/batches")
blueprint.register_blueprint(image_routes)
blueprint.register_blueprint(item_routes)
blueprint.register_blueprint(worker_routes)


@blueprint.post("")
@allow()
@idempotent
@blueprint.input(BatchRequest, arg_name="wanted")
@blueprint.output(BatchReply, status_code=202)
def create_batch(wanted: BatchRequest) -> BatchReply:
    """Create a batch from uploaded images"""
    webhook = admitted(wanted.webhook)
    records, batch_id, options = BatchRecords(backend()), request_id(), options_of(wanted)
    addition = read_addition(wanted, options)
    if saved := wanted.finder:
        addition = replace(addition, finder=saved.file or _finder_of(saved.batch or ""))
    elif options.has_surveys and not addition.categories:
        addition = replace(addition, categories=[options.category])
    records.create(
        batch_id, wanted.name, options, wanted.budget, addition, start=wanted.start, webhook=webhook
    )
    return BatchReply.of(records.get(batch_id))


@blueprint.get("")
@allow()
@blueprint.input(BatchQuery, location="query", arg_name="query")
@blueprint.output(BatchPage)
def list_batches(query: BatchQuery) -> BatchPage:
    """List batches, newest first"""
    before = float(query.cursor) if query.cursor else None
    found = BatchRecords(backend()).newest(query.limit + 1, before)
    page = [BatchReply.of(batch) for batch in found[: query.limit]]
    return BatchPage(batches=page, next=repr(page[-1].created_at) if found[query.limit :] else None)


@blueprint.get("/<batch_id>")
@allow(Role.CROWD)
@blueprint.output(BatchReply)
def get_batch(batch_id: str) -> BatchReply:
    """Read a batch's state, spending and quality"""
    reply = BatchReply.of(batch := BatchRecords(backend()).get(batch_id))
    for notice in delays(backend(), batch):
        reply.notices.append(notice.message)
        reply.notice_codes.append(notice.code)
    return reply


@blueprint.get("/<batch_id>/plan")
@allow()
@blueprint.output(PlanReply)
def get_plan(batch_id: str) -> PlanReply:
    """Read expected quality against budget"""
    records = BatchRecords(backend())
    batch = records.get(batch_id)
    report = records.report(batch)
    return PlanReply(
        target_margin=report.target_terms.margin,
        target_check_seconds=report.target_terms.check_seconds,
        points=report.curve,
        pending=batch.pending + batch.searching,
        unlike_examples=[
            e.key for e in EntryRecords(backend(), batch.id).load(report.unlike_examples)
        ],
        expected_quality=report.expected_quality,
    )


@blueprint.get("/<batch_id>/webhook")
@allow()
@blueprint.output(WebhookReply)
def get_batch_webhook(batch_id: str) -> WebhookReply:
    """Read the recent deliveries to a batch's webhook"""
    return describe_webhook(batch_key(BatchRecords(backend()).get(batch_id).id))


@blueprint.get("/<batch_id>/finder")
@allow()
@blueprint.output(FileSchema(), content_type="application/octet-stream")
def get_finder(batch_id: str) -> Response:
    """Download what the batch has learned, for another batch or for `segment`"""
    return attachment(_finder_of(batch_id), FINDER_FILE, "application/octet-stream")


def _finder_of(batch_id: str) -> bytes:
    return FinderRecords(backend(), batch_id).saved(BatchRecords(backend()).get(batch_id))


@blueprint.post("/<batch_id>/start")
@allow()
@blueprint.input(StartRequest, arg_name="wanted")
@blueprint.output(BatchReply)
def start_batch(batch_id: str, wanted: StartRequest) -> BatchReply:
    """Let a planned batch buy tasks"""
    records = BatchRecords(backend())
    records.start(records.get(batch_id), wanted.budget, wanted.changes)
    return BatchReply.of(records.get(batch_id))


@blueprint.post("/<batch_id>/budget")
@allow()
@idempotent
@blueprint.input(TopUp, arg_name="more")
@blueprint.output(BatchReply)
def top_up_batch(batch_id: str, more: TopUp) -> BatchReply:
    """Add to a batch's budget"""
    records = BatchRecords(backend())
    records.top_up(records.get(batch_id), more.budget or more, more.changes, request_id())
    return BatchReply.of(records.get(batch_id))


@blueprint.post("/<batch_id>/cancel")
@allow()
@blueprint.output(BatchReply)
def cancel_batch(batch_id: str) -> BatchReply:
    """Stop a batch for good, and keep its masks

    Whoever holds a task may still answer it.
    """
    records = BatchRecords(backend())
    records.cancel(records.get(batch_id))
    return BatchReply.of(records.get(batch_id))


@blueprint.delete("/<batch_id>")
@allow()
@blueprint.input(DeleteQuery, location="query", arg_name="query")
@blueprint.output(BatchReply)
def delete_batch(batch_id: str, query: DeleteQuery) -> BatchReply:
    """Delete a batch with its masks, answers and links

    The reply is the batch as it last stood. What its workers are owed stays at /v1/payments.
    """
    records = BatchRecords(backend())
    batch = records.get(batch_id)
    records.delete(batch, with_images=query.images, with_payments=query.payments)
    return BatchReply.of(batch)
