"""Reading a user's file, and writing one so that a crash leaves it whole or absent."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from .errors import InvalidInput

PRIVATE = 0o600


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}.") from error


@contextmanager
def replacing(path: Path, mode: int = 0o666, draft: Path | None = None) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = draft or path.with_name(f".{secrets.token_hex(8)}")
    try:
        with open(draft, "xb", opener=partial(os.open, mode=mode)) as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_durably(path: Path, data: bytes) -> None:
    """Write a file, readable by its owner alone, that also outlasts a power cut."""
    new_folders = [folder for folder in path.parents if not folder.exists()]
    with replacing(path, PRIVATE) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    if not hasattr(os, "O_DIRECTORY"):
        return  # Windows cannot open a folder to sync it
    for entry in (path, *new_folders):
        descriptor = os.open(entry.parent, os.O_RDONLY | os.O_DIRECTORY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
