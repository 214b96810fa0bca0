"""Python values as the HTTP API takes them."""

import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..allocator.model.budgets import Budget, parse_budget
from ..common.errors import InvalidInput
from ..common.formats.mask_files import load_mask
from ..common.imaging.loading import Source, load_picture
from ..common.imaging.previews import as_png
from ..common.masks import rle
from ..common.values import checked
from .replies import Reply

Time = str | float | Mapping[str, float]  # "10m", "20%" or "$40"; seconds; or as the API has it
Named = str | Mapping[str, Any]  # an id, or a reply that has one


def id_of(thing: Named) -> str:
    return thing if isinstance(thing, str) else str(thing["id"])


def budget_of(time: Time, hourly_rate: float | None) -> Budget:
    if isinstance(time, str):
        return parse_budget(time, hourly_rate)
    return checked(Budget, **(time if isinstance(time, Mapping) else {"seconds": as_json(time)}))


def as_json(value: Any, field: str = "") -> Any:
    """A reply becomes its id, an array in the place of a mask RLE, and any other array a list."""
    if isinstance(value, Reply):
        return value["id"]
    if isinstance(value, np.ndarray) and field == "mask":
        return rle.encode(load_mask(value))
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return {k: as_json(each, "mask" if field == "gold" else k) for k, each in value.items()}
    if isinstance(value, bytes):  # the counts of an RLE from pycocotools
        return value.decode("latin-1")
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [as_json(each) for each in value]
    return value


def opened(image: Source) -> tuple[IO[bytes], str]:
    """An image as a file, with a name for it."""
    if isinstance(image, bytes):
        return io.BytesIO(image), "image"
    if not isinstance(image, str | Path):
        return io.BytesIO(as_png(load_picture(image).pixels)), "image.png"
    path = Path(image)
    if path.is_dir():
        raise InvalidInput(f"{path} is a folder. `submit` takes those.")
    try:
        return path.open("rb"), path.name
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}.") from error
