"""The whole system on one machine: a private Redis, a worker for each queue, and the gateway."""

import fcntl
import os
import shutil
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
from pydantic import SecretStr
from redis import RedisError

from ..common.backend import Backend
from ..common.choices import WORKERS
from ..common.errors import Conflict, InvalidInput, Unavailable
from ..common.jobs.table import QUEUES
from ..common.jobs.worker import presence_key
from ..common.settings import Settings
from .migrations.migrate import migrate
from .private_redis import configure_redis
from .startup import WAIT_KEY
from .supervisor import Supervisor

_START_SECONDS = 300
_LOG_BYTES = 64 * 2**20


def log_file(settings: Settings) -> Path:
    return settings.data / "server.log"


def local_url(settings: Settings) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    return str(httpx.URL(scheme="http", host=host, port=settings.port))


@contextmanager
def _locked(path: Path, seconds: float) -> Iterator[int]:
    deadline = time.monotonic() + seconds
    with path.open("w") as file:
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if time.monotonic() >= deadline:
                raise Conflict(f"Another Maskwright is using {path.parent}.", code="in_use")
            time.sleep(0.05)
        yield file.fileno()


@contextmanager
def open_storage(
    settings: Settings, program: str = "redis-server"
) -> Iterator[tuple[Supervisor, Backend]]:
    """Lock the data folder and start its Redis, unless the settings name another."""
    settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (
        _locked(settings.data / "lock", seconds=0),
        # The children of a killed `serve` take a moment to end. Its Redis must go first.
        _locked(settings.data / "children.lock", seconds=30) as lock,
    ):
        supervisor = Supervisor(log_file(settings), settings.data / "processes.json", lock)
        try:
            if settings.redis_url is None:
                command, url = configure_redis(settings.data.resolve(), program)
                supervisor.start("redis", command, dict(os.environ))
                settings = settings.model_copy(update={"redis_url": SecretStr(url)})
            backend = Backend(settings)
            _wait(supervisor, settings, lambda: bool(backend.redis.ping()))
            yield supervisor, backend
        finally:
            supervisor.stop(last="redis")
            # It comes from users' images, and no worker is left to let it expire.
            shutil.rmtree(settings.cache_folder, ignore_errors=True)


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
        with httpx.Client(base_url=local_url(settings), trust_env=False) as http:

            def is_ready() -> bool:
                relay.pass_on()
                return http.get("/readyz").is_success

            _wait(supervisor, settings, is_ready)
        _wait(supervisor, settings, lambda: bool(backend.clicks.workers()))
        on_ready(backend)
        while True:
            supervisor.restart_dead()
            _trim_log(log_file(settings))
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


def _wait(supervisor: Supervisor, settings: Settings, is_ready: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline and not supervisor.dead():
        with suppress(RedisError, httpx.TransportError):
            if is_ready():
                return
        time.sleep(0.05)
    culprit = ", ".join(supervisor.dead()) or "The system"
    raise Unavailable(f"{culprit} did not start. The cause is in {log_file(settings)}.")


def _trim_log(path: Path) -> None:
    """Keep the log and one older copy. The children hold it open, so it is emptied in place."""
    with suppress(OSError):
        if path.stat().st_size > _LOG_BYTES:
            shutil.copyfile(path, path.with_suffix(".log.1"))
            os.truncate(path, 0)
