import base64
import json
import os
import random
import re
import shutil

import cv2
import numpy as np
import PIL.Image
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from maskwright.common.errors import InvalidInput
from maskwright.common.formats.datasets import matching
from maskwright.common.formats.datasets.model import Dataset, Image, Item
from maskwright.common.formats.exports import FORMATS
from maskwright.common.formats.folders import list_images
from maskwright.common.formats.imports import read_annotations
from maskwright.common.masks import rle
from tests.support.pictures import encoded, random_masks, save

SHAPE = (40, 50)
BOX = (10.0, 8.0, 20.0, 16.0)
SEEDED = settings(
    max_examples=80,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def block(x, y, width, height):
    mask = np.zeros(SHAPE, bool)
    mask[int(y) : int(y + height), int(x) : int(x + width)] = True
    return mask


@pytest.fixture
def read(tmp_path):
    """Lays out files by path, with None for an image, and reads `annotations` for `images`."""

    def read(files, annotations=".", images=".", **options):
        for name, content in files.items():
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            if content is None or isinstance(content, np.ndarray | PIL.Image.Image):
                content = encoded(np.zeros(SHAPE, np.uint8) if content is None else content)
            elif not isinstance(content, str | bytes):
                content = json.dumps(content)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_annotations(tmp_path / annotations, list_images([tmp_path / images]), **options)

    return read


def items(dataset):
    return [item for image in dataset.images for item in image.rows()]


def objects(dataset):
    """Each item's category, with its error, its mask's area and box, or its hint."""
    return [
        (i.category, i.error or (rle.area_and_box(i.mask) if i.mask else i.box or i.point))
        for i in items(dataset)
    ]


def voc(*boxes, name="a.jpg"):
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    listed = "".join(
        f"<object><name> cat </name><difficult>1</difficult><bndbox>{corners.format(*box)}</bndbox>"
        f"<part><name>paw</name><bndbox>{corners.format(1, 1, 2, 2)}</bndbox></part></object>"
        for box in boxes
    )
    size = "<size><width>50</width><height>40</height></size>"
    return f"<annotation><filename>{name}</filename>{size}{listed}</annotation>"


def labelme(*shapes, path="..\\shots\\a.jpg"):
    keys = "shape_type", "points", "label", "group_id", "mask"
    listed = [{"label": "cat"} | dict(zip(keys, shape, strict=False)) for shape in shapes]
    return {"imagePath": path, "imageData": None, "shapes": listed}


def coco(id=1, category=5, **fields):
    return {
        "images": [{"id": id, "file_name": "a.jpg"}],
        "annotations": [{"id": 1, "image_id": id, "category_id": category} | fields],
        "categories": [{"id": category, "name": "cat"}],
    }


ROW = "1 0.4 0.4 0.4 0.4"
YAML = "train: ../train/images\nval: ../valid/images\nnames: [dog, cat]\ndownload: exit 1"
ONE_BOX = {
    "COCO": ({"a.jpg": None, "x.json": coco(bbox=BOX, segmentation=[])}, "x.json"),
    "COCO with numbers as text": ({"a.jpg": None, "x.json": coco(bbox=["10", "8.0", 20, 16])}, "."),
    "results beside their data set": (
        {"a.jpg": None, "x.json": coco(9), "r.json": coco(9, bbox=BOX)["annotations"]},
        "r.json",
    ),
    "Roboflow's YOLO": (
        {"train/images/a.jpg": None, "train/labels/a.txt": ROW, "data.yaml": YAML},
        "data.yaml",
    ),
    "YOLO labels under a data.yaml": (
        {"images/a.jpg": None, "labels/a.txt": ROW, "data.yaml": "names: {1: cat, 0: no}"},
        "labels",
    ),
    "Darknet": (
        {"d/a.jpg": None, "d/a.txt": ROW, "obj.names": "dog\ncat\n", "train.txt": "d/a.jpg"},
        ".",
    ),
    "YOLO from Windows": (
        {
            "a.jpg": None,
            "classes.txt": "\ufeffdog\r\ncat\r\n",
            "a.txt": "\ufeff\r\n1.0\t4e-1 .4  0.40 0.4 \r\n\r\n",
        },
        ".",
    ),
    "YOLO poses": (
        {"a.jpg": None, "a.txt": f"{ROW} 0.1 0.2 2", "data.yaml": f"{YAML}\nkpt_shape: [1, 3]"},
        "data.yaml",
    ),
    "VOC": ({"JPEGImages/a.jpg": None, "Annotations/a.xml": voc((11, 9, 30, "24.0"))}, "."),
    "VOC renamed": ({"a.jpg": None, "x/a.xml": voc((11, 9, 30, 24), name="old.jpg")}, "x"),
    "VOC by the name inside": ({"a.jpg": None, "x/1.xml": voc((11, 9, 30, 24))}, "x"),
    "VOC in UTF-16": ({"a.jpg": None, "a.xml": voc((11, 9, 30, 24)).encode("utf-16")}, "."),
    "labelme": ({"a.jpg": None, "x/1.json": labelme(("rectangle", [[30, 8], [10, 24]]))}, "x"),
}


@pytest.mark.parametrize("kind", ONE_BOX)
def test_every_format_gives_the_same_box(read, kind):
    dataset = read(*ONE_BOX[kind])
    assert objects(dataset) == [("cat", BOX)]
    assert [item.status for item in items(dataset)] == ["pending"]


CORNERS = [[10, 8], [30, 8], [30, 24], [10, 24]]
FLAT = np.ravel(CORNERS).tolist()
PNG = base64.b64encode(encoded(np.ones((16, 20), np.uint8))).decode()
ONE_MASK = {
    "a flat polygon": {"x.json": coco(segmentation=FLAT)},
    "a polygon of points": {"x.json": coco(segmentation=CORNERS)},
    "two corners and their box": {"x.json": coco(segmentation=[[10, 8, 30, 24]], bbox=BOX)},
    "YOLO": {"a.txt": "0 .2 .2 .6 .2 .6 .6 .2 .6", "classes.txt": "cat"},
    "labelme": {"a.json": labelme(("polygon", CORNERS))},
    "labelme's mask": {"a.json": labelme(("mask", [[10, 8], [29, 23]], "cat", None, PNG))},
    "a class image": {"a_mask.png": block(*BOX), "classes.txt": "background\ncat"},
}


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


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1 20 16 20 16", "not pixels"),
        ("1 0,4 0,4 0,4 0,4", "'0,4'"),
        ("1,0.4,0.4,0.4,0.4", "with spaces"),
        ("2 0.4 0.4 0.4 0.4", "0 to 1"),
        ("1 0.4 0.4 nan 0.4", "'nan'"),
        ("1 0.1 0.1 0.5 0.1 0.9 0.1", "covers no pixel"),
    ],
)
def test_a_bad_yolo_row_fails_alone_with_its_line(read, row, cause):
    bad, good = items(read({"a.jpg": None, "a.txt": f"\n{row}\n{ROW}", "classes.txt": "a\nb"}))
    assert bad.error.startswith("Line 2 of a.txt")
    assert cause in bad.error
    assert good.box == BOX


