"""Labelled data: folders of images and masks, and COCO files. Pixels are read when asked for.

A set is a folder with `images/` and `masks/` (0 background, 255 object, 128 unknown), and
optionally an `index.csv` with the columns `id` and `group`. Related images share a group, so that
folds can keep them together.
"""

import csv
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from unicodedata import normalize

import numpy as np

from ..errors import InvalidInput
from ..imaging.loading import load_picture, read_shape
from ..imaging.picture import Picture
from ..masks.geometry import Mask
from ..masks.overlap import jaccard
from .datasets.coco import CocoObject, read_coco
from .datasets.matching import match_file_names
from .folders import list_images, pair_with_masks
from .mask_files import load_reference


@dataclass(frozen=True, eq=False)
class Reference:
    mask: Mask
    known: Mask  # False where the labellers left a pixel undecided

    def jaccard(self, mask: Mask) -> float:
        """The score of a mask, over the known pixels."""
        return jaccard(mask & self.known, self.mask)


@dataclass(frozen=True, eq=False)
class Sample:
    """One object in one image. Nothing is cached, so a list of samples stays small."""

    id: str  # unique within the set
    set: str
    group: str  # unique across sets
    image_path: Path
    label: Path | CocoObject
    modality: str = ""
    window: tuple[slice, slice] | None = None  # the rows and columns to cut out, round the object

    @property
    def is_crop(self) -> bool:
        return self.window is not None

    @property
    def primary(self) -> bool:
        """Whether the object is the image's most prominent one, which COCO does not promise."""
        return isinstance(self.label, Path) or self.is_crop

    @property
    def category(self) -> str:
        return "" if isinstance(self.label, Path) else self.label.category

    @property
    def split(self) -> str:
        return "" if isinstance(self.label, Path) else self.label.image.split

    @property
    def is_crowd(self) -> bool:
        """COCO marks groups of objects so, but CVAT also marks every brush mask so."""
        return not isinstance(self.label, Path) and bool(self.label.annotation.iscrowd)

    def picture(self) -> Picture:
        whole = load_picture(self.image_path)
        return Picture(whole.pixels[self.window].copy()) if self.window else whole

    def reference(self) -> Reference:
        shape = read_shape(self.image_path)
        if isinstance(self.label, Path):
            return Reference(*load_reference(self.label, shape))
        mask = self.label.mask(shape)
        mask = mask[self.window].copy() if self.window else mask
        return Reference(mask, np.ones(mask.shape, bool))


def load_samples(data: Path, sets: Iterable[str] | None = None) -> list[Sample]:
    """Read a COCO file, one labelled set, or a folder of sets (all of them, or those named)."""
    if data.is_file():
        return load_coco(data)
    if _is_set(data):
        return load_set(data)
    folders = [data / name for name in sets] if sets else filter(_is_set, sorted(data.glob("*")))
    samples = [sample for folder in folders for sample in load_set(folder)]
    if not samples:
        raise InvalidInput(
            f"{data} holds no labelled data. Give a COCO file, a folder with images/ and masks/, "
            "or a folder of such folders."
        )
    return samples


def load_set(folder: Path) -> list[Sample]:
    """The images that have a mask. With an index.csv, only those that it lists."""
    if not _is_set(folder):
        raise InvalidInput(f"{folder} is not a labelled set: it needs images/ and masks/.")
    images, masks = (list_images([folder / part]).images for part in ("images", "masks"))
    index = _read_index(folder / "index.csv")
    set_name = folder.resolve().name
    samples: dict[str, Sample] = {}
    for name, fits in pair_with_masks(images, masks).items():
        whole = normalize("NFC", name)
        stem = whole.removesuffix(images[name].suffix)
        id = whole if stem in samples or (index and whole in index) else stem
        if not fits or (index is not None and id not in index):
            continue
        if len(fits) > 1:
            raise InvalidInput(f"{name} in {folder} has several masks: {', '.join(fits)}.")
        row = index[id] if index else {}
        group = f"{set_name}/{row.get('group') or id}"
        modality = row.get("modality", "")
        samples[id] = Sample(id, set_name, group, images[name], masks[fits[0]], modality)
    if absent := [id for id in index or () if id not in samples]:
        raise InvalidInput(
            f"{folder / 'index.csv'} lists {absent[0]!r}, which lacks an image or mask."
        )
    if not samples:
        raise InvalidInput(f"No image in {folder} has a mask of the same name.")
    return list(samples.values())


def load_coco(path: Path) -> list[Sample]:
    """A sample for each annotation, grouped by image. The images are beside the file."""
    file = read_coco(path)
    if file.strays:
        raise InvalidInput(f"{path}: {file.strays[0].error}")
    home = path.resolve().parent
    home = home.parent if home.name == "annotations" else home
    folder = home / "images" if (home / "images").is_dir() else home
    paths = list_images([folder]).images
    names = match_file_names({image.id: image.file_name for image in file.images}, list(paths))
    samples = []
    for image in file.images:
        objects = [found for found in file.objects[image.id] if found.annotation.segmentation]
        if objects and image.id not in names:
            raise InvalidInput(f"{path} names {image.file_name}, which is not in {folder}.")
        group = f"{home.name}/{image.id}"
        samples += [Sample(o.id, home.name, group, paths[names[image.id]], o) for o in objects]
    return samples


def by_set(samples: Iterable[Sample]) -> dict[str, list[Sample]]:
    sets: dict[str, list[Sample]] = {}
    for sample in samples:
        sets.setdefault(sample.set, []).append(sample)
    return sets


def draw_per_set(samples: Iterable[Sample], count: int | None, seed: int = 0) -> Iterator[Sample]:
    """A seeded draw of at most `count` from each set. A larger draw includes every smaller one."""
    for members in by_set(samples).values():
        yield from random.Random(seed).sample(members, len(members))[:count]


def _is_set(folder: Path) -> bool:
    return (folder / "images").is_dir() and (folder / "masks").is_dir()


def _read_index(path: Path) -> dict[str, dict[str, str]] | None:
    if not path.exists():
        return None
    expected = f"{path} must be CSV in UTF-8, with a first line such as `id,group` and rows below."
    try:
        text = normalize("NFC", path.read_text(encoding="utf-8-sig")).strip()
        dialect = csv.Sniffer().sniff(text.partition("\n")[0], delimiters=",;\t")
        reader = csv.reader(StringIO(text), delimiter=dialect.delimiter, skipinitialspace=True)
        header, *rows = ([cell.strip() for cell in line] for line in reader)
    except (UnicodeError, csv.Error) as error:
        raise InvalidInput(expected) from error
    columns = [name.lower() for name in header]
    if not rows or not {"id", "group"} <= set(columns):
        raise InvalidInput(expected)
    records = (dict(zip(columns, row, strict=False)) for row in rows if any(row))
    return {record.get("id", ""): record for record in records}


def load_objects(data: Path) -> list[Sample]:
    """Read a COCO file, which may also be `instances.json` in the folder or in its `coco`."""
    for path in (data, data / "instances.json", data / "coco" / "instances.json"):
        if path.is_file():
            return load_coco(path)
    raise InvalidInput(f"{data} holds no instances.json. Give the path of a COCO file.")
