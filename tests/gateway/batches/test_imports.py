"""Annotation files that are read by the server, as those dropped on the page are."""

import io
import json
import tracemalloc

import numpy as np
import pytest

from maskwright.common import limits
from maskwright.common.masks import rle
from maskwright.gateway.intake import room
from tests.support.batch_rig import error_of
from tests.support.pictures import encoded

SHAPE = (40, 60)
SQUARE = np.pad(np.ones((20, 20), bool), ((10, 10), (10, 30)))
RING = [[10, 10], [30, 10], [30, 30], [10, 30]]
ROW = "0 " + " ".join(f"{x / 60} {y / 40}" for x, y in RING)
COCO = {
    "images": [{"id": 1, "file_name": "a.png"}],
    "annotations": [
        {"id": 7, "image_id": 1, "category_id": 3, "segmentation": [np.ravel(RING).tolist()]}
    ],
    "categories": [{"id": 3, "name": "cell"}],
}
LABELME = {"shapes": [{"label": "cell", "points": RING, "shape_type": "polygon"}]}
VOC = (
    "<annotation><object><name>cell</name><bndbox><xmin>11</xmin><ymin>11</ymin>"
    "<xmax>30</xmax><ymax>30</ymax></bndbox></object></annotation>"
)
LAYOUTS = {
    "coco": ("set/all.json", {"set/all.json": json.dumps(COCO)}),
    "yolo": ("set/data.yaml", {"set/data.yaml": "names: [cell]", "set/labels/a.txt": ROW}),
    "labelme": (None, {"set/images/a.json": json.dumps(LABELME)}),
    "voc": (None, {"set/Annotations/a.xml": VOC}),
    "labels": (
        "set/masks",
        {"set/masks/a.png": encoded(SQUARE.astype(np.uint8)), "set/masks/classes.txt": "cell"},
    ),
}


def upload(client, name, shape=SHAPE):
    file = io.BytesIO(encoded(np.zeros(shape, np.uint8))), name
    return {
        "path": f"set/{name}",
        "id": client.post("/v1/images", data={"file": file}).json["id"],
    }


def read(client, images, annotations, files, **changes):
    data = {path: each.encode() if isinstance(each, str) else each for path, each in files.items()}
    listed = [{"path": path, "size": len(each)} for path, each in data.items()]
    contents = {"files": listed, "images": images, "annotations": annotations} | changes
    parts = {"contents": json.dumps(contents).encode(), "files": b"".join(data.values())}
    form = {name: (io.BytesIO(part), name) for name, part in parts.items()}
    return client.post("/v1/imports", data=form)


@pytest.fixture
def images(client):
    return [upload(client, f"images/{name}.png") for name in "ab"]


@pytest.mark.parametrize("format", LAYOUTS)
def test_each_format_becomes_requests_that_make_a_batch(client, images, format):
    reply = read(client, images, *LAYOUTS[format]).json
    counts = reply["format"], reply["images"], reply["objects"], reply["failed"]
    assert counts == (format, 1, 1, 0)
    assert (reply["categories"], reply["unlisted"]) == (["cell"], [images[1]["id"]])
    [body] = reply["requests"]
    [given] = body["annotations"]
    assert given["image"] == images[0]["id"]
    if format == "voc":
        assert given["box"] == [10, 10, 20, 20]
    else:
        assert np.array_equal(rle.decode(given["mask"]), SQUARE)
    batch = client.post("/v1/batches", json=body | {"budget": {"seconds": 0}}).json
    assert (batch["categories"], batch["counts"]["items"]) == (["cell"], 1)


def test_causes_name_the_users_own_paths(client, images):
    broken = read(client, images, "set/all.json", {"set/all.json": "{"})
    assert broken.json["error"]["message"].startswith("set/all.json is not JSON")
    files = {"set/labels/a.txt": f"{ROW}\n0 5 5", "set/labels/b.txt": b"\xff"}
    reply = read(client, images, "set/labels", files).json
    assert (reply["objects"], reply["failed"]) == (1, 2)
    assert reply["failures"][0].startswith("images/a.png #2: Line 2 of a.txt")
    assert reply["failures"][1].startswith("images/b.png: set/labels/b.txt is not text")


def test_a_data_yaml_that_points_at_the_servers_disk_reads_nothing_there(client, images, tmp_path):
    """Trainers' files hold absolute paths, which may well exist where the server runs too."""
    for folder in ("images", "labels"):
        (tmp_path / folder).mkdir()
    (tmp_path / "labels/b.txt").write_text(ROW)
    settings = f"names: [cell]\npath: {tmp_path}\ntrain: {tmp_path}/images\nval: val.txt"
    files = {"set/data.yaml": settings, "set/val.txt": f"{tmp_path}/images/b.png"}
    reply = read(client, images, "set/data.yaml", files | {"set/labels/a.txt": ROW}).json
    assert (reply["objects"], reply["failed"], reply["unlisted"]) == (1, 0, [images[1]["id"]])


@pytest.mark.parametrize(
    "files",
    [
        {"../all.json": "{}"},
        {"/all.json": "{}"},
        {"set/images/a.png": "twice"},
        {"set/images/a.png/b.txt": ""},
        {"n" * 300: ""},
    ],
)
def test_a_path_that_cannot_be_laid_out_is_refused(client, images, files):
    assert error_of(read(client, images, None, files)) == (422, "invalid_input")


def test_sizes_must_add_up(client, images):
    reply = read(client, images, None, {"a.txt": ROW}, held_items=0)
    assert reply.status_code == 200
    contents = json.dumps({"files": [{"path": "a.txt", "size": 9}], "images": images}).encode()
    form = {"contents": (io.BytesIO(contents), "c"), "files": (io.BytesIO(b"short"), "f")}
    assert "do not add up" in client.post("/v1/imports", data=form).json["error"]["message"]


def test_what_would_take_too_much_memory_is_refused(client, images, monkeypatch):
    monkeypatch.setattr(room, "_MOST_LABEL_PIXELS", 100)
    [failure] = read(client, images, *LAYOUTS["labels"]).json["failures"]
    assert "`maskwright submit` reads larger ones" in failure
    monkeypatch.setattr(limits, "MAX_PARSED_BYTES", 100_000)
    many = {"set/labels/a.txt": f"{ROW}\n" * 500}
    assert error_of(read(client, images, "set/labels", many)) == (413, "too_large")


@pytest.mark.slow
@pytest.mark.parametrize("format", ["boxes", "colours", "coco"])
def test_reading_takes_no_more_than_the_room_that_it_holds(client, format, monkeypatch):
    colours = np.zeros((900, 900, 3), np.uint8)
    colours[1:, :450], colours[1:, 450:] = (200, 0, 0), (0, 200, 0)
    many = COCO | {"annotations": COCO["annotations"] * 1000}
    layout = {
        "boxes": ("set/labels", {"set/labels/a.txt": "0 0.5 0.5 0.1 0.1\n" * 2000}),
        "colours": ("set/masks", {"set/masks/a.png": encoded(colours)}),
        "coco": ("set/all.json", {"set/all.json": json.dumps(many)}),
    }[format]
    images, held, take = [upload(client, "images/a.png", (900, 900))], {}, room.Room.take

    def noted(self, size, seconds):
        held[self] = max(size, held.get(self, 0))
        return take(self, size, seconds)

    monkeypatch.setattr(room.Room, "take", noted)
    read(client, images, *LAYOUTS["labels"])  # imports what the readers need
    held.clear()
    tracemalloc.start()
    try:
        reply = read(client, images, *layout)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert reply.json["objects"] > 1
    assert peak < sum(held.values())
