import json

import numpy as np
import pytest

from maskwright.common.errors import InvalidInput
from maskwright.common.formats.datasets.coco import read_coco
from maskwright.common.formats.datasets.matching import match_file_names
from maskwright.common.masks import rle

SHAPE = (20, 30)
MASK = np.zeros(SHAPE, bool)
MASK[2:8, 3:5] = MASK[10:20, 28:30] = True
POLYGONS = [[3, 2, 5, 2, 5, 8, 3, 8], [28, 10, 30, 10, 30, 20, 28, 20]]
RUNS = [62, 6, 14, 6, 482, 10, 10, 10]


def write(path, segmentation, id=7, name="photos/a.jpg", encoding="utf-8", **extra):
    annotation = {"id": id, "image_id": id, "category_id": id, "segmentation": segmentation}
    document = {
        "images": [{"id": id, "file_name": name, "height": 20, "width": 30}],
        "annotations": [annotation | extra],
        "categories": [{"id": id, "name": "café"}],
    }
    path.write_text(json.dumps(document, ensure_ascii=False), encoding=encoding)
    return path


@pytest.mark.parametrize(
    "form",
    [
        {"segmentation": POLYGONS},
        {"segmentation": [[1, 1, 9, 9], *POLYGONS]},
        {"segmentation": {"size": [20, 30], "counts": RUNS}},
        {"segmentation": rle.encode(MASK), "iscrowd": 1},
        {"segmentation": POLYGONS, "encoding": "utf-8-sig"},
        {"segmentation": POLYGONS, "encoding": "utf-16"},
        {"segmentation": POLYGONS, "id": "7"},
        {"segmentation": POLYGONS, "image_id": 7.0},
        {"segmentation": POLYGONS, "image_id": "7"},
        {"segmentation": POLYGONS, "name": "photos\\a.jpg"},
    ],
)
def test_every_form_gives_the_same_annotation(tmp_path, form):
    [found] = read_coco(write(tmp_path / "a.json", **form)).objects["7"]
    assert (found.id, found.category, found.image.file_name) == ("7", "café", "photos/a.jpg")
    assert np.array_equal(found.mask(SHAPE), MASK)


@pytest.mark.parametrize(
    ("segmentation", "cause"),
    [
        ([], "no segmentation"),
        ([[1, 2, 3, 4, 5, 6, 7]], "lists of x, y"),
        ([[0, 0, 9e6, 0, 9e6, 9e6]], "longer than"),
        ({"size": [20, 30], "counts": RUNS[:-1]}, "add up"),
    ],
)
def test_a_bad_annotation_fails_only_when_it_is_drawn(tmp_path, segmentation, cause):
    [found] = read_coco(write(tmp_path / "a.json", segmentation)).objects["7"]
    with pytest.raises(InvalidInput, match=cause):
        found.mask(SHAPE)


def test_polygons_drawn_on_a_photo_before_it_was_turned_are_refused(tmp_path):
    [found] = read_coco(write(tmp_path / "a.json", POLYGONS)).objects["7"]
    with pytest.raises(InvalidInput, match="upright"):
        found.mask(SHAPE[::-1])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "not JSON"),
        ("[]", "needs `images`"),
        ('{"images": [], "categories": [{"name": "a"}]}', "categories.0.id"),
        (json.dumps({"images": [{"id": 1, "file_name": "a"}] * 2}), "more than one image"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(InvalidInput, match=cause):
        read_coco(tmp_path / "a.json")


def test_file_names_match_by_their_longest_ending_and_never_by_a_guess():
    paths = [
        "C:\\data\\left\\a.jpg",
        "right/a.jpg",
        "b.jpg",
        "c.jpg",
        "x/d.jpg",
        "y/d.jpg",
        "É.JPG",
        "/data/local-files/?d=shots/my%20a.jpg",
        "https://example.org/f%20g.jpg?signature=1",
    ]
    images = {str(id): path for id, path in enumerate(paths)}
    names = [
        "left/a.jpg",
        "right/a.jpg",
        "deep/b.jpg",
        "p/c.jpg",
        "q/c.jpg",
        "d.jpg",
        "E\u0301.jpg",
        "my a.jpg",
        "f g.jpg",
    ]
    assert match_file_names(images, names) == {
        "0": "left/a.jpg",
        "1": "right/a.jpg",
        "2": "deep/b.jpg",
        "6": "E\u0301.jpg",
        "7": "my a.jpg",
        "8": "f g.jpg",
    }
