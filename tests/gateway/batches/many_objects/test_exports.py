"""Exporting a batch of many objects an image."""

import csv
import io
import json
import zipfile

import pytest

from maskwright.common.errors import Unavailable
from maskwright.gateway.intake.room import Room
from tests.support.objects import DOG, boxes, runs
from tests.support.squares import SHAPE


def test_every_format_holds_the_objects(rig, client):
    images = rig.images(8)
    dogs = [{"image": image, "category": "dog", "mask": runs(DOG)} for image in images]
    details = {images[0]: {"split": "test"}}
    batch = rig.create(images, 0, annotations=[*boxes(images), *dogs], image_details=details)
    rig.settle()

    def unpacked(format):
        reply = client.get(f"{batch.path}/export?format={format}&split=50/50")
        with zipfile.ZipFile(io.BytesIO(reply.data)) as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    yolo = unpacked("yolo")
    labels = [name for name in yolo if name.endswith(".txt")]
    assert {name.split("/")[2] for name in labels} == {"train", "val", "test"}
    assert [[row[:1] for row in yolo[name].splitlines()] for name in labels] == [[b"0", b"1"]] * 8
    assert yolo["yolo/images/test/0.png"].startswith(b"\x89PNG")
    for format, pictures in [("labels", 8), ("cutouts", 16), ("png", 16)]:
        assert sum(name.endswith(".png") for name in unpacked(format)) == pictures
    counts = list(csv.DictReader(batch.export("counts").text.splitlines()))
    assert [(row["category"], row["count"]) for row in counts] == [("cat", "1"), ("dog", "1")] * 8
    polygons = json.loads(batch.export("coco-polygons").data)
    assert polygons["polygon_loss"] == {"masks": 16, "inexact": 0, "mean": 0, "worst": 0}
    assert client.get(f"{batch.path}/export?split=80/30").status_code == 422


def test_an_export_holds_room_for_one_image_and_gives_it_back(rig, app, monkeypatch):
    monkeypatch.setattr("maskwright.gateway.intake.room._SMALL_BYTES", 0)
    images = rig.images(3)
    batch = rig.create(images, 0, annotations=boxes(images))
    rig.settle()
    room = app.extensions["export_room"] = Room(12 * SHAPE[0] * SHAPE[1])
    download = batch.export("cutouts")
    with pytest.raises(Unavailable):
        room.take(1, 0)
    download.close()
    assert len(zipfile.ZipFile(io.BytesIO(batch.export("cutouts").data)).namelist()) == 5
    assert room.take(10**9, 0)
