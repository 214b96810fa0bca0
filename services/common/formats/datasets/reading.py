"""What the readers share."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import InvalidInput
from ...files import read_bytes
from .model import Dataset, Image, Item


@dataclass
class Imported(Dataset):
    """A data set that was read from files."""

    images: list[Image]
    format: str = ""
    unlisted: list[str] = field(default_factory=list)  # images of which the files say nothing
    unlabelled: list[str] = field(default_factory=list)  # empty for want of a label file
    unpaired: list[Path] = field(default_factory=list)  # label images that fit no image

    def failures(self) -> list[str]:
        return [
            f"{image.name}{f' #{item.annotation}' if item.annotation else ''}: {item.error}"
            for image in self.images
            for item in image.rows()
            if item.status == "failed"
        ]


@contextmanager
def failing_alone(part: Image | Item, place: str = "") -> Iterator[None]:
    """Bad input inside fails this image or item, and reading goes on."""
    try:
        yield
    except InvalidInput as error:
        part.fail(f"{place}: {error}" if place else error)


def read_lines(path: Path) -> list[str]:
    try:
        return [line.strip() for line in read_bytes(path).decode("utf-8-sig").splitlines()]
    except UnicodeError as error:
        raise InvalidInput(f"{path} is not text in UTF-8. Save it in that encoding.") from error


def read_json(path: Path) -> Any:
    data = read_bytes(path)
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{path} is not JSON in UTF-8 ({error}).") from error


def number(value: object, what: str) -> float:
    """A finite number, which some programs write as text."""
    try:
        if isinstance(value, int | float | str) and isfinite(result := float(value)):
            return result
    except (ValueError, OverflowError):
        pass
    raise InvalidInput(f"{what} must be a number such as 0.5, not {str(value)[:40]!r}.")


def numbers(cells: list[str], what: str) -> NDArray[np.float64]:
    """As `number` for each, and far quicker."""
    with suppress(ValueError):
        if np.isfinite(values := np.array(cells, np.float64)).all():
            return values
    return np.array([number(cell, what) for cell in cells])


def chance(value: object) -> float:
    if not 0 <= (score := number(value, "A score")) <= 1:
        raise InvalidInput(f"A score must lie between 0 and 1, not {score:g}.")
    return score
