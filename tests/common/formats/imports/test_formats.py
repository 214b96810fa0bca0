"""Sound annotation files of every format are read as their writers meant them."""

import random

import cv2
import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st

from maskwright.common.errors import InvalidInput
from maskwright.common.formats.datasets.model import Dataset, Image, Item
from maskwright.common.formats.exports import FORMATS
from maskwright.common.formats.folders import list_images
from maskwright.common.formats.imports import read_annotations
from maskwright.common.masks import rle
from tests.common.formats.imports.samples import (
    BOX,
    CORNERS,
    ONE_BOX,
    ONE_MASK,
    ROW,
    SEEDED,
    SHAPE,
    YAML,
    block,
    coco,
    items,
    labelme,
    objects,
)
from tests.support.pictures import random_masks, save


@pytest.mark.parametrize("kind", ONE_BOX)
def test_every_format_gives_the_same_box(read, kind):
    dataset = read(*ONE_BOX[kind])
    assert objects(dataset) == [("cat", BOX)]
    assert [item.status for item in items(dataset)] == ["pending"]


@pytest.mark.parametrize("kind", ONE_MASK)
def test_every_format_gives_the_same_mask(read, kind):
    [item] = items(read({"a.jpg": None} | ONE_MASK[kind]))
    assert (item.category, item.status, item.mask) == ("cat", "ok", rle.encode(block(*BOX)))


def test_results_find_their_images_by_stem_or_say_what_they_need(read):
    results = [{"image_id": id, "category_id": 18, "bbox": BOX, "score": 0.4} for id in (139, "b")]
    dataset = read({"000139.jpg": None, "b.jpg": None, "r.json": results}, "r.json")
    assert [(item.category, item.score) for item in items(dataset)] == [("18", 0.4)] * 2
    assert [image.name for image in dataset.images] == ["000139.jpg", "b.jpg"]
    with pytest.raises(InvalidInput, match="own COCO file"):
        read({"r.json": [{"image_id": 1, "bbox": BOX}]}, "r.json")


def test_results_for_part_of_a_data_set_leave_the_rest_out(read):
    images = [{"id": id, "file_name": f"{name}.jpg"} for id, name in enumerate("abc")]
    files = {"a.jpg": None, "b.jpg": None, "all.json": {"images": images, "annotations": []}}
    dataset = read(files | {"r.json": [{"image_id": 0, "bbox": BOX}]}, "r.json")
    assert [(image.name, len(image.items)) for image in dataset.images] == [
        ("a.jpg", 1),
        ("b.jpg", 0),
    ]


def test_the_coco_files_of_a_folder_join_by_category_name_and_keep_their_sides(read):
    files = {"images/train/a.jpg": None, "images/val/a.jpg": None}
    files["annotations/instances_train.json"] = coco(bbox=BOX)
    files["annotations/instances_val.json"] = coco(category=2, bbox=BOX)
    dataset = read(files, "annotations", "images")
    sides = [(image.name, image.split) for image in dataset.images]
    assert sides == [("train/a.jpg", "train"), ("val/a.jpg", "val")]
    assert dataset.categories == ["cat"]


def test_a_name_alone_makes_no_split(read):
    files = {"test/a.jpg": None, "test/instances_val.json": coco(bbox=BOX)}
    assert read(files).images[0].split is None
    assert read({}, is_addition=True).images[0].split == "val"
    files["test/instances_val.json"]["images"][0]["split"] = "train2017"
    assert read(files).images[0].split == "train"


def test_one_name_in_two_spellings_is_one_category(read):
    shapes = [("polygon", CORNERS, name) for name in ("caf\u00e9", "cafe\u0301 ")]
    assert read({"a.jpg": None, "a.json": labelme(*shapes)}).categories == ["caf\u00e9"]


def test_yolo_keeps_sides_and_background_and_never_borrows_a_namesake(read):
    files = {f"{side}/images/{stem}.jpg": None for side in ("train", "valid") for stem in "ab"}
    files |= {"train/labels/a.txt": f"{ROW} 0.75", "valid/labels/b.txt": ROW, "data.yaml": YAML}
    dataset = read(files | {"other/c.jpg": None}, "data.yaml")
    assert sorted((i.name[-5], i.split, len(i.items)) for i in dataset.images) == [
        *[("a", "train", 1), ("a", "val", 0), ("b", "train", 0), ("b", "val", 1)]
    ]
    assert (items(dataset)[0].score, dataset.unlisted) == (0.75, ["other/c.jpg"])
    only_train = read({}, "data.yaml", "train/images")
    assert [len(image.items) for image in only_train.images if image.name == "b.jpg"] == [0]


