"""What each of a server's processes does before it serves."""

import secrets
import time
from contextlib import suppress
from functools import partial

import structlog
from redis import RedisError

from ..common.backend import Backend, is_outage
from ..common.files import write_durably
from ..common.logs import configure_logs
from ..common.settings import Settings
from ..common.waits import LISTENERS
from .migrations.migrate import migrate

WAIT_KEY = "latest-wait"  # why some process is keeping people waiting, for `serve` to print
_WAIT_SECONDS = 5


def ensure_token(settings: Settings) -> None:
    if settings.token is None and not settings.token_file.exists():
        settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_durably(settings.token_file, f"mw_{secrets.token_urlsafe(32)}\n".encode())


def connect(settings: Settings) -> Backend:
    """Wait for Redis, which may start later than we do, and bring the data to this format."""
    configure_logs(settings.log_level)
    backend = Backend(settings)
    while True:
        try:
            backend.check_durability()
            backend.open()
            migrate(backend)
            LISTENERS.append(partial(_pass_on, backend))
            return backend
        except Exception as error:
            if not is_outage(error):
                raise
            structlog.get_logger().warning("waiting for Redis", cause=str(error))
            time.sleep(1)


def _pass_on(backend: Backend, text: str) -> None:
    structlog.get_logger().info("waiting", cause=text)
    with suppress(RedisError):
        backend.redis.set(WAIT_KEY, text, ex=_WAIT_SECONDS)
