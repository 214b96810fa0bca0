"""Backups: one zip file of every record, as of one instant, and every blob that they name.

manifest.json   {"format": the version of what is stored}
records.jsonl   a line for each key, or for each slice of a big one: [key, type, value, ms to live]
blobs/<key>
"""

import json
import os
import time
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from redis import Redis
from redis.client import Pipeline

from ..common.backend import PAIRING_KEY, RESTORE_KEY, Backend, check_format
from ..common.errors import Conflict, InvalidInput, NotFound, Unavailable
from ..common.files import PRIVATE, replacing
from ..common.jobs.broker import KEY_PREFIX
from ..common.jobs.table import new_id
from ..common.storage.blobs import BACKUP_KEY, NO_TRACES_KEY, SET_ASIDE
from ..common.storage.erasure import TURN_KEY
from .migrations.migrate import migrate
from .snapshots import snapshot

_TRANSIENT = (
    KEY_PREFIX,
    "workers:",
    "signin:",
    "browser:",
    BACKUP_KEY,
    PAIRING_KEY,
    NO_TRACES_KEY,
    TURN_KEY,
)
_SLICE = 1000
_SILENCE_SECONDS = 600  # after which a killed backup stops blocking the next


def back_up(backend: Backend, target: Path) -> None:
    backend.open()
    if target.exists():
        raise InvalidInput(f"{target} exists. Choose another name.")
    backup = new_id()
    if not backend.redis.set(BACKUP_KEY, backup, nx=True, ex=_SILENCE_SECONDS):
        raise Conflict("Another backup is running, or was killed in the last ten minutes.")
    try:
        # What SIGKILL leaves holds users' data, so it is named in plain sight.
        draft = target.with_name(f"{target.name}.unfinished")
        draft.unlink(missing_ok=True)
        with replacing(target, PRIVATE, draft) as file:
            _write(backend, file, backup)
            if backend.redis.get(BACKUP_KEY) != backup:
                raise Unavailable("The backup stalled and may lack files. Run it again.")
    finally:
        if backend.redis.get(BACKUP_KEY) == backup:
            backend.redis.delete(BACKUP_KEY)
        backend.blobs.delete_set_aside()


def _write(backend: Backend, file: BinaryIO, backup: str) -> None:
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("manifest.json", json.dumps({"format": backend.stored_format}))
        with (
            snapshot(backend.redis, _SILENCE_SECONDS / 2) as frozen,
            archive.open("records.jsonl", "w", force_zip64=True) as records,
        ):
            for record in _keeping_claim(backend.redis, _read_records(frozen)):
                records.write(json.dumps(record).encode() + b"\n")
        _copy_blobs(backend, archive, backup)
    file.flush()
    os.fsync(file.fileno())


def _keeping_claim(redis: Redis, things: Iterable[Any]) -> Iterator[Any]:
    refreshed = 0.0
    for thing in things:
        if time.monotonic() - refreshed > _SILENCE_SECONDS / 10:
            redis.expire(BACKUP_KEY, _SILENCE_SECONDS)
            refreshed = time.monotonic()
        yield thing


def _read_records(redis: Redis) -> Iterator[list[Any]]:
    for key in dict.fromkeys(redis.scan_iter(count=_SLICE)):
        kind, life = str(redis.type(key)), redis.pttl(key)
        members = iter(() if key.startswith(_TRANSIENT) else _members(redis, key, kind))
        while values := list(islice(members, _SLICE)):
            yield [key, kind, values, life]


def _members(redis: Redis, key: str, kind: str) -> Iterable[Any]:
    match kind:
        case "string" | "none":  # none: it has expired since the scan
            return [value] if (value := redis.get(key)) is not None else []
        case "list":
            return redis.lrange(key, 0, -1)
        case "hash":
            return redis.hscan_iter(key, count=_SLICE)
        case "set":
            return redis.sscan_iter(key, count=_SLICE)
        case "zset":  # scores go as text, because JSON has no infinity
            return ((name, repr(score)) for name, score in redis.zscan_iter(key, count=_SLICE))
    raise InvalidInput(f"The key {key!r} is not Maskwright's. Its Redis must hold nothing else.")


def _copy_blobs(backend: Backend, archive: zipfile.ZipFile, backup: str) -> None:
    copied, aside = set(), f"{SET_ASIDE}/{backup}"
    # A blob that vanishes during the first pass has been set aside by the second.
    for owner in ("", aside):
        for key in _keeping_claim(backend.redis, backend.blobs.keys(owner)):
            name = key.removeprefix(f"{aside}/")
            if name not in copied and not name.startswith(SET_ASIDE):
                with suppress(NotFound):
                    archive.writestr(f"blobs/{name}", backend.blobs.get(key), zipfile.ZIP_STORED)
                    copied.add(name)


def restore(backend: Backend, source: Path) -> None:
    """Fill an empty store. Until this ends, no service will open it."""
    backend.check_durability()
    try:
        with zipfile.ZipFile(source) as archive:
            check_format(json.loads(archive.read("manifest.json"))["format"])
            blobs = [name for name in archive.namelist() if name.startswith("blobs/")]
            if any(".." in name.split("/") for name in blobs) or archive.testzip():
                raise zipfile.BadZipFile("an entry is damaged")
            _claim_empty_store(backend.redis)
            for name in blobs:
                backend.blobs.write(name.removeprefix("blobs/"), archive.read(name))
            with archive.open("records.jsonl") as records:
                while lines := list(islice(records, 100)):
                    pipeline = backend.redis.pipeline(transaction=False)
                    for line in lines:
                        _write_record(pipeline, *json.loads(line))
                    pipeline.execute()
    except (zipfile.BadZipFile, KeyError) as error:
        raise InvalidInput(f"{source} is not a whole Maskwright backup: {error}.") from None
    backend.redis.delete(RESTORE_KEY)
    migrate(backend)


def _claim_empty_store(redis: Redis) -> None:
    if not redis.exists(RESTORE_KEY) and redis.dbsize():
        raise Conflict("This store is not empty. Restore into a new data folder or an empty Redis.")
    pipeline = redis.pipeline()
    pipeline.flushdb()
    pipeline.set(RESTORE_KEY, 1)
    pipeline.execute()


def _write_record(pipeline: Pipeline, key: str, kind: str, values: list[Any], life: int) -> None:
    match kind:
        case "string":
            pipeline.set(key, values[0])
        case "list":
            pipeline.rpush(key, *values)
        case "hash":
            pipeline.hset(key, mapping=dict(values))
        case "set":
            pipeline.sadd(key, *values)
        case "zset":
            pipeline.zadd(key, dict(values))
    if life > 0:
        pipeline.pexpire(key, life)
