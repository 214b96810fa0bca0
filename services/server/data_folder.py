"""A data folder in use: its lock and its Redis."""

import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import SecretStr

from ..common.backend import Backend
from ..common.errors import Conflict
from ..common.settings import Settings
from .private_redis import configure_redis
from .supervisor import Supervisor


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
        supervisor = Supervisor(settings.log_file, settings.data / "processes.json", lock)
        try:
            if settings.redis_url is None:
                command, url = configure_redis(settings.data.resolve(), program)
                supervisor.start("redis", command, dict(os.environ))
                settings = settings.model_copy(update={"redis_url": SecretStr(url)})
            backend = Backend(settings)
            supervisor.wait_until(lambda: bool(backend.redis.ping()))
            yield supervisor, backend
        finally:
            supervisor.stop(last="redis")
            # It comes from users' images, and no worker is left to let it expire.
            shutil.rmtree(settings.cache_folder, ignore_errors=True)
