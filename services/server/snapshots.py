"""One instant's records, held in memory by a replica that has been cut loose."""

import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from redis import Redis, SSLConnection, UnixDomainSocketConnection

from ..common.errors import InvalidInput, Unavailable
from ..common.settings import Settings
from .data_folder import open_storage

# A replica tries again for ever, and only its log says why.
_CANNOT_READ = re.compile(r"Can't handle RDB format|Wrong signature|unknown RDB", re.IGNORECASE)
_REFUSED = re.compile(r"reply (?:to|from) .*(-(?:NOPERM|ERR unknown command).*)", re.IGNORECASE)


@contextmanager
def snapshot(source: Redis, patience_seconds: float) -> Iterator[Redis]:
    """The copy can be read at leisure, without holding up the source."""
    if issubclass(
        source.connection_pool.connection_class, (SSLConnection, UnixDomainSocketConnection)
    ):
        raise InvalidInput("A backup needs a plain redis:// address, not TLS or a socket file.")
    address = source.connection_pool.connection_kwargs
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(data=Path(folder), redis_url=None, blob_url=None)
        with open_storage(settings, _program(source)) as (_, scratch):
            replica = scratch.redis
            replica.config_set("appendonly", "no")
            replica.config_set("repl-diskless-load", "swapdb")  # no record touches the disk
            replica.config_set("masterauth", address.get("password") or "")
            replica.config_set("masteruser", address.get("username") or "")
            replica.replicaof(address["host"], address.get("port", 6379))
            _wait_for_copy(source, replica, settings.log_file, patience_seconds)
            replica.replicaof("NO", "ONE")
            own = replica.connection_pool.connection_kwargs
            with Redis(
                own["host"],
                own["port"],
                address.get("db", 0),
                own["password"],
                decode_responses=True,
            ) as copy:
                yield copy


def _wait_for_copy(source: Redis, replica: Redis, log: Path, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while replica.info("replication")["master_link_status"] != "up":
        remarks = log.read_text(errors="replace")
        if _CANNOT_READ.search(remarks):
            raise InvalidInput(
                f"The server is {_version(source)}, whose data this machine's {_version(replica)} "
                f"cannot read. Put a {_program(source)} that is as new first on the PATH."
            )
        if refusal := _REFUSED.search(remarks):
            raise Unavailable(f"Redis must allow replicas, and it answered: {refusal[1]}")
        if time.monotonic() > deadline:
            raise Unavailable(f"Redis did not hand over a copy within {seconds:.0f} seconds.")
        time.sleep(0.05)


def _name(server: Redis) -> str:
    return "valkey" if "valkey_version" in server.info("server") else "redis"


def _program(server: Redis) -> str:
    return f"{_name(server)}-server"


def _version(server: Redis) -> str:
    name = _name(server)
    return f"{name.title()} {server.info('server')[f'{name}_version']}"
