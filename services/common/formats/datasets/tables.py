"""results.csv, with a row an item, counts.csv, and the PNG masks that the first one names."""

from collections import Counter
from collections.abc import Iterator
from math import sqrt

import cv2
import numpy as np

from ...choices import DEFAULT_CATEGORY
from ...masks import rle
from ...masks.geometry import Mask
from ..mask_files import to_png
from ..mask_names import MaskNames
from .model import Dataset, Image, Item, Record
from .writing import File, Losses, Table, csv_line

COLUMNS = (
    *("name", "status", "quality", "mask", "suggested_task", "error"),
    *("quality_basis", "source", "origin", "worker", "width", "height"),
    *("category", "annotation", "image", "item", "problem", "score", "split"),
    *("area", "centre_x", "centre_y", "perimeter", "major_axis", "minor_axis", "review"),
)
COUNT_COLUMNS = ("name", "category", "count", "status", "split")

# A border pixel's neighbours on the border give it a number, which says how far the outline goes.
_NEIGHBOURS = np.array([[10, 2, 10], [2, 1, 2], [10, 2, 10]], np.float32)
_STEP_LENGTHS = np.zeros(50)
_STEP_LENGTHS[[5, 7, 15, 17, 25, 27]] = 1
_STEP_LENGTHS[[21, 33]] = sqrt(2)
_STEP_LENGTHS[[13, 23]] = (1 + sqrt(2)) / 2


def write_results(dataset: Dataset, losses: Losses) -> Iterator[bytes]:
    """The `mask` column holds the path that the PNG export gives the same mask."""
    names = MaskNames()
    yield csv_line(COLUMNS)
    for image in dataset.images:
        for item, path in _with_paths(image, names):
            yield csv_line(result_row(image, item, path))


def write_counts(dataset: Dataset, losses: Losses) -> Iterator[bytes]:
    yield csv_line(COUNT_COLUMNS)
    for image in dataset.images:
        yield from map(csv_line, _count_rows(image))


def write_masks(dataset: Dataset, losses: Losses) -> Iterator[File]:
    """`masks/` under the images' names, and the two tables."""
    names = MaskNames()
    with Table(*COLUMNS) as results, Table(*COUNT_COLUMNS) as counts:
        for image in dataset.images:
            for item, path in _with_paths(image, names):
                results.add(*result_row(image, item, path))
                if path and (runs := item.runs()):
                    yield path, to_png(rle.decode(runs))
            for row in _count_rows(image):
                counts.add(*row)
        yield "results.csv", results.chunks()
        yield "counts.csv", counts.chunks()


def result_row(image: Image, item: Item, mask_path: str | None) -> list[object]:
    height, width = image.shape or (None, None)
    cells = item.facts() | measure(item)
    cells |= {"name": image.name, "image": image.id, "split": image.split, "mask": mask_path}
    cells |= {"width": width, "height": height, "item": item.id, "annotation": item.annotation}
    cells |= {"category": item.category, "score": item.score and round(item.score, 4)}
    return [cells.get(column) for column in COLUMNS]


def measure(item: Item) -> Record:
    """In pixels, as scikit-image's `regionprops` has them, but for a pixel's centre being at .5."""
    if (crop := item.crop()) is None:
        return {} if item.mask is None else {"area": 0}
    moments = cv2.moments(crop.mask.astype(np.uint8), binaryImage=True)
    area = moments["m00"]
    middle = (moments["mu20"] + moments["mu02"]) / (2 * area)
    spread = float(np.hypot((moments["mu20"] - moments["mu02"]) / 2, moments["mu11"])) / area
    lengths = {
        "centre_x": crop.left + moments["m10"] / area + 0.5,
        "centre_y": crop.top + moments["m01"] / area + 0.5,
        "perimeter": _perimeter(crop.mask),
        "major_axis": 4 * sqrt(middle + spread),
        "minor_axis": 4 * sqrt(max(middle - spread, 0)),
    }
    return {"area": int(area)} | {name: round(value, 2) for name, value in lengths.items()}


def _perimeter(mask: Mask) -> float:
    """Benkrid and Crookes' estimate. OpenCV takes a tenth of scikit-image's time for it."""
    inside = cv2.copyMakeBorder(mask.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    border = inside - cv2.erode(inside, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    patterns = cv2.filter2D(border, -1, _NEIGHBOURS, borderType=cv2.BORDER_CONSTANT)
    return float(_STEP_LENGTHS[patterns[border.view(bool)]].sum())


def _with_paths(image: Image, names: MaskNames) -> Iterator[tuple[Item, str | None]]:
    for item, name in image.named_rows():
        # One is claimed also without a mask, so that a later export keeps its paths.
        path = item.mask_path or names.claim(name)
        yield item, path if item.status == "ok" else None


def _count_rows(image: Image) -> list[list[object]]:
    """An image with no object has one row, with a count of 0 only if it is finished."""
    status = image.overall_status
    masked = ((item, item.runs()) for item in image.items if item.status == "ok")
    counts = Counter(
        item.category or DEFAULT_CATEGORY for item, runs in masked if runs and rle.area(runs)
    )
    found = sorted(counts.items()) or [("", 0)]
    return [
        [image.name, category, count if count or status == "ok" else None, status, image.split]
        for category, count in found
    ]
