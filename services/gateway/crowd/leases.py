"""Task routes, for whatever brings the people: a platform, a bridge or the annotation page."""

from collections.abc import Iterator
from typing import Any

from apiflask import APIBlueprint
from flask import Response, request

from ...allocator.store.answers import categories_of
from ...allocator.store.crowd_links import CrowdLinkRecords
from ...allocator.store.forms import item_id
from ...allocator.store.leases import Lease
from ...allocator.store.masks import MaskBlobs
from ...allocator.store.scripts import refusal
from ...common.masks import rle
from ...common.masks.geometry import Shape, surroundings
from ...common.masks.patch import extent
from ..access.guard import Role, allow
from ..context import backend
from ..idempotency import idempotent, request_id
from ..images.urls import crop_url, image_url
from ..intake.request import screened_by
from .schemas import (
    AnswerRequest,
    KnownWorker,
    LeasedTask,
    LeasedTasks,
    LeaseManyRequest,
    LeaseRequest,
    OnLease,
    Receipt,
    Renewal,
    TaskImage,
    TaskObject,
    TypedName,
)
from .screening import check_lease_and_sizes, link_id, task_records
from .task_assists import encode_ahead

blueprint = APIBlueprint("tasks", __name__, url_prefix="/v1/tasks")

_NO_TASK = "Maskwright-No-Task"
_NO_TASK_REPLY: dict[int | str, Any] = {
    204: {
        "description": "There is no task for this worker now",
        "headers": {_NO_TASK: {"schema": {"type": "string", "enum": ["wait", "finished"]}}},
    }
}
_PICTURE_GRACE_SECONDS = 86_400  # an expired lease can still be answered


def _allowed_batch(batch_id: str | None) -> str | None:
    """A link means its own batch, and opens no other."""
    if not (link := link_id()):
        return batch_id
    own = CrowdLinkRecords(backend()).get(link).batch
    if batch_id not in (None, own):
        raise refusal("other_link")
    return own


def _repeatable_id() -> str | None:
    return request_id() if request.headers.get("Idempotency-Key") else None


def _picture(lease: Lease, image: str | None = None, shape: Shape | None = None) -> TaskImage:
    image, (height, width) = image or lease.terms.image, shape or lease.terms.shape
    url = image_url(image, seconds=lease.seconds + _PICTURE_GRACE_SECONDS)
    return TaskImage(id=image, url=url, width=width, height=height)


def _objects(lease: Lease, masks: MaskBlobs) -> Iterator[TaskObject]:
    shared, seconds = _picture(lease), lease.seconds + _PICTURE_GRACE_SECONDS
    for each in lease.terms.objects:
        mask = masks.get(each.mask)
        view = surroundings([extent(mask), *([each.box] if each.box else [])], mask.image_shape)
        yield TaskObject(
            id=item_id(lease.terms.batch, each.index),
            category=each.category,
            mask=rle.encode(mask),
            image=_picture(lease, each.image, each.shape) if each.image else shared,
            view=view,
            crop_url=each.image and crop_url(each.image, view, seconds),
        )


def _describe(lease: Lease) -> LeasedTask:
    terms = lease.terms
    masks = MaskBlobs(backend().blobs, terms.batch)
    candidates = [rle.encode(masks.get(key)) for key in terms.candidates]
    return LeasedTask(
        id=terms.id,
        lease=lease.secret,
        kind=terms.kind,
        batch=terms.batch,
        image=_picture(lease),
        candidates=candidates,
        mask=candidates[0] if candidates and terms.kind != "pick" else None,
        instruction=terms.instruction,
        category=terms.category,
        hint=terms.hint,
        objects=list(_objects(lease, masks)),
        view=terms.view,
        categories=categories_of(backend(), terms) if terms.kind == "find" else [],
        allowance_seconds=None if terms.allowance_ms is None else terms.allowance_ms / 1000,
        prices=terms.prices,
        price_seconds=terms.price_ms / 1000,
        lease_seconds=lease.seconds,
        expires_at=lease.expires_at,
    )


