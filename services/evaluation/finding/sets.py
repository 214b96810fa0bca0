"""Sets of images in which every object is labelled, each split by group into two parts.

Settings are chosen on the tuning part, and figures come from the reported part.
"""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from ...common.errors import InvalidInput
from ...common.formats.datasets.coco import CocoObject, draw, read_coco
from ...common.imaging.loading import load_picture, read_shape
from ...common.imaging.picture import Picture
from ...common.masks import rle
from ...common.masks.geometry import Shape
from ...common.messages.objects import Example, MarkedObject, Wanted

Part = Literal["tuning", "reported"]

FILE = "instances.json"


@dataclass(frozen=True, eq=False)
class LabelledImage:
    """Pixels are read each time that they are asked for, and masks the first time."""

    name: str
    group: str
    part: Part
    path: Path
    shape: Shape
    records: list[CocoObject]

    def picture(self) -> Picture:
        return load_picture(self.path)

    @cached_property
    def objects(self) -> list[MarkedObject]:
        return self._drawn(crowds=False)

    @cached_property
    def crowds(self) -> list[MarkedObject]:
        """Regions whose objects were not labelled one by one."""
        return self._drawn(crowds=True)

    def example(self) -> Example:
        height, width = self.shape
        return Example(image=self.name, objects=self.objects, complete=[(0, 0, width, height)])

    def _drawn(self, crowds: bool) -> list[MarkedObject]:
        drawn = (
            (each.category, draw(each.annotation.segmentation, each.annotation.bbox, self.shape))
            for each in self.records
            if each.annotation.segmentation and bool(each.annotation.iscrowd) == crowds
        )
        return [
            MarkedObject(category=category, mask=rle.decode_patch(runs))
            for category, runs in drawn
            if rle.area(runs)
        ]


@dataclass(frozen=True, eq=False)
class LabelledSet:
    name: str
    categories: list[str]
    images: list[LabelledImage]

    @property
    def wanted(self) -> Wanted:
        return Wanted(categories=self.categories)

    def part(self, part: Part) -> "LabelledSet":
        return replace(self, images=[image for image in self.images if image.part == part])

    def picture_of(self, name: str) -> Picture:
        return self.by_name[name].picture()

    @cached_property
    def by_name(self) -> dict[str, LabelledImage]:
        return {image.name: image for image in self.images}


def load_set(data: Path, name: str) -> LabelledSet:
    """Read `name`/instances.json, in `data` or in its `many`. The images are in `images` beside it.

    COCO's val2017 is its reported part. Otherwise every second group is, in a fixed shuffled order.
    """
    folders = [each for each in (data / "many" / name, data / name) if (each / FILE).is_file()]
    if not folders:
        raise InvalidInput(f"{data} holds neither many/{name}/{FILE} nor {name}/{FILE}.")
    file = read_coco(folders[0] / FILE)
    groups = {id: str(record.get("group") or id) for id, record in file.image_records.items()}
    shuffled = sorted(set(groups.values()), key=lambda group: (zlib.crc32(group.encode()), group))
    reported = set(shuffled[::2])
    images = []
    for image in file.images:
        path, group = folders[0] / "images" / image.file_name, groups[image.id]
        is_reported = image.split.startswith("val") if image.split else group in reported
        part: Part = "reported" if is_reported else "tuning"
        shape = image.shape or read_shape(path)
        images.append(
            LabelledImage(image.file_name, group, part, path, shape, file.objects[image.id])
        )
    categories = [str(category["name"]) for category in file.document["categories"]]
    return LabelledSet(name, categories, images)
