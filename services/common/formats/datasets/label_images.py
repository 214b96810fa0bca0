"""Label images: 0 is the background, and each other value an object or a class."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from posixpath import commonpath, dirname

import cv2
import numpy as np

from ...choices import DEFAULT_CATEGORY
from ...errors import InvalidInput
from ...masks import rle
from ...masks.geometry import Shape
from ..folders import pair_with_masks
from ..mask_files import VOID, Labels, load_labels
from ..mask_names import MaskNames
from .matching import ImageFiles, check_item_count
from .model import GIVEN, Dataset, Item
from .reading import Imported, failing_alone, read_lines
from .voc import listed_sides
from .writing import File, Losses, Table, Unfinished, as_written

OBJECT_FOLDER, CLASS_FOLDER = "SegmentationObject", "SegmentationClass"  # PASCAL VOC's
_NAME_FILES = ("class_names.txt", "classes.txt", "labelmap.txt")
_BACKGROUND = re.compile(r"(?i)_*(background|bg|unlabell?ed|void|none)_*")
_COLOURED_NAME = re.compile(r"(.*?):(\d+),(\d+),(\d+):.*")  # a line of CVAT's labelmap.txt


def read(folder: Path, masks: dict[str, Path], files: ImageFiles, as_one: bool) -> Imported:
    """With `as_one`, all that a file marks is one object."""
    folder = folder.absolute()
    homes = [folder, folder.parent] if folder.name in (OBJECT_FOLDER, CLASS_FOLDER) else [folder]
    lists = [home / name for home in homes for name in _NAME_FILES if (home / name).is_file()]
    names = _class_names(lists[0]) if lists else {}
    by_class = folder.name != OBJECT_FOLDER and (bool(lists) or folder.name == CLASS_FOLDER)
    exported = _exported_categories(folder / "objects.csv")
    dataset = Imported([], list(dict.fromkeys(names.values())), format="labels")
    pairs, sides = pair(list(files.unclaimed), list(masks)), listed_sides(folder, "Segmentation")
    for name, fits in pairs.items():
        if not fits:
            continue
        del files.unclaimed[name]
        image = files.open(name, name)
        dataset.images.append(image)
        if len(fits) > 1:
            image.fail(f"Several masks fit: {', '.join(fits)}.")
        elif shape := image.shape:
            path = masks[fits[0]]
            image.split = sides.get(path.stem)
            with failing_alone(image, f"Its mask {path.name!r}"):
                labels = load_labels(path, shape, files.plane, by_class)
                classes = folder.with_name(CLASS_FOLDER) / fits[0]
                if as_one:
                    image.items = [Item("ok", rle.encode(labels != 0), source=GIVEN)]
                elif by_class:
                    image.items = _regions(labels, shape, names)
                elif folder.name == OBJECT_FOLDER and classes.is_file():
                    kinds = load_labels(classes, shape, files.plane, by_class=True)
                    image.items = _objects(labels, shape, kinds, names)
                else:
                    image.items = _objects(labels, shape, None, names)
                    for item in image.items:
                        item.category = exported.get((fits[0], item.annotation))
    used = {mask for fits in pairs.values() for mask in fits}
    dataset.unpaired = [path for name, path in masks.items() if name not in used]
    return dataset


def pair(images: list[str], masks: list[str]) -> dict[str, list[str]]:
    """By their names, or else by what follows the folders that each side's names all share."""
    pairs = pair_with_masks(images, masks)
    if any(pairs.values()) or not (images and masks):
        return pairs
    short_images, short_masks = _by_short_name(images), _by_short_name(masks)
    return {
        short_images[image]: [short_masks[mask] for mask in fits]
        for image, fits in pair_with_masks(short_images, short_masks).items()
    }


def _by_short_name(names: list[str]) -> dict[str, str]:
    shared = commonpath([dirname(name) for name in names])
    return {name.removeprefix(f"{shared}/"): name for name in names}


