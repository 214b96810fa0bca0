"""The whole system on one machine: a private Redis, a worker for each queue, and the gateway."""

import os
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress

import httpx
from redis import RedisError

from ..common.backend import Backend
from ..common.choices import WORKERS
from ..common.errors import InvalidInput
from ..common.jobs.table import QUEUES
from ..common.jobs.worker import presence_key
from ..common.settings import Settings
from .data_folder import open_storage
from .migrations.migrate import migrate
from .startup import WAIT_KEY
from .supervisor import Supervisor


def serve(
    settings: Settings, on_ready: Callable[[Backend], None], say: Callable[[str], None]
) -> None:
    """Run until interrupted. `say` is told of whatever takes a while."""
    with open_storage(settings) as (supervisor, backend):
        relay = _Relay(backend, say)
        backend.check_durability()
        backend.open()
        migrate(backend)
        _check_port(settings)
        backend.redis.delete(*map(presence_key, QUEUES))
        _start_services(supervisor, backend.settings)
        with httpx.Client(base_url=settings.local_url, trust_env=False) as http:

            def is_ready() -> bool:
                relay.pass_on()
                with suppress(httpx.TransportError):
                    return http.get("/readyz").is_success
                return False

            supervisor.wait_until(is_ready)
        supervisor.wait_until(lambda: bool(backend.clicks.workers()))
        on_ready(backend)
        while True:
            supervisor.restart_dead()
            supervisor.trim_log()
            relay.pass_on()
            time.sleep(0.2)


class _Relay:
    """Says what the workers are waiting for, which they can only write to the log."""

    def __init__(self, backend: Backend, say: Callable[[str], None]) -> None:
        self._redis, self._say, self._said = backend.redis, say, ""

    def pass_on(self) -> None:
        with suppress(RedisError):
            text = str(self._redis.get(WAIT_KEY) or "")
            if text and text != self._said:
                self._say(text)
            self._said = text


def _check_port(settings: Settings) -> None:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        socket.create_server((settings.host, settings.port), family=family).close()
    except OSError as error:
        raise InvalidInput(
            f"Cannot listen on {settings.host}:{settings.port} ({os.strerror(error.errno or 0)}). "
            "Choose another with --port."
        ) from None


def _start_services(supervisor: Supervisor, settings: Settings) -> None:
    assert settings.redis_url
    environment = os.environ | {
        "MASKWRIGHT_REDIS_URL": settings.redis_url.get_secret_value(),
        "MASKWRIGHT_DATA": str(settings.data.resolve()),
        "MASKWRIGHT_HOST": settings.host,
        "MASKWRIGHT_PORT": str(settings.port),
    }
    program = [sys.executable, "-P", "-m", f"{__name__.partition('.')[0]}.cli"]
    supervisor.start("gateway", [*program, "gateway"], environment)
    for queue in WORKERS:
        supervisor.start(queue, [*program, "worker", queue], environment)
