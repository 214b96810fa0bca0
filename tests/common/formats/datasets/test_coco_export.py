"""A COCO file goes back as it came."""

import copy
import json

import numpy as np
import pytest

from maskwright.common.formats.datasets.coco import draw
from maskwright.common.formats.datasets.model import Image, Item
from maskwright.common.formats.exports import FORMATS
from maskwright.common.formats.folders import list_images
from maskwright.common.formats.imports import read_annotations
from maskwright.common.masks import rle
from tests.support.pictures import grey_scene, ring_and_dot, save

SHAPE = grey_scene().shape
RING = rle.encode(ring_and_dot(SHAPE))
OTHER = rle.encode(np.roll(ring_and_dot(SHAPE), 3, axis=1))
OURS = {"status", "error", "quality", "quality_basis", "source"}
SIZE = {"width": SHAPE[1], "height": SHAPE[0]}
ORIGINAL = {
    "info": {"description": "café"},
    "licenses": [{"id": 4, "name": "CC BY"}],
    "images": [
        {"id": 30, "file_name": "shots\\a.png", "license": 4, **SIZE},
        {"id": 1, "file_name": "b.png", "status": "reviewed", **SIZE},
        {"id": "x", "file_name": "empty.png", **SIZE},
    ],
    "annotations": [
        {
            "id": 9,
            "image_id": 30,
            "category_id": 7,
            "segmentation": [[5.5, 5, 40, 9, 20, 30.25]],
            "bbox": [5, 5, 36, 26],
            "area": 1.5,
            "attributes": {"shy": True},
        },
        {
            "id": 0,
            "image_id": 1,
            "category_id": 3,
            "segmentation": rle.uncompressed(RING),
            "iscrowd": 1,
        },
        {"id": 2, "image_id": 30.0, "category_id": 3, "segmentation": RING, "quality": "high"},
    ],
    "categories": [{"id": 7, "name": "dog", "supercategory": "pet"}, {"id": 3, "name": "cat"}],
}


@pytest.fixture
def read(tmp_path):
    for name in ("a", "b", "empty", "unlisted"):
        save(tmp_path / "photos" / f"{name}.png", grey_scene())

    def read(document=ORIGINAL):
        (tmp_path / "coco.json").write_text(json.dumps(document))
        dataset = read_annotations(tmp_path / "coco.json", list_images([tmp_path / "photos"]))
        for item in items_of(dataset).values():
            if item.status == "ok":  # as a server holds it
                item.mask = rle.decode_patch(item.mask)
                item.quality, item.quality_basis = 0.5, "predicted"
        return dataset

    return read


def items_of(dataset):
    return {item.annotation: item for image in dataset.images for item in image.items}


def written(dataset, format="coco"):
    return json.loads(b"".join(FORMATS[format].write(dataset)))


def changes(before, after):
    assert before.keys() <= after.keys()
    return {key for key in after if before.get(key) != after[key]} - (OURS - before.keys())


def with_annotation(**fields):
    return ORIGINAL | {"annotations": [*ORIGINAL["annotations"], {"id": 50} | fields]}


def test_untouched_records_come_back_equal_and_in_order(read):
    dataset = read()
    items_of(dataset)["9"].source = "pick"  # a person passed it as it was
    result = written(dataset)
    assert dataset.unlisted == ["unlisted.png"]
    assert result | {"annotations": []} == ORIGINAL | {"annotations": []}
    pairs = zip(ORIGINAL["annotations"], result["annotations"], strict=True)
    assert [changes(*pair) for pair in pairs] == [set(), set(), {"maskwright_quality"}]


def test_our_own_fields_are_renewed_and_do_not_pile_up(read):
    first = written(read())
    dataset = read(first)
    for item in items_of(dataset).values():
        item.quality = 0.25
    assert written(dataset) == json.loads(json.dumps(first).replace('ty": 0.5', 'ty": 0.25'))


