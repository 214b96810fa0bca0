"""A bad row, file or folder says why and harms no other, whatever the damage."""

import json
import os
import re
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from maskwright.common.errors import InvalidInput
from maskwright.common.formats.datasets import matching
from maskwright.common.formats.exports import FORMATS
from tests.common.formats.imports.samples import (
    BOX,
    CORNERS,
    FLAT,
    ONE_BOX,
    ONE_MASK,
    PNG,
    ROW,
    SEEDED,
    coco,
    items,
    labelme,
    objects,
    voc,
)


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
