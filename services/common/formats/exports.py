"""Streaming writers for results. Each reads its items once and holds one mask at a time.

Every image is accounted for, with its status, whether or not it has a mask.
"""

import csv
import io
import json
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ..choices import ExportFormat
from ..imaging.picture import DISPLAY_SIDE, fit_within
from ..masks import rle
from ..masks.geometry import Mask, Shape
from ..masks.patch import MaskPatch, resize_mask
from . import brush
from .mask_files import to_png
from .mask_names import MaskNames

DEFAULT_CATEGORY = "object"
COLUMNS = (
    *("name", "status", "quality", "mask", "suggested_task", "error"),
    *("quality_basis", "source", "origin", "worker", "width", "height"),
    *("category", "annotation", "image"),
)
_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


@dataclass(frozen=True)
class ExportItem:
    name: str
    status: Literal["ok", "failed", "pending"]
    shape: Shape | None = None  # None if the file could not be read
    mask: MaskPatch | rle.Rle | None = None  # an empty mask says that there is no object
    quality: float | None = None
    quality_basis: str | None = None  # such as "predicted" or "audited"
    source: str | None = None  # "auto", or the kind of task that a person did
    origin: str | None = None  # the method or tool that made the mask
    worker: str | None = None
    error: str | None = None
    suggested_task: str | None = None
    category: str | None = None
    image: str | None = None  # the image's id on a server
    url: str | None = None  # where Label Studio can fetch the picture
    annotation: str | None = None  # the id of an imported annotation; an image may have several
    mask_path: str | None = None  # where the PNG is, if it has been written already

    def runs(self) -> rle.Rle | None:
        return rle.encode(self.mask) if isinstance(self.mask, MaskPatch) else self.mask

    def pixels(self) -> Mask | None:
        if isinstance(self.mask, MaskPatch):
            return self.mask.render()
        return None if self.mask is None else rle.decode(self.mask)

    def record(self) -> dict[str, Any]:
        """What is known about the mask: how good it is, and who or what made it."""
        facts = {
            "status": self.status,
            "error": self.error,
            "quality": None if self.quality is None else round(self.quality, 4),
            "quality_basis": self.quality_basis,
            "source": self.source,
            "origin": self.origin,
            "worker": self.worker,
            "suggested_task": self.suggested_task,
        }
        return {key: value for key, value in facts.items() if value is not None}


def write_coco(items: Iterable[ExportItem]) -> Iterator[bytes]:
    """Compressed RLE, which keeps holes and parts, with `iscrowd: 0`, which trainers keep."""
    images: list[bytes] = []
    image_ids: dict[str, int] = {}
    category_ids: dict[str, int] = {}

    def annotations() -> Iterator[bytes]:
        for number, item in enumerate(items, 1):
            if item.annotation is None or item.name not in image_ids:
                image_ids[item.name] = len(images) + 1
                images.append(_json(_coco_image(len(images) + 1, item)))
            category = item.category or DEFAULT_CATEGORY
            category_id = category_ids.setdefault(category, len(category_ids) + 1)
            runs = item.runs()
            area, box = rle.area_and_box(runs) if runs else (0, None)
            if area:
                ids = {"id": number, "image_id": image_ids[item.name], "category_id": category_id}
                shape = {"segmentation": runs, "area": area, "bbox": box, "iscrowd": 0}
                yield _json(ids | shape | item.record())

    yield b'{"info":{"description":"Masks from Maskwright"},"licenses":[],\n"annotations":'
    yield from _json_list(annotations())
    yield b',\n"images":'
    yield from _json_list(images)
    categories = [{"id": id, "name": name} for name, id in category_ids.items()]
    yield b',\n"categories":' + _json(categories) + b"}\n"


def write_csv(items: Iterable[ExportItem]) -> Iterator[bytes]:
    """The `mask` column holds the path that the PNG export gives the same mask."""
    names = MaskNames()
    return csv_lines(COLUMNS, (_row(item, _mask_path(item, names)) for item in items))


