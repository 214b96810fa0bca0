"""All that the services share: one Redis and one blob store."""

import errno
import secrets
from functools import cached_property

from redis import exceptions

from .errors import Conflict, InvalidInput, MaskwrightError, NotFound, Unavailable
from .jobs.broker import Broker
from .jobs.click_line import ClickLine
from .jobs.table import Jobs
from .settings import Settings
from .storage.blobs import BlobStore
from .storage.connections import connect_redis
from .storage.image_records import ImageRecords
from .storage.metrics import Metrics

FORMAT_VERSION = 2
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
    is_busy = isinstance(error, exceptions.ResponseError) and "busy running a script" in str(error)
    return isinstance(error, unreachable) or is_busy or is_out_of_space(error)


class Backend:
    def __init__(self, settings: Settings) -> None:
        if settings.redis_url is None:
            raise InvalidInput("Set MASKWRIGHT_REDIS_URL, or use `maskwright serve`.")
        url = settings.redis_url.get_secret_value()
        self.settings = settings
        self.redis = connect_redis(url)
        self.blobs = BlobStore(settings.blob_url or str(settings.data / "blobs"), self.redis)
        self.broker = Broker(url)
        self.jobs = Jobs(self.redis, self.broker)
        self.clicks = ClickLine(self.redis)
        self.images = ImageRecords(self.redis, self.blobs)
        self.metrics = Metrics(self.redis)

    def open(self) -> None:
        """Mark an empty store as ours, and refuse one that we could harm or misread."""
        version = self.redis.info("server")["redis_version"]
        if int(str(version).partition(".")[0]) < _OLDEST_REDIS:
            raise InvalidInput(f"Redis {version} is too old. Use {_OLDEST_REDIS}.0 or later.")
        if self.redis.exists(RESTORE_KEY):
            raise Conflict("A restore into this store did not finish. Run it again.")
        self._kept("format", str(FORMAT_VERSION))
        check_format(self.stored_format)
        self._check_pairing()

    def check_durability(self) -> None:
        """Refuse a Redis that could lose paid work. Hosted ones hide CONFIG, but not INFO."""
        state = self.redis.info("memory") | self.redis.info("persistence")
        faults = []
        if (policy := state.get("maxmemory_policy")) != "noeviction":
            faults.append(f"It evicts keys ({policy}): set `maxmemory-policy noeviction`.")
        if not state.get("aof_enabled"):
            faults.append("It has no append-only file: set `appendonly yes`.")
        if faults:
            raise InvalidInput(
                f"This Redis could lose paid work. {' '.join(faults)} Use CONFIG SET and then "
                "CONFIG REWRITE, since a restart with a new append-only setting can empty it.",
                code="unsafe_redis",
            )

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
        return self._kept("signing-key", secrets.token_urlsafe(32))

    def _kept(self, key: str, first_value: str) -> str:
        """Reads before it writes, so that a process can start on a Redis that is full."""
        if not self.redis.exists(key):
            self.redis.set(key, first_value, nx=True)
        return str(self.redis.get(key))
