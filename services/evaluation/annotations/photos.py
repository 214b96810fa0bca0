"""The photos of one split of a COCO file, each with all of its labels."""

import json
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...common.errors import InvalidInput
from ...common.formats.labelled import Sample, load_objects
from ...common.imaging.picture import Picture
from ...common.masks.geometry import Box, Mask, bounding_box

FILE = "instances.json"


@dataclass(frozen=True, eq=False)
class Label:
    id: str  # a duplicate shares its original's
    mask: Mask
    box: Box  # as the file states it
    category: str
    error: str = ""  # the kind that was planted in it


@dataclass(frozen=True, eq=False)
class Photo:
    """Pixels and masks are read when asked for."""

    name: str
    samples: list[Sample]
    boxes: list[Box | None]

    def picture(self) -> Picture:
        return self.samples[0].picture()

    def labels(self) -> list[Label]:
        masks = (sample.reference().mask for sample in self.samples)
        return [
            Label(sample.id, mask, box or bounding_box(mask), sample.category)
            for sample, mask, box in zip(self.samples, masks, self.boxes, strict=True)
            if mask.any()
        ]

    def generator(self, purpose: str, seed: int = 0) -> np.random.Generator:
        """Its draws do not depend on which other photos are used."""
        return np.random.default_rng([seed, zlib.crc32(f"{purpose} {self.name}".encode())])


def load_photos(data: Path, split: str) -> list[Photo]:
    """Crowd regions are left out. Images that name no split belong to every one."""
    samples = load_objects(data)
    path = next(p for p in (data, data / FILE, data / "coco" / FILE) if p.is_file())
    records = json.loads(path.read_bytes())["annotations"]
    stated = {str(record.get("id")): tuple(record.get("bbox") or ()) for record in records}
    groups: dict[str, list[Sample]] = {}
    for sample in samples:
        if sample.split in ("", split) and not sample.is_crowd:
            groups.setdefault(sample.group, []).append(sample)
    if not groups:
        raise InvalidInput(f"{path} has no labelled image in the split {split}.")
    return [
        Photo(name, own, [stated.get(sample.id) or None for sample in own])
        for name, own in groups.items()
    ]
