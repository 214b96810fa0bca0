"""Pixels and masks, stored by content behind one fsspec URL.

A blob lives under the record that owns it, such as `batches/<id>`. Records therefore never share
a blob, and deleting one cannot take anything from another.
"""

import errno
import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from glob import has_magic
from pathlib import Path
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem
from redis import Redis

from ..errors import NotFound, StorageFull, Unavailable
from ..files import write_durably

BACKUP_KEY = "backup-running"  # holds the backup's id
SET_ASIDE = "set-aside"  # `set-aside/<backup>` owns a copy of each blob that is deleted meanwhile
# Absent while the append-only file may hold a deleted record. A full Redis still allows deleting.
NO_TRACES_KEY = "traces-none"
_WRITES_AT_ONCE = 16

# s3fs tries five times by itself; botocore would multiply that by five more.
_S3_OPTIONS = {"config_kwargs": {"connect_timeout": 2, "retries": {"total_max_attempts": 1}}}


@lru_cache
def _connect(url: str, process: int) -> tuple[Any, str]:
    """Once for each process, because an S3 client does not survive a fork."""
    options = _S3_OPTIONS if url.startswith("s3://") else {}
    files, root = fsspec.core.url_to_fs(url, use_listings_cache=False, **options)
    return files, root.rstrip("/")


def name_of(data: bytes) -> str:
    """What a blob's key has after its owner."""
    return hashlib.sha256(data).hexdigest()[:32]


class BlobStore:
    def __init__(self, url: str, redis: Redis) -> None:
        self._url = url
        self._redis = redis

    def put(self, owner: str, data: bytes) -> str:
        """Store `data` and return its key. Do this before writing the record that names it."""
        key = f"{owner}/{name_of(data)}"
        self.write(key, data)
        return key

    def put_all(self, owner: str, contents: Iterable[bytes]) -> None:
        """Side by side, since each waits for the disk or the network."""
        with ThreadPoolExecutor(_WRITES_AT_ONCE) as pool:
            list(pool.map(partial(self.put, owner), contents))

    def write(self, key: str, data: bytes) -> None:
        with self._at(key, missing=Unavailable) as (files, path):
            if isinstance(files, LocalFileSystem):
                write_durably(Path(path), data)
            else:
                files.pipe_file(path, data)

    def get(self, key: str, start: int | None = None, end: int | None = None) -> bytes:
        with self._at(key) as (files, path):
            return bytes(files.cat_file(path, start=start, end=end))

    def delete(self, key: str) -> None:
        """Do this after the record has stopped naming the blob."""
        if backup := self._redis.get(BACKUP_KEY):
            self._set_aside([key], str(backup))
        with suppress(NotFound), self._at(key) as (files, path):
            files.rm_file(path)

    def delete_owner(self, owner: str) -> None:
        """Do this last of all when deleting a record."""
        if owner.count("/") == 1:  # a record, not a job's scratch folder
            self._redis.delete(NO_TRACES_KEY)
        if backup := self._redis.get(BACKUP_KEY):
            self._set_aside(self.keys(owner), str(backup))
        self._remove(owner)

    def delete_set_aside(self) -> None:
        """Delete what was kept for backups that have ended, whether well or not."""
        backups = {key.split("/")[1] for key in self.keys(SET_ASIDE)}
        for backup in backups - {self._redis.get(BACKUP_KEY)}:
            self._remove(f"{SET_ASIDE}/{backup}")

    def keys(self, owner: str = "") -> list[str]:
        with self._at(owner) as (files, path):
            keys = [owner + found.removeprefix(path) for found in files.find(path)]
        return [key for key in keys if "/." not in key]  # a dot marks an unfinished write

    def _set_aside(self, keys: list[str], backup: str) -> None:
        for key in keys:
            with suppress(NotFound):
                self.write(f"{SET_ASIDE}/{backup}/{key}", self.get(key))

    def _remove(self, owner: str) -> None:
        with suppress(NotFound), self._at(owner) as (files, path):
            if isinstance(files, LocalFileSystem):
                shutil.rmtree(path)  # the data folder's own name may hold brackets
            else:
                files.rm(path, recursive=True)
                # s3fs passes over the keys that S3 refuses in bulk. One by one, they raise.
                for kept in files.find(path):
                    files.rm_file(kept)

    @contextmanager
    def _at(self, key: str, missing: type[Exception] = NotFound) -> Iterator[tuple[Any, str]]:
        """The file system and a key's path. Whatever the store raises becomes one of our errors."""
        # fsspec would take dots for other folders, and stars or brackets for patterns.
        if {".", ".."} & set(key.split("/")) or has_magic(key):
            raise NotFound(f"{key!r} is not the name of a stored file.")
        files, root = _connect(self._url, os.getpid())
        try:
            yield files, f"{root}/{key}"
        except FileNotFoundError as error:
            raise missing(f"The blob store has no {key}, or no folder or bucket for it.") from error
        except Exception as error:
            if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                raise StorageFull("The server's storage is full.") from error
            raise Unavailable(f"The blob store failed ({type(error).__name__}).") from error
