"""A session's WebSocket: moves come in, and the session goes out at every change."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, cast
from urllib.parse import urlsplit

from apiflask import APIBlueprint
from flask import Response, current_app, request
from pydantic import BaseModel, ConfigDict, ValidationError
from simple_websocket import ConnectionClosed, Server
from wsproto.utilities import ProtocolError

from ...common.errors import Forbidden, InvalidInput, TooManyRequests, Unauthorized
from ...common.values import first_fault
from ...lexicon.model.moves import MOVE, Move
from ..access.guard import Role, allow, authorize
from ..context import backend, public_url
from ..failures import ErrorReply, explain
from .changes import session_changes
from .play import PLAYERS, opened, play
from .views import describe

blueprint = APIBlueprint("socket", __name__, enable_openapi=False)

MAX_MESSAGE_BYTES = 4096
MAX_UNREAD_MESSAGES = 256
PING_SECONDS = 25
TOKEN_SECONDS = 5
SEND_SECONDS = 10
_RETRY_SECONDS = 1.0
_FINAL_STATUSES = (401, 403, 404)
_POLICY_VIOLATION = 1008


class _Greeting(BaseModel):
    model_config = ConfigDict(extra="forbid")  # or a move that names a token would be passed over

    token: str


class _Upgraded(Response):
    """Gunicorn takes StopIteration to mean that the connection is used up."""

    def __call__(self, *_: Any) -> Any:
        raise StopIteration


# Public only until the token arrives: browsers cannot put one in a socket's headers.
@blueprint.route("/v1/sessions/<session_id>/stream", websocket=True)
@allow(Role.PUBLIC)
def stream(session_id: str) -> Response:
    _check_origin()
    token = request.authorization.token if request.authorization else None
    if token is not None:
        authorize(*PLAYERS, token=token)
        opened(session_id)
    with _slot():
        socket = _accept()
        with suppress(ConnectionClosed, OSError, ProtocolError):
            _Conversation(socket, session_id, token).run()
        _hang_up(socket)
    return _Upgraded(status=101)


def _check_origin() -> None:
    origin = request.headers.get("Origin")
    # The scheme is left out, because a TLS proxy changes it.
    ours = {request.host.lower(), urlsplit(public_url("")).netloc.lower()}
    if origin is not None and origin.lower().partition("://")[2] not in ours:
        raise Forbidden("Pages from other sites cannot open this socket.", code="bad_origin")


@contextmanager
def _slot() -> Iterator[None]:
    slots = cast(threading.Semaphore, current_app.extensions["socket_slots"])
    if not slots.acquire(blocking=False):
        limit = backend().settings.max_sockets
        raise TooManyRequests(f"{limit} sockets are open. Use plain requests, or try again later.")
    try:
        yield
    finally:
        slots.release()


def _accept() -> Server:
    try:
        socket = Server(
            request.environ, ping_interval=PING_SECONDS, max_message_size=MAX_MESSAGE_BYTES
        )
    except ProtocolError as error:
        raise InvalidInput(f"This is not a WebSocket handshake: {error}") from None
    with suppress(OSError):
        socket.sock.settimeout(SEND_SECONDS)  # a peer that stops reading must not keep a thread
    return socket


def _hang_up(socket: Server) -> None:
    with suppress(ConnectionClosed, OSError, ProtocolError):
        socket.close(_POLICY_VIOLATION)
    socket.thread.join(SEND_SECONDS)  # lets the peer read our last words before the socket closes


class _Conversation:
    def __init__(self, socket: Server, session_id: str, token: str | None) -> None:
        self._socket = socket
        self._session_id = session_id
        self._token = token
        self._shown = ""

    def run(self) -> None:
        socket = self._socket
        if self._token is None:
            self._token = _token_in(socket.receive(TOKEN_SECONDS))
        # The socket's own event signals messages and closing, so changes join it there.
        with session_changes().watch(self._session_id, socket.event):
            status = self._handle(None)
            while status not in _FINAL_STATUSES and len(socket.input_buffer) <= MAX_UNREAD_MESSAGES:
                is_woken = socket.event.wait(PING_SECONDS if status == 200 else _RETRY_SECONDS)
                socket.event.clear()
                if socket.input_buffer:
                    status = self._handle(socket.receive())
                    socket.event.set()  # there may be more
                elif not (socket.connected and socket.thread.is_alive()):
                    return
                elif is_woken or status != 200:
                    status = self._handle(None)

    def _handle(self, message: str | bytes | None) -> int:
        """Reply to a message or, given none, pass on any change. Returns an HTTP status."""
        is_move = message is not None and _token_in(message) is None
        try:
            if self._token is None:
                raise Unauthorized('Send {"token": "..."} first, or an Authorization header.')
            authorize(*PLAYERS, token=self._token)  # each time: tokens expire and are revoked
            if message is not None and is_move:
                record = play(self._session_id, _move_in(message))
            else:
                record = opened(self._session_id)
            status, text = 200, describe(record).model_dump_json()
        except Exception as error:
            status, detail = explain(error)
            text = ErrorReply(error=detail).model_dump_json()
        if is_move or text != self._shown:
            self._socket.send(text)
        if status == 200 or not is_move:
            self._shown = text
        return status


def _token_in(message: str | bytes | None) -> str | None:
    try:
        return _Greeting.model_validate_json(message or "").token
    except ValidationError:
        return None


def _move_in(message: str | bytes) -> Move:
    try:
        return MOVE.validate_json(message)
    except ValidationError as error:
        raise InvalidInput(first_fault(error, depth=1)) from None
