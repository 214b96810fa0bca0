"""Runs the application under gunicorn."""

import socket
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from apiflask import APIFlask
from gunicorn.app.base import BaseApplication
from gunicorn.http.errors import ParseException
from gunicorn.workers.gthread import ThreadWorker

from ..common.backend import Backend
from ..common.errors import MaskwrightError
from ..common.files import write_durably
from ..common.settings import Settings
from .app import create_app
from .failures import ErrorReply, explain

# Each open socket holds a thread, so plain requests get threads that sockets cannot take.
_PLAIN_THREADS = 128


class MalformedRequest(MaskwrightError):
    status = 400
    code = "malformed_request"


class Worker(ThreadWorker):  # type: ignore[misc]
    def handle_error(
        self, request: object, client: socket.socket, address: object, error: Exception
    ) -> None:
        """Gunicorn's own would reply in HTML, and log the address with its secrets."""
        if isinstance(error, ParseException):
            error = MalformedRequest(
                f"This is not HTTP, or it is too long ({type(error).__name__})."
            )
        status, detail = explain(error)
        body = ErrorReply(error=detail).model_dump_json().encode()
        head = (
            f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nConnection: close\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        with suppress(OSError):
            client.sendall(head.encode() + body)


class Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        super().__init__()

    def load_config(self) -> None:
        settings = self._settings
        options: dict[str, Any] = {
            "bind": settings.address(settings.host),
            "workers": settings.gateway_processes,
            "worker_class": Worker,
            "threads": settings.max_sockets + _PLAIN_THREADS,
            "worker_connections": 4 * (settings.max_sockets + _PLAIN_THREADS),
            "keepalive": 30,
            "graceful_timeout": 3,  # open sockets never end by themselves
            "control_socket_disable": True,
            "forwarded_allow_ips": "",  # the trusted_proxies setting decides
            "loglevel": "error",
            "preload_app": True,
            "when_ready": lambda _: self._store_url(),
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def _store_url(self) -> None:
        """Commands send a folder's token to the address beside it, so that must be our own."""
        if self._settings.data.is_dir():  # a gateway may have no data folder, or only read one
            with suppress(OSError):
                write_durably(self._settings.url_file, self._settings.local_url.encode())

    def load(self) -> APIFlask:
        return create_app(Backend(self._settings))
