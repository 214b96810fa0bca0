"""What the writers share."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import Self

from .model import Image, Record

File = tuple[str, bytes | Iterable[bytes]]  # a path, and a picture's bytes or a summary's stream

CHUNK_BYTES = 2**20
_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


@dataclass
class Losses:
    """What an export could not hold. It is complete once the export has been read to its end."""

    left_out: int = 0  # unfinished images
    polygons: int = 0  # masks that became polygons
    inexact: int = 0
    total_loss: float = 0  # in Jaccard index, when the polygons are drawn again
    worst_loss: float = 0

    def count_polygon(self, jaccard: float) -> None:
        self.polygons += 1
        self.inexact += jaccard < 1
        self.total_loss += 1 - jaccard
        self.worst_loss = max(self.worst_loss, 1 - jaccard)

    def polygon_loss(self) -> Record:
        mean, worst = self.total_loss / max(self.polygons, 1), self.worst_loss
        counts = {"masks": self.polygons, "inexact": self.inexact}
        return counts | {"mean": round(mean, 6), "worst": round(worst, 6)}


class Spool(SpooledTemporaryFile[bytes]):
    """Bytes that must wait until the images have gone by. Many go to disk."""

    def __init__(self) -> None:
        super().__init__(8 * CHUNK_BYTES)

    def chunks(self) -> Iterator[bytes]:
        self.seek(0)
        return iter(partial(self.read, CHUNK_BYTES), b"")


class Table(Spool):
    def __init__(self, *columns: str) -> None:
        super().__init__()
        self.add(*columns)

    def __enter__(self) -> Self:
        return self

    def add(self, *cells: object) -> None:
        self.write(csv_line(cells))


class Unfinished(Table):
    """The images that a format for training leaves out, since a missing object is background."""

    def __init__(self, losses: Losses) -> None:
        super().__init__("name", "status", "error")
        self._losses = losses

    def leave_out(self, image: Image, error: object = None) -> None:
        self._losses.left_out += 1
        status = "failed" if error else image.overall_status
        self.add(image.name, status, str(error or image.first_error or ""))

    def finished(self, images: Iterable[Image]) -> Iterator[Image]:
        for image in images:
            if image.overall_status == "ok":
                yield image
            else:
                self.leave_out(image)


def csv_lines(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[bytes]:
    yield csv_line(columns)
    yield from map(csv_line, rows)


def csv_line(cells: Iterable[object]) -> bytes:
    """UTF-8 with text in quotes. What a spreadsheet would run as a formula gets an apostrophe."""
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_NONNUMERIC).writerow(map(_inert, cells))
    return line.getvalue().encode(errors="backslashreplace")


def as_written(cell: str) -> str:
    """The text that `csv_line` was given."""
    return cell[1:] if _inert(cell[1:]) == cell else cell


def _inert(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell


def json_bytes(value: object) -> bytes:
    """ASCII, because pycocotools opens a file in the platform's own encoding."""
    return json.dumps(value, separators=(",", ":")).encode()


def json_list(members: Iterable[bytes]) -> Iterator[bytes]:
    yield b"["
    for index, member in enumerate(members):
        yield (b",\n" if index else b"\n") + member
    yield b"\n]"
