"""The formats that a data set goes out in. Each reads its images once, and streams."""

import io
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import PurePosixPath
from typing import Any

from .datasets import coco_export, label_images, label_studio, pixels, tables, yolo
from .datasets.model import Dataset, Image
from .datasets.splits import Shares, side_of
from .datasets.writing import File, Losses
from .mask_names import without_suffix

LEAST_SCORE = 0.25
_JSON, _CSV, _ZIP = "application/json", "text/csv; charset=utf-8", "application/zip"


@dataclass(frozen=True)
class Format:
    """One file, or a folder of them, which a download holds as a zip."""

    file_name: str
    media_type: str
    _one: Callable[[Dataset, Losses], Iterator[bytes]] | None = None
    _many: Callable[[Dataset, Losses], Iterator[File]] | None = None
    keeps_scores: bool = True

    def files(
        self, dataset: Dataset, split: Shares | None = None, losses: Losses | None = None
    ) -> Iterator[File]:
        """Paths and contents. Each content must be read before the next file is asked for."""
        dataset = replace(dataset, images=prepared(dataset.images, split))
        if not self.keeps_scores:
            dataset = replace(dataset, images=map(_without_unlikely, dataset.images))
        if self._many:
            yield from self._many(dataset, losses or Losses())
        elif self._one:
            yield self.file_name, self._one(dataset, losses or Losses())

    def write(
        self, dataset: Dataset, split: Shares | None = None, losses: Losses | None = None
    ) -> Iterator[bytes]:
        """The download."""
        files = self.files(dataset, split, losses)
        if self._many:
            return zipped(files)
        return (chunk for _, content in files for chunk in _chunks(content))


FORMATS = {
    "coco": Format("coco.json", _JSON, coco_export.write),
    "coco-polygons": Format(
        "coco-polygons.json", _JSON, partial(coco_export.write, as_polygons=True)
    ),
    "yolo": Format("yolo.zip", _ZIP, _many=yolo.write, keeps_scores=False),
    "labels": Format("labels.zip", _ZIP, _many=label_images.write, keeps_scores=False),
    "cutouts": Format("cutouts.zip", _ZIP, _many=pixels.write_cutouts, keeps_scores=False),
    "png": Format("masks.zip", _ZIP, _many=tables.write_masks),
    "csv": Format("results.csv", _CSV, tables.write_results),
    "counts": Format("counts.csv", _CSV, tables.write_counts),
    "label-studio": Format("label-studio.json", _JSON, label_studio.write),
}


def prepared(images: Iterable[Image], split: Shares | None) -> Iterator[Image]:
    """Each image under a name of its own, and on a side if it came without one."""
    taken: set[str] = set()
    numbers: dict[str, Iterator[int]] = {}
    for image in images:
        name = image.name
        while image.shape and name in taken:
            number = next(numbers.setdefault(image.name, count(2)))
            name = f"{without_suffix(image.name)}-{number}{PurePosixPath(image.name).suffix}"
        taken.add(name)
        side = image.split or (side_of(name, split) if split else None)
        yield replace(image, name=name, split=side)


def _without_unlikely(image: Image) -> Image:
    """A detector's long shots would pass for labels, unless a person has seen the object."""
    items = [
        item
        for item in image.items
        if item.score is None or item.score >= LEAST_SCORE or item.worker or item.review
    ]
    return replace(image, items=items)


def zipped(files: Iterable[File]) -> Iterator[bytes]:
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w") as archive:
        for path, content in files:
            entry = zipfile.ZipInfo(path, time.gmtime()[:6])
            entry.external_attr = 0o100644 << 16
            entry.compress_type = zipfile.ZIP_DEFLATED  # streaming readers refuse stored entries
            if isinstance(content, bytes):
                archive.writestr(entry, content, compresslevel=1)
            else:
                with archive.open(entry, "w") as member:
                    for chunk in content:
                        member.write(chunk)
            yield pipe.drain()
    yield pipe.drain()


def _chunks(content: bytes | Iterable[bytes]) -> Iterable[bytes]:
    return [content] if isinstance(content, bytes) else content


class _Pipe(io.RawIOBase):
    """Collects what zipfile writes, until it is drained."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def write(self, data: Any) -> int:
        self._chunks.append(bytes(data))
        return len(data)

    def drain(self) -> bytes:
        chunks, self._chunks = self._chunks, []
        return b"".join(chunks)
