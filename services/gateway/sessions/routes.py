"""Session routes."""

import threading
import time
from contextlib import suppress
from typing import Any

from apiflask import APIBlueprint
from flask.blueprints import BlueprintSetupState

from ...common.errors import Conflict, Forbidden, NotFound
from ...common.masks.hints import check_hint
from ...lexicon.dialogue.sessions import SessionRecord, Setup
from ...lexicon.model.moves import Accept, GiveUp, Move, Practise, Proceed, Reply, StartOver, Undo
from ...lexicon.store.sessions import session_key
from ..access.guard import Role, allow, caller, tokens
from ..access.tokens import digest
from ..context import backend, public_url
from ..idempotency import idempotent, request_id
from ..webhooks import WebhookReply, admitted, describe_webhook
from .changes import SessionChanges
from .held_tasks import hold_task, release_lease
from .play import PLAYERS, opened, play, records, settled
from .schemas import (
    NewSession,
    Session,
    SessionDeletion,
    SessionLink,
    SessionLinkRequest,
    SessionPage,
    SessionQuery,
    SessionRequest,
)
from .views import describe, summarise

blueprint = APIBlueprint("sessions", __name__)

_FIRST_QUESTION_SECONDS = 20


@blueprint.record_once
def _share_between_requests(state: BlueprintSetupState) -> None:
    extensions = state.app.extensions
    extensions["session_changes"] = SessionChanges(extensions["maskwright"].redis)
    extensions["socket_slots"] = threading.Semaphore(extensions["maskwright"].settings.max_sockets)


@blueprint.post("/v1/sessions")
@allow(Role.SESSION, Role.CROWD, Role.CROWD_LINK)
@idempotent
@blueprint.input(SessionRequest, arg_name="wanted")
@blueprint.output(NewSession, status_code=201)
def create_session(wanted: SessionRequest) -> NewSession:
    """Start a session on an image, or on a leased task

    A lease has one session, so asking again resumes it. Crowd callers can only give a task.
    """
    webhook = admitted(wanted.webhook)
    if wanted.task and wanted.lease:
        task, terms, suggestions = hold_task(wanted.task, wanted.lease)
        own: dict[str, Any] = {"hint": terms.hint, "category": terms.category}
        if task.agenda:  # an ellipse's letters say nothing of the objects that are there already
            own |= {"hint": None, "alphabet": None}
            own |= {"lexicon": "geometry"} if wanted.options.ellipses else {}
        image_id, options = terms.image, wanted.options.model_copy(update=own)
        session_id = digest(f"session {wanted.task} {wanted.lease}")[:24]
    elif wanted.image and caller().role in (Role.ADMIN, Role.SESSION):
        session_id, image_id, options = request_id(), wanted.image, wanted.options
        task, suggestions = None, None
    else:
        raise Forbidden(f"A {caller().role} token can start a session only on a leased task.")
    shape = backend().images.get(image_id).shape
    if wanted.hint:
        check_hint(wanted.hint.box, wanted.hint.point, shape)
    setup = Setup(
        image=image_id,
        shape=shape,
        options=options,
        tool=wanted.tool,
        task=task,
        categories=wanted.categories,
    )
    records().create(session_id, setup, suggestions, webhook)
    record = settled(session_id, _FIRST_QUESTION_SECONDS)
    return NewSession(**dict(describe(record)), link=_link(record, SessionLinkRequest()))


@blueprint.get("/v1/sessions")
@allow()
@blueprint.input(SessionQuery, location="query", arg_name="query")
@blueprint.output(SessionPage)
def list_sessions(query: SessionQuery) -> SessionPage:
    """List sessions, newest first"""
    found = records().newest(query.cursor, query.limit + 1)
    listed, page = found[: query.limit], []
    for record in listed:
        with suppress(NotFound):  # deleted just now, with its image
            page.append(summarise(record, backend().images.get(record.setup.image)))
    return SessionPage(
        sessions=page, next=repr(listed[-1].created_at) if found[query.limit :] else None
    )


@blueprint.get("/v1/sessions/<session_id>")
@allow(*PLAYERS)
@blueprint.output(Session)
def get_session(session_id: str) -> Session:
    """Get a session

    The WebSocket `/v1/sessions/{session_id}/stream` sends the same object at every change.
    """
    return describe(opened(session_id))


@blueprint.get("/v1/sessions/<session_id>/webhook")
@allow()
@blueprint.output(WebhookReply)
def get_session_webhook(session_id: str) -> WebhookReply:
    """Read the recent deliveries to a session's webhook"""
    return describe_webhook(session_key(records().get(session_id).id))


@blueprint.delete("/v1/sessions/<session_id>")
@allow(Role.SESSION)
@blueprint.input(SessionDeletion, location="query", arg_name="query")
@blueprint.output({}, status_code=204)
def delete_session(session_id: str, query: SessionDeletion) -> str:
    """Delete a session and its stored masks"""
    record = records().get(session_id)
    if record.setup.task and record.state == "thinking":
        raise Conflict("The session's last move may answer its task. Try again shortly.")
    release_lease(record)
    records().delete(record, with_image=query.images)
    return ""


def _add_move_route(path: str, kind: type[Move], summary: str) -> None:
    thinking: Any = {
        "description": "The move is stored and the session is still thinking. Poll it.",
        "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Session"}}},
    }

    @blueprint.post(f"/v1/sessions/<session_id>/{path}", endpoint=path)
    @allow(*PLAYERS)
    @blueprint.input(kind, arg_name="move")
    @blueprint.output(Session)
    @blueprint.doc(summary=summary, responses={202: thinking})
    def make_move(session_id: str, move: Move) -> Any:
        record = play(session_id, move)
        return describe(record), 202 if record.state == "thinking" else 200


_add_move_route("answers", Reply, "Answer the current question")
_add_move_route("undo", Undo, "Take back the last answer or command")
_add_move_route("start-over", StartOver, "Forget the answers so far")
_add_move_route("accept", Accept, "Finish with the estimate, or refine a finished mask")
_add_move_route("give-up", GiveUp, "Finish with no mask")
_add_move_route("practice", Practise, "Start a practice round, which measures the error rates")
_add_move_route("next-object", Proceed, "Keep the finished object, and start on another")


@blueprint.post("/v1/sessions/<session_id>/links")
@allow(Role.SESSION)
@idempotent
@blueprint.input(SessionLinkRequest, arg_name="wanted")
@blueprint.output(SessionLink, status_code=201)
def create_session_link(session_id: str, wanted: SessionLinkRequest) -> SessionLink:
    """Make an expiring link that opens only this session"""
    return _link(records().get(session_id), wanted)


@blueprint.delete("/v1/sessions/<session_id>/links")
@allow(Role.SESSION)
@blueprint.output({}, status_code=204)
def revoke_session_links(session_id: str) -> str:
    """Revoke every link to this session that has been made so far"""
    records().revoke_links(records().get(session_id).id)
    return ""


def _link(record: SessionRecord, wanted: SessionLinkRequest) -> SessionLink:
    seconds = wanted.expires_in_seconds
    token = tokens().sign_session_link(record.id, seconds, record.link_edition, caller())
    query = f"?mode={wanted.mode}" if wanted.mode else ""
    url = public_url(f"/sessions/{record.id}{query}#{token}")
    return SessionLink(url=url, token=token, expires_at=round(time.time() + seconds))
