import csv
import io
import json
import tracemalloc
import zipfile
from collections import Counter

import cv2
import numpy as np
import PIL.Image
import pytest
import yaml
from pycocotools.coco import COCO
from skimage.measure import regionprops

from maskwright.common.errors import InvalidInput
from maskwright.common.formats import brush
from maskwright.common.formats.datasets.model import Dataset, Image, Item
from maskwright.common.formats.datasets.splits import parse_split, side_of
from maskwright.common.formats.datasets.writing import Losses, csv_lines
from maskwright.common.formats.exports import FORMATS
from maskwright.common.formats.mask_files import load_mask
from maskwright.common.formats.mask_names import MaskNames
from maskwright.common.masks import rle
from maskwright.common.masks.patch import MaskPatch
from tests.support.pictures import colour_scene, encoded, ring_and_dot

MASK = ring_and_dot()
SHAPE = MASK.shape
FOUND = Item("ok", MaskPatch.of(MASK), quality=0.8, source="auto", origin="sam")
DRAWN = Item("ok", rle.encode(~MASK), quality=0.9, source="draw", worker="@ann")
IMAGES = [
    Image("é 图.jpg", SHAPE, [FOUND]),
    Image("=1+1.png", SHAPE, [DRAWN]),
    Image("nothing.png", SHAPE, [Item("ok", rle.encode(MASK & False), quality=1.0, source="box")]),
    Image("../later.png", SHAPE, [Item()]),
    Image("broken.png", status="failed", error="The file is empty."),
]


def dataset(images):
    return Dataset(iter(images), read_file=lambda image: encoded(colour_scene(MASK)))


def export(format, images=IMAGES, split=None, losses=None):
    return b"".join(FORMATS[format].write(dataset(images), split, losses))


def unzipped(format, images=IMAGES, split=None, losses=None):
    archive = zipfile.ZipFile(io.BytesIO(export(format, images, split, losses)))
    assert len(set(archive.namelist())) == len(archive.namelist())
    return {name: archive.read(name) for name in archive.namelist()}


def pixels(data):
    return np.asarray(PIL.Image.open(io.BytesIO(data)))


def rows(data):
    return list(csv.DictReader(io.StringIO(data.decode(), newline="")))


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
@pytest.mark.parametrize("format", ["coco", "coco-polygons"])
def test_pycocotools_reads_back_every_finished_image_and_mask(tmp_path, format):
    (tmp_path / "coco.json").write_bytes(export(format))
    coco = COCO(tmp_path / "coco.json")
    listed = [(image["file_name"], image["status"]) for image in coco.imgs.values()]
    assert listed == [(image.name, "ok") for image in IMAGES[:3]]
    apart = [(entry["file_name"], entry["status"]) for entry in coco.dataset["unfinished"]]
    assert apart == [("../later.png", "pending"), ("broken.png", "failed")]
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
    assert archive.namelist() == [*paths, "results.csv", "counts.csv"]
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
    items = iter([IMAGES[0]] * 50)
    stream = FORMATS[format].write(dataset(items))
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
        ('<a>:"b"|?*.jpg', "_a___b____.png"),
        ("con.jpg", "_con.png"),
        ("LPT1 /nul/dots../x.jpg", "_LPT1/_nul/dots/x.png"),
        ("deep/" * 60 + "q.jpg", "deep/" * 31 + "q.png"),
        ("图" * 200, "图" * 76 + ".png"),
    ]
    names = MaskNames()
    assert [names.claim(name) for name, _ in expected] == [f"masks/{path}" for _, path in expected]


def test_text_is_quoted_so_that_no_separator_can_start_a_formula():
    assert b"".join(csv_lines(["a", "b"], [["x;=1+1", 2]])) == b'"a","b"\r\n"x;=1+1",2\r\n'


def test_namesakes_go_out_under_names_of_their_own():
    twins = [Image("001.jpg", SHAPE, [item]) for item in (FOUND, DRAWN)]
    names = [image["file_name"] for image in json.loads(export("coco", twins))["images"]]
    assert names == [row["name"] for row in rows(export("csv", twins))] == ["001.jpg", "001-2.jpg"]
    stems = [Image(name, SHAPE, [FOUND]) for name in ("a.jpg", "A.png", "x/images/a.jpg")]
    labels = [name for name in unzipped("yolo", stems) if name.endswith(".txt")]
    assert labels == [f"yolo/labels/train/{stem}.txt" for stem in ("a", "A.png", "x_images_a")]