def write(dataset: Dataset, losses: Losses) -> Iterator[File]:
    """A 16-bit PNG an image. Where objects overlap, the smaller one is on top."""
    names = MaskNames(folder="labels")
    columns = "name", "file", "label", "annotation", "category", "split", "area", "hidden"
    with Unfinished(losses) as unfinished, Table(*columns) as table:
        for image in unfinished.finished(dataset.images):
            sized = [(item, int(crop.mask.sum())) for item in image.items if (crop := item.crop())]
            labels = np.zeros(image.shape or (1, 1), np.uint16)
            for index in sorted(range(len(sized)), key=lambda index: -sized[index][1]):
                if crop := sized[index][0].crop():
                    labels[crop.window][crop.mask] = index + 1
            shown = np.bincount(labels[labels > 0], minlength=len(sized) + 1).tolist()
            path = names.claim(image.name)
            for label, (item, area) in enumerate(sized, 1):
                facts = item.annotation, item.category or DEFAULT_CATEGORY, image.split, area
                file = path.removeprefix("labels/")
                table.add(image.name, file, label, *facts, area - shown[label])
            yield path, bytes(cv2.imencode(".png", labels)[1])
        yield "labels/objects.csv", table.chunks()
        yield "labels/unfinished.csv", unfinished.chunks()


def _crops(labels: Labels) -> Iterator[tuple[int, rle.Crop]]:
    from scipy.ndimage import find_objects  # slow to import

    is_set = labels != 0
    values, order = np.unique(labels[is_set], return_inverse=True)
    check_item_count(len(values))
    numbered = np.zeros(labels.shape, np.uint16)  # values may be colours, or far apart
    numbered[is_set] = order + 1
    for index, (rows, columns) in enumerate(find_objects(numbered)):
        crop = rle.Crop(numbered[rows, columns] == index + 1, columns.start, rows.start)
        yield int(values[index]), crop


def _item(crop: rle.Crop, shape: Shape, number: int, category: str | None) -> Item:
    return Item("ok", rle.encode_crop(crop, shape), category, str(number), source=GIVEN)


def _objects(
    labels: Labels, shape: Shape, classes: Labels | None, names: dict[int, str]
) -> list[Item]:
    items = []
    for value, crop in _crops(labels):
        category = None
        if classes is not None:
            kinds, counts = np.unique(classes[crop.window][crop.mask], return_counts=True)
            kind = int(kinds[np.argmax(counts * (kinds != 0))])
            category = names.get(kind, str(kind)) if kind else None
        items.append(_item(crop, shape, value, category))
    return items


def _regions(classes: Labels, shape: Shape, names: dict[int, str]) -> list[Item]:
    """An object for each connected region of each class."""
    items: list[Item] = []
    only_class = next(iter(names.values())) if len(set(names.values())) == 1 else None
    for value, crop in _crops(classes):
        category = names.get(value) or only_class
        if value == VOID and names and not category:
            continue
        count, regions = cv2.connectedComponents(crop.mask.astype(np.uint8))
        check_item_count(len(items) + count - 1)
        for _, (mask, left, top) in _crops(regions):
            region = rle.Crop(mask, crop.left + left, crop.top + top)
            items.append(_item(region, shape, len(items) + 1, category or str(value)))
    return items


def _exported_categories(path: Path) -> dict[tuple[str, str | None], str]:
    """By file and label, from the table that `write` puts beside its images."""
    try:
        rows = list(csv.DictReader(read_lines(path))) if path.is_file() else []
    except csv.Error as error:
        raise InvalidInput(f"{path} is not CSV ({error}).") from error
    return {
        (as_written(row["file"]), row["label"]): as_written(row["category"])
        for row in rows
        if all(row.get(column) for column in ("file", "label", "category"))
    }


def _class_names(path: Path) -> dict[int, str]:
    """By value, and by colour where the file gives one. The background is 0, listed or not."""
    lines = [line for line in read_lines(path) if line and not line.startswith(("#", "__ignore"))]
    if not lines:
        raise InvalidInput(f"{path} names no class.")
    coloured = [_COLOURED_NAME.fullmatch(line) for line in lines]
    listed = [match[1] if match else line for match, line in zip(coloured, lines, strict=True)]
    names = dict(enumerate(listed, 0 if _BACKGROUND.fullmatch(listed[0]) else 1))
    names |= {int(m[2]) << 16 | int(m[3]) << 8 | int(m[4]): m[1] for m in coloured if m}
    names.pop(0, None)
    return names