def test_a_mended_record_changes_only_its_geometry_in_the_form_that_it_had(read):
    dataset = read()
    for item in items_of(dataset).values():
        item.mask, item.source = OTHER, "draw"
    area, box = rle.area_and_box(OTHER)
    for before, after in zip(ORIGINAL["annotations"], written(dataset)["annotations"], strict=True):
        assert changes(before, after) - {"maskwright_quality"} == {"segmentation", "area", "bbox"}
        assert (after["area"], after["bbox"]) == (area, list(box))
        assert draw(after["segmentation"], None, SHAPE) == OTHER
        old, new = before["segmentation"], after["segmentation"]
        assert type(new) is type(old)
        assert isinstance(old, list) or type(new["counts"]) is type(old["counts"])


def test_objects_can_be_removed_renamed_and_added_without_disturbing_any_id(read):
    dataset = read()
    items = items_of(dataset)
    items["9"].mask, items["9"].source = rle.encode(np.zeros(SHAPE, bool)), "draw"
    items["0"].category = "dog"
    dataset.images[0].items.append(Item("ok", RING, "bird"))
    dataset.images.insert(0, Image("new.png", SHAPE, [Item("ok", RING, "cat")]))
    result = written(dataset)
    assert [image["id"] for image in result["images"]] == [30, 1, "x", 31]
    ids = [(each["id"], each["image_id"], each["category_id"]) for each in result["annotations"]]
    assert ids == [(0, 1, 7), (2, 30, 3), (3, 31, 3), (4, 30, 8)]
    assert result["categories"] == [*ORIGINAL["categories"], {"id": 8, "name": "bird"}]


def test_a_second_file_with_the_same_ids_gets_new_ones(read):
    dataset, later = read(), copy.deepcopy(read())
    dataset.images += later.images[1:2]
    result = written(dataset)
    added = result["images"][-1]
    assert (added["id"], added["original_id"], added["file_name"]) == (31, 1, "b-2.png")
    [annotation] = [each for each in result["annotations"] if each["image_id"] == 31]
    assert (annotation["id"], annotation["original_id"]) == (10, 0)


def test_a_box_holds_its_image_back_until_it_has_a_mask_and_then_stays_as_drawn(read):
    document = with_annotation(image_id=1, category_id=3, segmentation=[], bbox=[1.5, 2, 60, 50])
    dataset = read(document)
    result = written(dataset)
    assert [image["id"] for image in result["images"]] == [30, "x"]
    [apart] = result["unfinished"]
    assert (apart["image"], apart["status"]) == (ORIGINAL["images"][1], "pending")
    assert apart["annotations"] == document["annotations"][1::2]
    assert written(read(result))["unfinished"] == [apart]

    item = items_of(dataset)["50"]
    item.status, item.mask, item.source = "ok", RING, "auto"
    last = written(dataset)["annotations"][-1]
    assert changes(document["annotations"][-1], last) == {"segmentation", "area"}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"image_id": 77, "segmentation": RING}, "image 77"),
        ({"image_id": None, "segmentation": RING}, "image_id"),
        ({"image_id": 1}, "no segmentation and no bbox"),
        ({"image_id": 1, "bbox": [5, 5, 0, 9]}, "covers no part"),
        ({"image_id": 1, "bbox": [0.33, 0.77, 0.46, 0.24]}, "looks normalised"),
        ({"image_id": 1, "segmentation": [[0.1, 0.1, 0.4, 0.1, 0.2, 0.3]]}, "covers no pixel"),
        ({"image_id": 1, "segmentation": [[5, 5, 20, 20]]}, "two points"),
        ({"image_id": 1, "segmentation": "mask.png"}, "lists of x, y"),
    ],
)
def test_a_bad_record_fails_alone_and_goes_back_marked(read, fields, cause):
    document = with_annotation(**fields)
    dataset = read(document)
    [failed] = [item for item in items_of(dataset).values() if item.status != "ok"]
    assert cause in failed.error
    result = written(dataset)
    assert result["images"] == ORIGINAL["images"]
    assert result["annotations"][3] == document["annotations"][3] | failed.facts()
    for_training = written(dataset, "coco-polygons")
    assert {each["status"] for each in for_training["annotations"]} == {"ok"}
    assert len(for_training["images"]) == 3 - (fields["image_id"] == 1)