@pytest.mark.parametrize("format", ["yolo", "labels"])
def test_a_folder_for_training_leaves_out_an_image_with_any_object_missing(format):
    losses, half_done = Losses(), Image("half.png", SHAPE, [FOUND, Item()])
    files = unzipped(format, [*IMAGES, half_done], losses=losses)
    assert sum(name.endswith(".png") for name in files) == 3
    apart = [row["name"] for row in rows(files[f"{format}/unfinished.csv"])]
    assert apart == ["../later.png", "broken.png", "half.png"]
    assert losses.left_out == 3


@pytest.mark.parametrize(
    "known", [{"box": (1, 1, 9, 9)}, {"point": (4, 4)}, {"source": "given"}, {}]
)
def test_coco_keeps_an_image_only_if_its_failed_record_marks_nothing(known):
    image = Image("a.png", SHAPE, [FOUND, Item("failed", error="No.", **known)])
    result = json.loads(export("coco", [image]))
    assert len(result["images"]) == len(result["annotations"]) == (not known)
    assert result["unfinished"][0]["left_out"] == bool(known)


def test_yolo_rows_give_a_trainer_the_mask_with_its_hole_and_parts():
    losses = Losses()
    files = unzipped("yolo", losses=losses)
    assert yaml.safe_load(files["yolo/data.yaml"])["names"] == {0: "object"}
    assert files["yolo/labels/train/nothing.txt"] == b""
    index, *shares = files["yolo/labels/train/é 图.txt"].split()
    points = np.array(shares, np.float32).reshape(-1, 2) * SHAPE[::-1]
    for whole in (np.floor, np.round):
        drawn = cv2.fillPoly(np.zeros(SHAPE, np.uint8), [whole(points).astype(np.int32)], 1) > 0
        assert (index, (MASK & ~drawn).sum()) == (b"0", 0)
        seam = 1 - MASK.sum() / drawn.sum()  # the line from the ring to the dot
        assert 0 < seam < 0.03
    assert float(rows(files["yolo/objects.csv"])[0]["jaccard"]) == pytest.approx(1 - seam, abs=1e-5)
    assert losses.worst_loss >= seam - 1e-9


def test_yolo_images_are_upright_and_otherwise_the_originals():
    scene, exif = colour_scene(MASK) // 3, PIL.Image.Exif()
    exif[0x112] = 6
    sources = {"plain": encoded(scene, "JPEG"), "turned": encoded(np.rot90(scene), exif=exif)}
    images = [Image(name, SHAPE, [FOUND]) for name in (*sources, "damaged")]
    found = Dataset(images, read_file=lambda image: sources.get(image.name, b"?"))
    files = {
        name: b"".join([data] if isinstance(data, bytes) else data)
        for name, data in FORMATS["yolo"].files(found)
    }
    assert files["yolo/images/train/plain.jpg"] == sources["plain"]
    assert np.array_equal(pixels(files["yolo/images/train/turned.png"]), scene)
    assert "not an image" in rows(files["yolo/unfinished.csv"])[0]["error"]