def write_png_zip(items: Iterable[ExportItem]) -> Iterator[bytes]:
    """`masks/` under the images' names, and a `results.csv` that lists every image."""
    pipe, names, rows = _Pipe(), MaskNames(), []
    with zipfile.ZipFile(pipe, "w") as archive:
        for item in items:
            path, mask = _mask_path(item, names), item.pixels()
            rows.append(_row(item, path))
            if path is not None and mask is not None:
                archive.writestr(_zip_entry(path), to_png(mask), compresslevel=1)
                yield pipe.drain()
        archive.writestr(_zip_entry("results.csv"), b"".join(csv_lines(COLUMNS, rows)))
    yield pipe.drain()


def write_label_studio(items: Iterable[ExportItem]) -> Iterator[bytes]:
    """Tasks to import. A person's mask is an annotation, and the computer's a prediction."""
    yield from _json_list(_json(_label_studio_task(item)) for item in items)
    yield b"\n"


class Format(NamedTuple):
    write: Callable[[Iterable[ExportItem]], Iterator[bytes]]
    media_type: str
    file_name: str


FORMATS: dict[ExportFormat, Format] = {
    "coco": Format(write_coco, "application/json", "coco.json"),
    "png": Format(write_png_zip, "application/zip", "masks.zip"),
    "csv": Format(write_csv, "text/csv; charset=utf-8", "results.csv"),
    "label-studio": Format(write_label_studio, "application/json", "label-studio.json"),
}


def csv_lines(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[bytes]:
    """CSV in UTF-8. Text that a spreadsheet would run as a formula gets an apostrophe first."""
    line = io.StringIO()
    writer = csv.writer(line)

    def encoded(cells: Sequence[object]) -> bytes:
        line.seek(0)
        line.truncate()
        writer.writerow(map(_inert, cells))
        return line.getvalue().encode(errors="backslashreplace")

    yield encoded(columns)
    yield from map(encoded, rows)


def _inert(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell


def _mask_path(item: ExportItem, names: MaskNames) -> str | None:
    if item.mask_path:
        return item.mask_path
    path = names.claim(item.name)  # also without a mask, so that a later export keeps its paths
    return path if item.status == "ok" else None


def _row(item: ExportItem, mask_path: str | None) -> list[object]:
    height, width = item.shape or (None, None)
    cells = vars(item) | item.record() | {"mask": mask_path, "width": width, "height": height}
    return [cells[column] for column in COLUMNS]


def _coco_image(id: int, item: ExportItem) -> dict[str, Any]:
    height, width = item.shape or (0, 0)
    entry = {"id": id, "file_name": item.name, "width": width, "height": height}
    if item.image:
        entry["maskwright_id"] = item.image
    return entry if item.annotation else entry | item.record()


def _label_studio_task(item: ExportItem) -> dict[str, Any]:
    data = {"image": item.url or item.name, "name": item.name, "maskwright_id": item.image}
    task: dict[str, Any] = {"data": data | item.record(), "annotations": [], "predictions": []}
    if (mask := item.pixels()) is not None:
        if item.url:  # Label Studio lays the mask over the display copy, pixel for pixel
            mask = resize_mask(mask, fit_within(mask.shape, DISPLAY_SIDE))
        result = [brush.region(mask, item.category or DEFAULT_CATEGORY)] if mask.any() else []
        if item.source in (None, "auto"):
            prediction = {"model_version": "maskwright", "score": item.quality, "result": result}
            task["predictions"].append(prediction)
        else:
            task["annotations"].append({"result": result})
    return task


def _json(value: object) -> bytes:
    """ASCII, because pycocotools opens a file in the platform's own encoding."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False).encode()


def _json_list(members: Iterable[bytes]) -> Iterator[bytes]:
    yield b"["
    for index, member in enumerate(members):
        yield (b",\n" if index else b"\n") + member
    yield b"\n]"


def _zip_entry(path: str) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(path, time.gmtime()[:6])
    entry.external_attr = 0o100644 << 16
    entry.compress_type = zipfile.ZIP_DEFLATED  # streaming readers refuse stored entries
    return entry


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
