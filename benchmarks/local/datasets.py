"""Writing and reading each format, for a 12-megapixel image with as many objects as it may have."""

import tempfile
import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from maskwright.common.formats.datasets.model import Dataset, Image, Item
from maskwright.common.formats.folders import list_images
from maskwright.common.formats.imports import read_annotations
from maskwright.common.limits import MAX_IMAGE_ITEMS
from maskwright.common.masks import rle

from ..harness import Row, median_seconds
from .formats import write

SHAPE = (3000, 4000)
CELL = 48
READ_FROM = {
    "coco": "coco.json",
    "coco-polygons": "coco-polygons.json",
    "yolo": "yolo/data.yaml",
    "labels": "labels",
}


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        photo = folder / "field.png"
        cv2.imwrite(str(photo), np.zeros((*SHAPE, 3), np.uint8))
        dataset = Dataset([Image(photo.name, SHAPE, list(_items()), path=photo)])
        for format in (*READ_FROM, "cutouts", "csv"):
            export = partial(write, format, dataset, folder / "out")
            seconds = median_seconds(export, 1)
            tracemalloc.start()
            export()
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            yield Row(
                f"write {MAX_IMAGE_ITEMS:,} objects as {format}", seconds, note=f"{peak:.0f} MB"
            )
        for format, path in READ_FROM.items():
            read = partial(read_annotations, folder / "out" / path, list_images([photo]))
            yield Row(f"read them from {format}", median_seconds(read, 1, warm=False))


def _items() -> Iterator[Item]:
    for number in range(MAX_IMAGE_ITEMS):
        row, column = divmod(number, SHAPE[1] // CELL)
        blank, middle = np.zeros((CELL, CELL), np.uint8), (CELL // 2,) * 2
        mask = cv2.ellipse(blank, middle, (20, 12), number, 0, 360, 1, -1) > 0
        runs = rle.encode_crop(rle.Crop(mask, column * CELL, row * CELL), SHAPE)
        yield Item("ok", rle.decode_patch(runs))  # as a server holds it
