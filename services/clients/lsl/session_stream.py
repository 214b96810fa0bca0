"""A session's WebSocket, reopened whenever it drops, with the last message sent again."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from threading import Thread
from typing import Any
from urllib.parse import quote

import simple_websocket
from wsproto.utilities import ProtocolError

from ...common.errors import Forbidden, MaskwrightError, NotFound, Unauthorized

RETRY_SECONDS = 1.0
PING_SECONDS = 20.0
FATAL: dict[str, type[MaskwrightError]] = {
    "unauthorized": Unauthorized,
    "link_expired": Unauthorized,
    "forbidden": Forbidden,
    "link_revoked": Forbidden,
    "unknown_session": NotFound,
}
DROPPED = (
    OSError,
    simple_websocket.ConnectionError,
    simple_websocket.ConnectionClosed,
    ProtocolError,
)


class SessionStream:
    def __init__(self, url: str, token: str, session_id: str, report: Callable[[str], None]):
        address = url.rstrip("/").replace("http", "ws", 1)
        self._address = f"{address}/v1/sessions/{quote(session_id, safe='')}/stream"
        self._token = token
        self._report = report
        self._socket: simple_websocket.Client | None = None
        self._retry_at = 0.0
        self._sent: dict[str, Any] | None = None
        self._session: dict[str, Any] | None = None

    def awaits_reply(self, question: int) -> bool:
        """Whether a message about this question is on its way."""
        return self._sent is not None and self._sent["question"] == question

    def send(self, message: dict[str, Any]) -> None:
        self._sent = message
        if self._socket:
            with suppress(*DROPPED):  # `poll` notices, and sends it again
                self._socket.send(json.dumps(message))

    def poll(self) -> dict[str, Any] | None:
        """The session, if it has changed or has refused the last message. Never waits for news."""
        try:
            socket = self._socket or self._reconnect()
            text = socket.receive(timeout=0) if socket else None
        except DROPPED:
            if self._socket:
                self._report("Lost the server. Reconnecting.")
            self.close()
            return None
        if text is None:
            return None
        message: dict[str, Any] = json.loads(text)
        if error := message.get("error"):
            self._refused(error["code"], error["message"])
        else:
            self._session = message
        return self._session

    def close(self) -> None:
        if self._socket:
            with suppress(*DROPPED):
                self._socket.close()
        self._socket = None

    def _reconnect(self) -> simple_websocket.Client | None:
        if time.monotonic() < self._retry_at:
            return None
        self._retry_at = time.monotonic() + RETRY_SECONDS
        # After a close, its thread sleeps until the next ping, which must not hold up an exit.
        self._socket = simple_websocket.Client.connect(
            self._address, ping_interval=PING_SECONDS, thread_class=partial(Thread, daemon=True)
        )
        # Not in a header: this client overlooks a message that arrives with the handshake.
        self._socket.send(json.dumps({"token": self._token}))
        if self._sent:
            self.send(self._sent)  # a repeat counts once
        return self._socket

    def _refused(self, code: str, message: str) -> None:
        if fatal := FATAL.get(code):
            raise fatal(message, code=code)
        self._report(message)
        self._sent = None