@blueprint.post("/worker")
@allow(Role.CROWD, Role.CROWD_LINK, after_expiry=True)
@blueprint.input(TypedName, arg_name="typed")
@blueprint.output(KnownWorker)
def spell_worker(typed: TypedName) -> KnownWorker:
    """Spell a typed name as the batch already has it, if only case or spacing differs"""
    batch_id = _allowed_batch(typed.batch)
    known = task_records().spelling(batch_id, typed.worker) if batch_id else None
    return KnownWorker(worker=known or typed.worker)


@blueprint.post("/lease")
@allow(Role.CROWD, Role.CROWD_LINK)
@idempotent
@blueprint.input(LeaseRequest, arg_name="wanted")
@blueprint.output(LeasedTask)
@blueprint.doc(responses=_NO_TASK_REPLY)
def lease_task(wanted: LeaseRequest) -> LeasedTask | Response:
    """Take the next task for a worker"""
    batch_id = _allowed_batch(wanted.batch)
    leases, is_finished = task_records().lease(
        wanted.worker,
        batch_id,
        wanted.kinds,
        request_id=_repeatable_id(),
        reclaim=wanted.reclaim,
        by_switch=wanted.by_switch,
    )
    if leases:
        encode_ahead(leases[0].terms)
        return _describe(leases[0])
    return Response(status=204, headers={_NO_TASK: "finished" if is_finished else "wait"})


@blueprint.post("/lease-many")
@allow(Role.CROWD)
@idempotent
@blueprint.input(LeaseManyRequest, arg_name="wanted")
@blueprint.output(LeasedTasks)
def lease_tasks(wanted: LeaseManyRequest) -> LeasedTasks:
    """Take tasks before it is known who will do them"""
    leases, is_finished = task_records().lease(
        "",
        wanted.batch,
        wanted.kinds,
        count=wanted.count,
        seconds=wanted.lease_seconds,
        request_id=_repeatable_id(),
    )
    return LeasedTasks(tasks=[_describe(lease) for lease in leases], finished=is_finished)


@blueprint.post("/<task_id>/answer")
@allow(Role.CROWD, Role.CROWD_LINK, after_expiry=True)
@screened_by(check_lease_and_sizes)
@blueprint.input(AnswerRequest, arg_name="given")
@blueprint.output(Receipt)
def answer_task(task_id: str, given: AnswerRequest) -> Receipt:
    """Answer a task

    A repeat counts once. If the task has gone to someone else, the reply is 409, and the answer is
    kept as late work.
    """
    if late := task_records().answer(task_id, given.lease, given, given.worker, given.seconds):
        unpaid = "" if late.is_payable else " It is too late to be paid for."
        raise refusal(late.reason, f" The answer has been kept as late work.{unpaid}")
    return Receipt(id=task_id, outcome="accepted")


@blueprint.post("/<task_id>/renew")
@allow(Role.CROWD, Role.CROWD_LINK)
@blueprint.input(OnLease, arg_name="held")
@blueprint.output(Renewal)
def renew_lease(task_id: str, held: OnLease) -> Renewal:
    """Extend a lease, even an expired one that nobody has taken over"""
    lease = task_records().renew(task_id, held.lease)
    return Renewal(
        id=task_id, lease=lease.secret, expires_at=lease.expires_at, image_url=_picture(lease).url
    )


@blueprint.post("/<task_id>/release")
@allow(Role.CROWD, Role.CROWD_LINK, after_expiry=True)
@blueprint.input(OnLease, arg_name="held")
@blueprint.output(Receipt)
def release_lease(task_id: str, held: OnLease) -> Receipt:
    """Give a task back unanswered"""
    task_records().release(task_id, held.lease)
    return Receipt(id=task_id, outcome="released")
