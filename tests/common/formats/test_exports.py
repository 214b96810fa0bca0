import csv
import io
import json
import zipfile

import numpy as np
import pytest
from pycocotools.coco import COCO

from maskwright.common.formats import brush
from maskwright.common.formats.exports import FORMATS, ExportItem, csv_lines
from maskwright.common.formats.mask_files import load_mask
from maskwright.common.formats.mask_names import MaskNames
from maskwright.common.masks import rle
from maskwright.common.masks.patch import MaskPatch
from tests.support.pictures import ring_and_dot

MASK = ring_and_dot()
SHAPE = MASK.shape
ITEMS = [
    ExportItem("é 图.jpg", "ok", SHAPE, MaskPatch.of(MASK), 0.8, "predicted", "auto", "sam"),
    ExportItem("=1+1.png", "ok", SHAPE, rle.encode(~MASK), 0.9, source="draw", worker="@ann"),
    ExportItem("nothing.png", "ok", SHAPE, rle.encode(MASK & False), 1.0, source="box"),
    ExportItem("../later.png", "pending", SHAPE),
    ExportItem("broken.png", "failed", error="The file is empty."),
]


def export(format, items=ITEMS):
    return b"".join(FORMATS[format].write(iter(items)))


def rows(data):
    return list(csv.DictReader(io.StringIO(data.decode(), newline="")))


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
def test_pycocotools_reads_back_every_image_and_mask(tmp_path):
    (tmp_path / "coco.json").write_bytes(export("coco"))
    coco = COCO(tmp_path / "coco.json")
    listed = [(image["file_name"], image["status"]) for image in coco.imgs.values()]
    assert listed == [(item.name, item.status) for item in ITEMS]
    found, drawn = coco.anns.values()
    assert np.array_equal(coco.annToMask(found), MASK)
    assert np.array_equal(coco.annToMask(drawn), ~MASK)
    assert (found["iscrowd"], found["area"], found["origin"]) == (0, MASK.sum(), "sam")
    assert (drawn["source"], drawn["worker"], drawn["image_id"]) == ("draw", "@ann", 2)
    assert coco.cats[found["category_id"]]["name"] == "object"


def test_the_zip_holds_the_masks_that_its_table_names():
    archive = zipfile.ZipFile(io.BytesIO(export("png")))
    assert archive.read("results.csv") == export("csv")
    table = rows(export("csv"))
    paths = ["masks/é 图.png", "masks/=1+1.png", "masks/nothing.png"]
    assert [row["mask"] for row in table] == [*paths, "", ""]
    assert archive.namelist() == [*paths, "results.csv"]
    for path, mask in zip(paths, [MASK, ~MASK, MASK & False], strict=True):
        assert np.array_equal(load_mask(archive.read(path)), mask)
    assert (table[1]["name"], table[1]["worker"]) == ("'=1+1.png", "'@ann")
    assert table[4]["error"] == "The file is empty."


def test_label_studio_gets_predictions_from_the_computer_and_annotations_from_people():
    found, drawn, nothing, *unfinished = json.loads(export("label-studio"))
    for entry, mask in [(found["predictions"][0], MASK), (drawn["annotations"][0], ~MASK)]:
        [region] = entry["result"]
        shape = region["original_height"], region["original_width"]
        assert np.array_equal(brush.decode(region["value"]["rle"], shape), mask)
    assert (found["annotations"], drawn["predictions"]) == ([], [])
    assert nothing["annotations"] == [{"result": []}]
    assert [task["data"]["status"] for task in unfinished] == ["pending", "failed"]


@pytest.mark.parametrize("format", FORMATS)
def test_a_writer_sends_each_mask_before_it_asks_for_the_next(format):
    items = iter([ITEMS[0]] * 50)
    stream = FORMATS[format].write(items)
    assert all(next(stream) for _ in range(5))
    assert len(list(items)) >= 45


def test_an_empty_batch_is_still_well_formed():
    assert json.loads(export("coco", []))["images"] == json.loads(export("label-studio", [])) == []
    assert rows(export("csv", [])) == []


def test_no_cell_starts_a_formula():
    cells = ["=1+1", "+1", "-1", "@A1", "\t=1", " =1", "\r=1", 'a"\n,b', "a=1"]
    table = rows(b"".join(csv_lines(["cell"], [[cell] for cell in [*cells, -1]])))
    assert [row["cell"] for row in table] == [f"'{c}" for c in cells[:7]] + [*cells[7:], "-1"]


def test_mask_paths_never_collide_or_leave_their_folder():
    expected = [
        ("a.jpg", "a.png"),
        ("a.png", "a.png.png"),
        ("A.JPG", "A.JPG.png"),
        ("a.jpg", "a.jpg-2.png"),
        ("sub/a.jpg", "sub/a.png"),
        ("a.png/b.jpg", "a.png_/b.png"),
        ("\u00e9.jpg", "\u00e9.png"),
        ("e\u0301.jpg", "e\u0301.jpg.png"),
        ("../../x.png", "x.png"),
        ("/etc/y", "etc/y.png"),
        ("..\\.. \\z.tif", "z.png"),
        ("..", "image.png"),
        ("n\0\n.jpg", "n__.png"),
        ("图" * 200, "图" * 76 + ".png"),
    ]
    names = MaskNames()
    assert [names.claim(name) for name, _ in expected] == [f"masks/{path}" for _, path in expected]
