"""Pixels and masks, stored by content behind one fsspec URL.

A blob lives under the record that owns it, such as `batches/<id>`. Records therefore never share
a blob, and deleting one cannot take anything from another.
"""

import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import fsspec

from .errors import NotFound

SET_ASIDE = "set-aside"  # owns a copy of each blob that is deleted while a backup runs


def write_durably(path: Path, data: bytes) -> None:
    """Write a file, readable by its owner alone, that is either whole or absent after a crash."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


class BlobStore:
    def __init__(self, url: str, is_backup_running: Callable[[], object]) -> None:
        self._is_backup_running = is_backup_running
        self._files, self._root = fsspec.core.url_to_fs(url, use_listings_cache=False)

    def put(self, owner: str, data: bytes) -> str:
        """Store `data` and return its key. Do this before writing the record that names it."""
        key = f"{owner}/{hashlib.sha256(data).hexdigest()[:32]}"
        self.write(key, data)
        return key

    def write(self, key: str, data: bytes) -> None:
        path = self._path(key)
        if self._files.local_file:
            write_durably(Path(path), data)
        else:
            self._files.pipe_file(path, data)

    def get(self, key: str) -> bytes:
        try:
            return bytes(self._files.cat_file(self._path(key)))
        except FileNotFoundError:
            raise NotFound(f"The stored file {key} is missing or was deleted.") from None

    def delete(self, key: str) -> None:
        """Do this after the record has stopped naming the blob."""
        with suppress(FileNotFoundError):
            if self._is_backup_running():
                self._set_aside(key)
            self._files.rm_file(self._path(key))

    def delete_owner(self, owner: str) -> None:
        if not self._files.exists(self._path(owner)):
            return
        if owner != SET_ASIDE and self._is_backup_running():
            for key in self.keys(owner):
                self._set_aside(key)
        with suppress(FileNotFoundError):
            self._files.rm(self._path(owner), recursive=True)

    def keys(self, owner: str = "") -> list[str]:
        paths = self._files.find(self._path(owner))
        keys = (path.removeprefix(f"{self._root}/") for path in paths)
        return [key for key in keys if "/." not in key]  # a dot marks an unfinished write

    def _set_aside(self, key: str) -> None:
        with suppress(NotFound):
            self.write(f"{SET_ASIDE}/{key}", self.get(key))

    def _path(self, key: str) -> str:
        if ".." in key.split("/"):
            raise NotFound(f"{key!r} is not the name of a stored file.")
        return f"{self._root}/{key}"
