"""What each of a server's processes does before it serves."""

import secrets
import time

import structlog

from ..common.backend import Backend, is_outage
from ..common.files import write_durably
from ..common.logs import configure_logs
from ..common.settings import Settings
from .migrations.migrate import migrate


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
            return backend
        except Exception as error:
            if not is_outage(error):
                raise
            structlog.get_logger().warning("waiting for Redis", cause=str(error))
            time.sleep(1)