@pytest.mark.parametrize(
    ("good", "bad", "cause"),
    [
        ({"a.xml": voc((11, 9, 30, 24))}, {"b.xml": "<annotation>"}, "not XML"),
        ({"a.xml": voc((11, 9, 30, 24))}, {"b.xml": voc().replace("50", "99")}, "99 x 40"),
        ({"a.json": labelme(("rectangle", CORNERS))}, {"b.json": "{"}, "not JSON"),
        ({"a.txt": ROW}, {"b.txt": ROW.encode("utf-16")}, "UTF-8"),
    ],
)
def test_a_bad_file_fails_only_its_image(read, good, bad, cause):
    first, second = read({"a.jpg": None, "b.jpg": None} | good | bad).images
    assert (first.items[0].box, second.name, second.status) == (BOX, "b.jpg", "failed")
    assert cause in second.error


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
    ("files", "cause"),
    [
        ({"x/a_seg.npy": b"\x93NUMPY"}, "pickle"),
        ({"x/a.xml": voc(), "x/a.txt": ROW}, r"several kinds \(VOC XML, YOLO\)"),
        ({"x/notes.md": ""}, "No mask or annotation file"),
        ({"x/b.json": labelme(path="b.jpg")}, "None of the images"),
    ],
)
def test_a_folder_that_cannot_be_read_says_why(read, files, cause):
    with pytest.raises(InvalidInput, match=cause):
        read({"a.jpg": None} | files, "x")


