"""All that the services share: one Redis and one blob store."""

import errno
import secrets
from functools import cached_property, partial

from redis import BlockingConnectionPool, Redis, exceptions

from .errors import Conflict, InvalidInput, MaskwrightError, NotFound, Unavailable
from .jobs.broker import Broker
from .jobs.table import Jobs
from .settings import Settings
from .storage.blobs import BlobStore
from .storage.image_records import ImageRecords
from .storage.metrics import Metrics

FORMAT_VERSION = 2
BACKUP_KEY = "backup-running"
RESTORE_KEY = "restore-unfinished"
PAIRING_KEY = "blob-store-mark"
_OLDEST_REDIS = 7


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
            url,
            decode_responses=True,
            max_connections=64,
            timeout=5,
            socket_timeout=5,
            socket_connect_timeout=2,
        )
        self.redis = Redis(connection_pool=pool)
        self.blobs = BlobStore(
            settings.blob_url or str(settings.data / "blobs"),
            partial(self.redis.exists, BACKUP_KEY),
        )
        self.broker = Broker(url)
        self.jobs = Jobs(self.redis, self.broker)
        self.images = ImageRecords(self.redis, self.blobs)
        self.metrics = Metrics(self.redis)

    def open(self) -> None:
        """Mark an empty store as ours, and refuse one that we could harm or misread."""
        version = self.redis.info("server")["redis_version"]
        if int(str(version).partition(".")[0]) < _OLDEST_REDIS:
            raise InvalidInput(f"Redis {version} is too old. Use {_OLDEST_REDIS}.0 or later.")
        if self.redis.exists(RESTORE_KEY):
            raise Conflict("A restore into this store did not finish. Run it again.")
        self.redis.set("format", FORMAT_VERSION, nx=True)
        check_format(self.stored_format)
        self._check_pairing()

    @property
    def stored_format(self) -> int:
        return int(str(self.redis.get("format")))

    def _check_pairing(self) -> None:
        """A process with the wrong blob store would take every image for deleted."""
        if not self.redis.exists(PAIRING_KEY):
            mark = f"pairing/.{secrets.token_hex(12)}"
            self.blobs.write(mark, b"paired")
            self.redis.set(PAIRING_KEY, mark, nx=True)
        try:
            self.blobs.get(str(self.redis.get(PAIRING_KEY)))
        except NotFound:
            raise InvalidInput(
                "This Redis keeps its files in another blob store. Give every process the same "
                "MASKWRIGHT_BLOB_URL, or the same data folder."
            ) from None

    @cached_property
    def signing_key(self) -> str:
        """Kept in Redis, so that every gateway honours the same links, after a restore too."""
        self.redis.set("signing-key", secrets.token_urlsafe(32), nx=True)
        return str(self.redis.get("signing-key"))