def test_labelme_groups_shapes_and_knows_each_kind(read):
    shifted = (np.array(CORNERS) + 10).tolist()
    drawing = labelme(
        ("polygon", CORNERS, "cat", 0),
        ("polygon", shifted, "cat", 0),
        ("polygon", CORNERS, "dog", 0),
        ("polygon", CORNERS, "__ignore__"),
        ("circle", [[20, 20], [26, 28]]),
        ("point", [[3, 4]]),
        ("line", [[0, 0], [9, 9]]),
    )
    both, dog, circle, point, line = objects(read({"a.jpg": None, "a.json": drawing}))
    assert (both, dog) == (("cat", (580, (10, 8, 30, 26))), ("dog", (320, BOX)))
    assert (circle[1], point[1]) == ((316, (10, 10, 20, 20)), (3, 4))
    assert "encloses no pixels" in line[1]


def palette(indices):
    image = PIL.Image.fromarray(indices.astype(np.uint8))
    image.putpalette([0, 0, 0, *random.Random(0).randbytes(255 * 3)])
    return image


LEFT, RIGHT, APART = block(0, 0, 5, 4), block(5, 0, 5, 4), block(20, 20, 3, 3)
VOID = block(30, 30, 5, 5) * 255


def test_voc_masks_give_objects_with_their_classes_or_else_regions(read):
    files = {
        "JPEGImages/a.jpg": None,
        "JPEGImages/b.jpg": None,
        "SegmentationObject/a.png": palette(LEFT + 2 * RIGHT + 3 * APART + VOID),
        "SegmentationClass/a.png": palette(2 * (LEFT | RIGHT | APART) + VOID),
        "class_names.txt": "_background_\ndog\ncat",
    }
    dataset = read(files)
    assert [(name, area) for name, (area, _) in objects(dataset)] == [
        ("cat", 20),
        ("cat", 20),
        ("cat", 9),
    ]
    assert dataset.unlisted == ["JPEGImages/b.jpg"]
    regions = objects(read({}, "SegmentationClass", "JPEGImages"))
    assert [(name, area) for name, (area, _) in regions] == [("cat", 40), ("cat", 9)]


def test_cvat_names_classes_by_colour(read):
    colours = (LEFT[..., None] * (0, 0, 60) + RIGHT[..., None] * (250, 9, 9)).astype(np.uint8)
    names = "# label:color_rgb:parts:actions\nbackground:0,0,0::\ncat:250,9,9::\ndog:0,0,60::"
    dataset = read({"a.jpg": None, "SegmentationClass/a.png": colours, "labelmap.txt": names})
    assert objects(dataset) == [("dog", (20, (0, 0, 5, 4))), ("cat", (20, (5, 0, 5, 4)))]


def test_cellpose_masks_beside_their_images_are_objects_by_value(read):
    files = {"a.tif": None, "a_cp_masks.png": (LEFT * 7 + RIGHT * 900).astype(np.uint16)}
    dataset = read(files)
    assert [(item.annotation, item.mask) for item in items(dataset)] == [
        *[("7", rle.encode(LEFT)), ("900", rle.encode(RIGHT))]
    ]
    assert dataset.unlisted == []
    assert [item.mask for item in items(read({}, as_one=True))] == [rle.encode(LEFT | RIGHT)]


@pytest.mark.parametrize(
    ("format", "annotations"),
    [("coco", "coco.json"), ("yolo", "yolo/data.yaml"), ("labels", "labels")],
)
def test_random_masks_are_read_back_from_an_export_unchanged(tmp_path, format, annotations):
    masks = {f"{n:02}.png": mask for n, mask in enumerate(random_masks(40)) if mask.any()}
    images = [
        Image(
            name,
            mask.shape,
            [Item("ok", rle.encode(mask), "-egg")],
            path=save(tmp_path / "in" / name, mask),
        )
        for name, mask in masks.items()
    ]
    for name, content in FORMATS[format].files(Dataset(images)):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else b"".join(content))
    dataset = read_annotations(tmp_path / annotations, list_images([tmp_path / "in"]))
    assert [item.mask for item in items(dataset)] == [rle.encode(mask) for mask in masks.values()]
    assert {item.category for item in items(dataset)} == {"-egg"}


@SEEDED
@given(seed=st.integers(0, 2**32), count=st.integers(2, 255), depth=st.sampled_from(["u1", "u2"]))
def test_every_label_of_a_label_image_is_an_object(read, seed, count, depth):
    cells = np.zeros(16 * 16, depth)
    cells[np.random.default_rng(seed).permutation(256)[:count]] = np.arange(1, count + 1)
    labels = cv2.resize(cells.reshape(16, 16), SHAPE[::-1], interpolation=cv2.INTER_NEAREST)
    found = items(read({"in/a.jpg": None, "x/a.png": labels}, "x", "in"))
    assert [item.mask for item in found] == [rle.encode(labels == n + 1) for n in range(count)]
