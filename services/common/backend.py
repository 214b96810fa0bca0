"""All that the services share: one Redis and one blob store."""

import errno
import secrets
from functools import cached_property, partial

from redis import BlockingConnectionPool, Redis, exceptions

from .blobs import BlobStore
from .broker import celery_app, wake
from .errors import Conflict, InvalidInput, MaskwrightError, Unavailable
from .image_records import ImageRecords
from .jobs import Jobs
from .metrics import Metrics
from .settings import Settings

FORMAT_VERSION = 1
BACKUP_KEY = "backup-running"
RESTORE_KEY = "restore-unfinished"


def check_format(version: int) -> None:
    if version > FORMAT_VERSION:
        raise MaskwrightError(
            f"This data is in format {version}, and this release reads formats up to "
            f"{FORMAT_VERSION}. Upgrade Maskwright; the data has not been changed.",
            code="newer_format",
        )


def is_out_of_space(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    is_refusal = isinstance(error, exceptions.ResponseError) and "MISCONF" in str(error)
    return is_refusal or isinstance(error, exceptions.OutOfMemoryError)


def is_outage(error: BaseException) -> bool:
    """Whether storage is at fault rather than the work, so that trying later will do."""
    unreachable = (exceptions.ConnectionError, exceptions.TimeoutError, Unavailable)
    return isinstance(error, unreachable) or is_out_of_space(error)


class Backend:
    def __init__(self, settings: Settings) -> None:
        if settings.redis_url is None:
            raise InvalidInput("Set MASKWRIGHT_REDIS_URL, or use `maskwright serve`.")
        url = settings.redis_url.get_secret_value()
        self.settings = settings
        # No retries: one could repeat a write whose reply was lost. Callers decide instead.
        pool = BlockingConnectionPool.from_url(
            url, decode_responses=True, max_connections=64, timeout=5, socket_connect_timeout=2
        )
        self.redis = Redis(connection_pool=pool)
        self.blobs = BlobStore(
            settings.blob_url or str(settings.data / "blobs"),
            partial(self.redis.exists, BACKUP_KEY),
        )
        self.celery = celery_app(url)
        self.jobs = Jobs(self.redis, partial(wake, self.celery, self.redis))
        self.images = ImageRecords(self.redis, self.blobs)
        self.metrics = Metrics(self.redis)

    def open(self) -> None:
        """Mark an empty store with the format version, and refuse a store from a later release."""
        if self.redis.exists(RESTORE_KEY):
            raise Conflict("A restore into this store did not finish. Run it again.")
        self.redis.set("format", FORMAT_VERSION, nx=True)
        check_format(int(str(self.redis.get("format"))))

    @cached_property
    def signing_key(self) -> str:
        """Kept in Redis, so that every gateway honours the same links, after a restore too."""
        self.redis.set("signing-key", secrets.token_urlsafe(32), nx=True)
        return str(self.redis.get("signing-key"))
