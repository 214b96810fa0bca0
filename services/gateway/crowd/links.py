"""Routes for the links that send people from a platform, or a team, to one batch's tasks."""

import time
from typing import Literal

from apiflask import APIBlueprint
from pydantic import BaseModel, Field

from ...allocator.model.options import WorkerName
from ...allocator.store.batches import BatchRecords
from ...allocator.store.crowd_links import CrowdLink, CrowdLinkRecords, CrowdLinkTerms, Ending
from ...common.errors import Forbidden
from ...common.values import Choice
from ..access.guard import Role, allow, caller, tokens
from ..context import backend, public_url
from ..idempotency import idempotent, request_id

blueprint = APIBlueprint("links", __name__, url_prefix="/v1")


class LinkReply(CrowdLinkTerms):
    id: str
    created_at: float
    expires_at: float
    revoked: bool
    answered: int = Field(description="Tasks done through it, late ones included")


class NewLink(LinkReply):
    token: str
    url: str = Field(description="Shown only now. The platform adds the worker's id to it.")


class LinkList(BaseModel):
    links: list[LinkReply]


class ProgressQuery(BaseModel):
    worker: str = Field("", max_length=200)


class FinishRequest(Choice):
    worker: WorkerName


class ProgressReply(BaseModel):
    worker_parameter: str
    tasks_per_worker: int | None
    instruction: str
    category: str
    answered: int
    finished: bool
    ending: Ending | None = Field(description="How, which decides the code and the address")
    closed: Literal["revoked", "expired"] | None
    completion_code: str | None = Field(description="Null until the worker has finished")
    redirect_url: str | None = Field(description="Null until the worker has finished")


def _describe(link: CrowdLink) -> LinkReply:
    codes = {"nothing_left_code": link.code("nothing_left"), "stopped_code": link.code("stopped")}
    return LinkReply(
        **dict(link.terms.model_copy(update=codes)),
        id=link.id,
        created_at=link.created_at,
        expires_at=link.expires_at,
        revoked=link.revoked,
        answered=link.answered,
    )


@blueprint.post("/batches/<batch_id>/links")
@allow()
@idempotent
@blueprint.input(CrowdLinkTerms, arg_name="terms")
@blueprint.output(NewLink, status_code=201)
def create_link(batch_id: str, terms: CrowdLinkTerms) -> NewLink:
    """Make a link that opens this batch's tasks and nothing else"""
    batch = BatchRecords(backend()).get(batch_id)
    link = CrowdLinkRecords(backend()).create(request_id(), batch.id, terms)
    token = tokens().sign_link(Role.CROWD_LINK, link.id, link.expires_at - time.time())
    return NewLink(**dict(_describe(link)), token=token, url=public_url(f"/work/{token}"))


@blueprint.get("/batches/<batch_id>/links")
@allow()
@blueprint.output(LinkList)
def list_links(batch_id: str) -> LinkList:
    """List a batch's links, newest first"""
    batch = BatchRecords(backend()).get(batch_id)
    return LinkList(
        links=[_describe(link) for link in CrowdLinkRecords(backend()).of_batch(batch.id)]
    )


@blueprint.delete("/batches/<batch_id>/links/<link_id>")
@allow()
@blueprint.output({}, status_code=204)
def revoke_link(batch_id: str, link_id: str) -> str:
    """Revoke a link, and the leases taken through it"""
    CrowdLinkRecords(backend()).revoke(batch_id, link_id)
    return ""


@blueprint.get("/link")
@allow(Role.CROWD_LINK, after_expiry=True)
@blueprint.input(ProgressQuery, location="query", arg_name="query")
@blueprint.output(ProgressReply)
def get_progress(query: ProgressQuery) -> ProgressReply:
    """Read, with a link's token, its terms and how far a worker has got"""
    return _progress(query.worker)


@blueprint.post("/link/finish")
@allow(Role.CROWD_LINK, after_expiry=True)
@blueprint.input(FinishRequest, arg_name="wanted")
@blueprint.output(ProgressReply)
def finish(wanted: FinishRequest) -> ProgressReply:
    """Let a worker for whom there is no task stop waiting, and have their code"""
    return _progress(wanted.worker, stops_waiting=True)


def _progress(worker: str, *, stops_waiting: bool = False) -> ProgressReply:
    if caller().role is not Role.CROWD_LINK:
        raise Forbidden("Call this with a crowd link's token.")
    links = CrowdLinkRecords(backend())
    link = links.get(caller().subject)
    progress = links.progress(link, worker, stops_waiting=stops_waiting)
    code, url = link.reward(progress) if worker else (None, None)
    options = BatchRecords(backend()).get(link.batch).options
    is_closed = link.revoked or time.time() > link.expires_at
    return ProgressReply(
        worker_parameter=link.terms.worker_parameter,
        tasks_per_worker=link.terms.tasks_per_worker,
        instruction="" if is_closed else options.instruction,
        category="" if is_closed else options.category,
        answered=progress.answered,
        finished=bool(worker and progress.ending),
        ending=progress.ending if worker else None,
        closed="revoked" if link.revoked else "expired" if is_closed else None,
        completion_code=code,
        redirect_url=url,
    )
