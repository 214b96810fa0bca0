"""The application for Celery's own tools: `celery -A maskwright.server.celery inspect active`."""

from ..common.errors import InvalidInput
from ..common.jobs.broker import celery_app
from ..common.settings import Settings
from .private_redis import address_file


def _redis_url(settings: Settings) -> str:
    if settings.redis_url:
        return settings.redis_url.get_secret_value()
    if not address_file(settings.data).exists():
        raise InvalidInput("Set MASKWRIGHT_REDIS_URL, or MASKWRIGHT_DATA to the server's folder.")
    return address_file(settings.data).read_text()


app = celery_app(_redis_url(Settings()))
