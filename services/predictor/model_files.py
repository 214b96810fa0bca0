"""Reads a quality model's file, once for as long as it stays the same."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import TypeVar, cast

from pydantic import ValidationError

from ..common.errors import InvalidInput

Model = TypeVar("Model")


def load_model(path: Path, parse: Callable[[bytes], Model], complaint: str) -> Model:
    """`complaint` follows the path in the error for a missing file or one of another kind."""
    try:
        status = path.stat()
        return cast(Model, _read(path, parse, (status.st_ino, status.st_size, status.st_mtime_ns)))
    except (OSError, ValidationError) as error:
        raise InvalidInput(f"{path} {complaint}", code="invalid_model") from error


@lru_cache(maxsize=20)
def _read(path: Path, parse: Callable[[bytes], object], version: tuple[int, ...]) -> object:
    return parse(path.read_bytes())
