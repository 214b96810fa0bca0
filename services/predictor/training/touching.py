"""Crops round objects that touch, which sets of one object an image tend to leave out."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from pathlib import Path

import cv2
import numpy as np

from ...common.formats.datasets.coco import CocoObject, read_coco
from ...common.formats.labelled import Sample, load_coco
from ...common.masks.geometry import Mask, bounding_box
from .requests import Draw, generator_for

CROPS_PER_IMAGE = 3
LEAST_AREA = 100  # pixels
COVERED = (0.07, 0.18)  # the share of its crop that an object covers
JITTER = 0.1  # how far it may lie from the middle, as a share of the crop's side


def touching_objects(path: Path, relatives: Iterable[Sample] = ()) -> list[Sample]:
    """A few crops from each image of a COCO file, round objects that touch another.

    An image whose `group` field names a group of `relatives` joins that group and its set.
    """
    records = read_coco(path).image_records
    families = {sample.group.partition("/")[2]: sample for sample in relatives}
    crops = []
    for _, members in groupby(load_coco(path), attrgetter("group")):
        objects = list(members)
        assert isinstance(objects[0].label, CocoObject)
        family = families.get(str(records[objects[0].label.image.id].get("group")), objects[0])
        for sample, window in list(_windows(objects))[:CROPS_PER_IMAGE]:
            id = f"touching-{sample.id}"
            crops.append(replace(sample, id=id, set=family.set, group=family.group, window=window))
    return crops


def _windows(objects: list[Sample]) -> Iterator[tuple[Sample, tuple[slice, slice]]]:
    masks = {sample: sample.reference().mask for sample in objects}
    anything = np.any(list(masks.values()), axis=0)
    for sample in sorted(objects, key=lambda each: generator_for(each, Draw.OBJECTS).random()):
        mask, rng = masks[sample], generator_for(sample, Draw.CROP)
        area = np.count_nonzero(mask)
        if area < LEAST_AREA or not (_grown(mask) & anything & ~mask).any():
            continue
        x, y, width, height = bounding_box(mask)
        side = max(math.sqrt(area / rng.uniform(*COVERED)), 1.5 * max(width, height))
        middle = np.array([y + height / 2, x + width / 2]) + side * rng.uniform(-JITTER, JITTER, 2)
        (top, left), (bottom, right) = (np.rint(middle + s * side / 2).astype(int) for s in (-1, 1))
        if min(top, left) >= 0 and bottom <= mask.shape[0] and right <= mask.shape[1]:
            yield sample, (slice(top, bottom), slice(left, right))


def _grown(mask: Mask) -> Mask:
    return np.asarray(cv2.dilate(mask.view(np.uint8), None, iterations=2), bool)
