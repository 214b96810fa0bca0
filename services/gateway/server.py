"""Runs the application under gunicorn."""

from typing import Any

from apiflask import APIFlask
from gunicorn.app.base import BaseApplication

from ..common.backend import Backend
from ..common.settings import Settings
from .app import create_app

# Each open socket holds a thread, so plain requests get threads that sockets cannot take.
_PLAIN_THREADS = 128


class Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        super().__init__()

    def load_config(self) -> None:
        settings = self._settings
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        options: dict[str, Any] = {
            "bind": f"{host}:{settings.port}",
            "workers": settings.gateway_processes,
            "worker_class": "gthread",
            "threads": settings.max_sockets + _PLAIN_THREADS,
            "worker_connections": 4 * (settings.max_sockets + _PLAIN_THREADS),
            "keepalive": 30,
            "graceful_timeout": 3,  # open sockets never end by themselves
            "control_socket_disable": True,
            "forwarded_allow_ips": "",  # the trusted_proxies setting decides
            "loglevel": "error",
            "preload_app": True,
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> APIFlask:
        return create_app(Backend(self._settings))