def test_an_image_past_the_limit_of_objects_fails_alone(read, monkeypatch):
    monkeypatch.setattr(matching, "MAX_IMAGE_ITEMS", 2)
    files = {"a.jpg": None, "a.txt": f"{ROW}\n" * 3, "b.jpg": None, "b.txt": ROW}
    crowded, fine = read(files).images
    assert "limit of 2" in crowded.error
    assert fine.items[0].box == BOX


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


NUMBERS = st.integers(-60, 60) | st.floats() | st.just(10**400)
JUNK = st.recursive(
    st.none() | st.booleans() | NUMBERS | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=6) | st.dictionaries(st.sampled_from(["size", "counts"]), inner)
    ),
    max_leaves=12,
)


def check_sound(dataset):
    """Whatever was read can be written in every format."""
    for item in items(dataset):
        assert item.error or item.mask or item.box or item.point
    for format in FORMATS.values():
        assert b"".join(format.write(dataset))


@SEEDED
@given(
    key=st.sampled_from(["id", "image_id", "category_id", "segmentation", "bbox", "score"]),
    junk=JUNK,
)
def test_no_value_in_a_coco_record_harms_its_neighbour(read, key, junk):
    document = coco(segmentation=[FLAT])
    document["annotations"].append({"id": 2, "image_id": 1, "bbox": BOX} | {key: junk})
    dataset = read({"a.jpg": None, "x.json": document}, "x.json")
    assert objects(dataset)[0] == ("cat", (320, BOX))
    check_sound(dataset)


@SEEDED
@given(
    kind=st.sampled_from(["polygon", "rectangle", "circle", "point", "mask"]) | JUNK,
    points=st.lists(st.lists(NUMBERS, min_size=2, max_size=2), max_size=4) | JUNK,
    rest=st.tuples(JUNK, JUNK, st.just(PNG) | JUNK),
)
def test_no_value_in_a_labelme_shape_harms_its_neighbour(read, kind, points, rest):
    dataset = read({"a.jpg": None, "a.json": labelme(("polygon", CORNERS), (kind, points, *rest))})
    assert objects(dataset)[0] == ("cat", (320, BOX))
    check_sound(dataset)


@SEEDED
@given(
    cells=st.lists(
        st.floats(0, 1) | NUMBERS | st.text("1.,e-x", max_size=3), min_size=4, max_size=9
    )
)
def test_no_yolo_row_or_voc_box_harms_its_neighbour(read, tmp_path, cells):
    row = " ".join(map(str, [0, *cells]))
    for name, content in [("a.txt", f"{ROW}\n{row}"), ("a.xml", voc((11, 9, 30, 24), cells))]:
        dataset = read({"a.jpg": None, f"x/{name}": content}, "x")
        shutil.rmtree(tmp_path / "x")
        assert items(dataset)[0].box == BOX
        check_sound(dataset)


SAMPLES = [*ONE_BOX.values(), *(({"a.jpg": None} | files, ".") for files in ONE_MASK.values())]


@settings(SEEDED, max_examples=int(os.environ.get("READER_EXAMPLES", 150)))
@given(
    sample=st.sampled_from(SAMPLES),
    chance=st.randoms(use_true_random=True),
    patch=st.binary(max_size=3) | JUNK.map(lambda junk: json.dumps(junk).encode()),
)
def test_a_damaged_file_of_any_format_is_read_soundly_or_refused(
    read, tmp_path, sample, chance, patch
):
    files, annotations = sample
    shutil.rmtree(tmp_path)
    read(files, annotations)
    path = tmp_path / chance.choice([name for name in files if files[name] is not None])
    whole = path.read_bytes()
    # Words are replaced whole, so that JSON mostly still parses and reaches the reader.
    word = chance.choice([*re.finditer(rb'"[^"]*"|\[[^][]*\]|[\w.]+', whole)])
    path.write_bytes(whole[: word.start()] + patch + whole[word.end() :])
    try:
        dataset = read({}, annotations)
    except InvalidInput:
        return
    check_sound(dataset)
