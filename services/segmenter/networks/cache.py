"""Arrays that were dear to compute, in a folder that one machine's processes share.

Any entry may vanish at any time, and whoever misses it computes it again.
"""

import hashlib
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from ...common.files import PRIVATE, replacing

UNUSED_SECONDS = 3600  # entries come from users' images, so they must not outlast those for long
DISK_SHARE = 0.25  # of the free space; the disk may also hold the store, which must not run out
_TRIM_SECONDS = 30
_TRIMS = 16  # a process trims this often while it writes as much as the limit


@dataclass
class FeatureCache:
    """Without a folder it keeps nothing, and without a limit everything."""

    folder: Path | None = None
    most_bytes: int | None = None
    only: tuple[str, ...] = ("",)  # a key must start with one of these for its entry to be kept
    _untrimmed_bytes: int = 0
    _trimmed_at: float = 0

    def load(self, key: str) -> list[NDArray[Any]] | None:
        if self.folder:
            # Nothing is synced, so a power cut may leave a damaged entry. Its checksum fails.
            with suppress(OSError, BadZipFile, EOFError, ValueError):
                path = _path(self.folder, key)
                os.utime(path)
                with path.open("rb") as file:
                    return list(np.load(file).values())
        return None

    def save(self, key: str, arrays: Sequence[NDArray[Any]]) -> None:
        """`key` names all that the arrays depend on, such as the model and the pixels."""
        if not (self.folder and key.startswith(self.only)):
            return
        with suppress(OSError), replacing(_path(self.folder, key), PRIVATE) as file:
            np.savez(file, *arrays)
        self._untrimmed_bytes += sum(array.nbytes for array in arrays)
        if self.most_bytes is not None and self._untrimmed_bytes * _TRIMS > self.most_bytes:
            self.trim(time.time())

    def is_due(self, now: float) -> bool:
        """For a trim, which every process that keeps a bounded cache must see to."""
        return abs(now - self._trimmed_at) > _TRIM_SECONDS

    def trim(self, now: float) -> None:
        """Drop what has long lain unused, and then the least recently used, down to the limit."""
        self._untrimmed_bytes, self._trimmed_at = 0, now
        if not (self.folder and self.folder.is_dir()) or self.most_bytes is None:
            return
        entries = []
        for path in self.folder.iterdir():
            with suppress(FileNotFoundError):
                state = path.stat()
                entries.append((state.st_mtime, state.st_size, path))
        held = sum(size for _, size, _ in entries)
        room = min(self.most_bytes, DISK_SHARE * (held + shutil.disk_usage(self.folder).free))
        for used, size, path in sorted(entries):
            if held <= room and now - used < UNUSED_SECONDS:
                break
            path.unlink(missing_ok=True)
            held -= size


def _path(folder: Path, key: str) -> Path:
    return folder / f"{hashlib.sha1(key.encode(), usedforsecurity=False).hexdigest()}.npz"


_CACHE = FeatureCache()


def feature_cache() -> FeatureCache:
    """The process's one cache, which keeps nothing until `keep_features` is called."""
    return _CACHE


def keep_features(
    folder: Path | None, most_bytes: int | None = None, only: tuple[str, ...] = ("",)
) -> None:
    _CACHE.folder, _CACHE.most_bytes, _CACHE.only = folder, most_bytes, only


@contextmanager
def keeping_nothing() -> Iterator[None]:
    """For experiments. It holds for every thread."""
    folder, _CACHE.folder = _CACHE.folder, None
    try:
        yield
    finally:
        _CACHE.folder = folder