def squares(count, shape, step=3):
    corners = (divmod(n, shape[1] // step) for n in range(count))
    crops = (rle.Crop(np.ones((2, 2), bool), x * step, y * step) for y, x in corners)
    return [Item("ok", rle.encode_crop(crop, shape)) for crop in crops]


def test_label_images_number_past_255_and_keep_small_objects_on_top():
    items = [*squares(300, SHAPE), Item("ok", rle.encode(np.ones(SHAPE, bool)), "ground")]
    files = unzipped("labels", [Image("a.jpg", SHAPE, items)])
    labels = pixels(files["labels/a.png"])
    assert labels.dtype == np.uint16
    assert np.bincount(labels.ravel()).tolist() == [0, *[4] * 300, MASK.size - 1200]
    last = rows(files["labels/objects.csv"])[-1]
    assert (last["label"], last["category"], last["hidden"]) == ("301", "ground", "1200")


@pytest.mark.parametrize("format", ["coco", "coco-polygons", "csv", "counts"])
def test_no_full_size_mask_is_made_for_a_small_object(format):
    shape = (8000, 8000)
    image = Image("a.jpg", shape, squares(20, shape))
    export(format, [image])  # which imports what it needs
    tracemalloc.start()
    export(format, [image])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4_000_000


def test_a_cutout_has_the_edge_that_the_picture_shows():
    fine = cv2.circle(np.zeros((320, 320), np.uint8), (160, 160), 100, 255, -1)
    cover = cv2.resize(fine, (40, 40), interpolation=cv2.INTER_AREA)[..., None] / 255
    scene = (cover * (200, 40, 40) + (1 - cover) * (20, 220, 20)).round().astype(np.uint8)
    mask = cover[..., 0] >= 0.5
    found = Dataset([Image("a.png", (40, 40), [Item("ok", rle.encode(mask))])])
    found.read_file = lambda image: encoded(scene)
    archive = zipfile.ZipFile(io.BytesIO(b"".join(FORMATS["cutouts"].write(found))))
    [row], rgba = rows(archive.read("cutouts/objects.csv")), pixels(archive.read("cutouts/a.png"))
    whole, (x, y) = np.zeros((40, 40, 4)), (int(row["x"]), int(row["y"]))
    whole[y : y + rgba.shape[0], x : x + rgba.shape[1]] = rgba
    opacity = whole[..., 3] / 255
    assert np.array_equal(opacity > 0.5, mask)
    assert abs(opacity - cover[..., 0]).sum() < abs(mask - cover[..., 0]).sum() * 0.7
    assert whole[opacity > 0.3][:, 1].max() < 50  # no green fringe
    assert not whole[opacity == 0].any()


def test_the_tables_measure_and_count_each_object():
    tilted = cv2.ellipse(np.zeros(SHAPE, np.uint8), (40, 20), (18, 7), 30, 0, 360, 1, -1)
    items = [Item("ok", rle.encode(tilted > 0), category) for category in ("egg", "hen", "egg")]
    images = [Image("a.jpg", SHAPE, items), Image("empty.jpg", SHAPE), IMAGES[3]]
    [expected], (row, *others) = regionprops(tilted), rows(export("csv", images))
    columns = "area", "centre_y", "centre_x", "perimeter", "major_axis", "minor_axis"
    lengths = expected.perimeter, expected.axis_major_length, expected.axis_minor_length
    wanted = [expected.area, *np.add(expected.centroid, 0.5), *lengths]
    assert [float(row[column]) for column in columns] == pytest.approx(wanted, abs=0.006)
    assert [row["mask"] for row in others] == ["masks/a-2.png", "masks/a-3.png", ""]
    assert [tuple(row.values())[:4] for row in rows(export("counts", images))] == [
        ("a.jpg", "egg", "2", "ok"),
        ("a.jpg", "hen", "1", "ok"),
        ("empty.jpg", "", "0", "ok"),
        ("../later.png", "", "", "pending"),
    ]


def test_a_split_has_its_shares_and_keeps_each_side():
    shares = parse_split("70/20/10")
    sides = Counter(side_of(f"{number}.jpg", shares) for number in range(5000))
    assert [sides[side] / 5000 for side in ("train", "val", "test")] == pytest.approx(
        shares, abs=0.02
    )
    images = [Image(f"{number}.jpg", SHAPE, [FOUND]) for number in range(20)]
    images[0].split = "test"

    def labels(images):
        return {name for name in unzipped("yolo", images, (0.5, 0.5)) if name.endswith(".txt")}

    assert "yolo/labels/test/0.txt" in labels(images[:9]) < labels(images[::-1])
    assert {name.split("/")[2] for name in labels(images)} == {"train", "val", "test"}


@pytest.mark.parametrize("text", ["80", "80/30", "0.8/0.2", "25/25/25/25", "120/-20", "a/b"])
def test_a_split_must_add_up(text):
    with pytest.raises(InvalidInput, match="add up to 100"):
        parse_split(text)


def test_the_perimeter_of_any_shape_is_that_of_scikit_image():
    for mask in np.random.default_rng(0).random((20, 15, 17)) < 0.7:
        [row] = rows(export("csv", [Image("a.png", mask.shape, [Item("ok", rle.encode(mask))])]))
        [expected] = regionprops(mask.astype(np.uint8))
        assert float(row["perimeter"]) == pytest.approx(expected.perimeter, abs=0.006)


def test_a_long_shot_is_no_training_label_unless_a_person_has_seen_it():
    guesses = [{"score": 0.02}, {"score": 0.3}, {"score": 0.02, "worker": "ann"}]
    images = [Image("a.png", SHAPE, [Item("ok", rle.encode(MASK), **each) for each in guesses])]
    assert len(rows(unzipped("cutouts", images)["cutouts/objects.csv"])) == 2
    assert unzipped("yolo", images)["yolo/labels/train/a.txt"].count(b"\n") == 2
    assert len(json.loads(export("coco", images))["annotations"]) == 3
