"""A request's annotations become a batch's items."""

import threading

import pytest

from maskwright.common.storage.blobs import BlobStore
from tests.support.batch_rig import error_of
from tests.support.objects import CAT, DOG, boxes, runs


def test_every_kind_of_annotation_becomes_an_item(rig):
    full, empty = rig.images(2)
    corners = [[60, 10], [90, 10], [90, 40], [60, 40]]
    marks = [
        {"category": "cat", "box": CAT, "id": 7, "score": 0.5},
        {"category": "dog", "point": [70, 20]},
        {"category": "fox", "mask": runs((0, 52, 9, 5))},
        {"polygons": [corners]},
    ]
    annotations = [{"image": full} | mark for mark in marks]
    batch = rig.create([full, empty], 0, annotations=annotations, categories=["dog", "ape"])
    rig.settle()

    status, items = batch.get(), batch.items()
    assert (status["state"], status["objects"]) == ("done", "all")
    assert status["categories"] == ["dog", "ape", "cat", "fox"]
    assert (status["counts"]["images"], status["counts"]["items"], rig.calls) == (2, 4, [4])
    assert [item["category"] for item in items] == ["cat", "dog", "fox", "object"]
    assert [item["mask"] for item in items] == list(map(runs, [CAT, DOG, (0, 52, 9, 5), DOG]))
    assert [item["source"] for item in items[2:]] == ["given", "given"]
    assert sorted(item["problem"] or "" for item in items[1::2]) == ["", "duplicate"]
    assert [image["items"] for image in batch.get("/images")["images"]] == [4, 0]

    coco = batch.export("coco").json
    names = {category["id"]: category["name"] for category in coco["categories"]}
    assert [image["file_name"] for image in coco["images"]] == ["0.png", "1.png"]
    assert [names[each["category_id"]] for each in coco["annotations"]] == [
        "cat",
        "dog",
        "fox",
        "object",
    ]
    assert (coco["annotations"][0]["id"], coco["annotations"][0]["score"]) == (7, 0.5)


def test_an_image_names_its_item_only_where_there_is_one(rig, client):
    two, one, none = images = rig.images(3)
    batch = rig.create(images, 0, annotations=[*boxes([two, one]), *boxes([two], DOG)])
    rig.settle()
    _, second, only = batch.items()
    assert batch.get(f"/items/{one}")["id"] == only["id"]
    assert error_of(batch.post(f"/items/{two}/accept")) == (409, "several_items")
    for name in (none, f"{batch.id}-3"):
        assert error_of(client.get(f"{batch.path}/items/{name}")) == (404, "unknown_item")
    batch.post(f"/items/{second['id']}/accept")
    assert [item["accepted"] for item in batch.items()] == [False, True, False]


def test_a_crowded_image_is_one_job_of_several_steps(rig):
    cells = [(x, y, 4, 4) for x in range(0, 100, 10) for y in range(0, 56, 8)]
    batch = rig.annotated(*({"box": cell} for cell in cells), seconds=0)
    assert rig.calls == [32, 32, 6]
    assert [item["mask"] for item in batch.items()] == list(map(runs, cells))
    assert not [key for key in rig.backend.blobs.keys("batches") if "scratch" in key]


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        (lambda image: {"annotations": boxes(["other"])}, 422, "other"),
        (lambda image: {"annotations": [{"image": image}]}, 422, "one of box"),
        (lambda image: {"annotations": boxes([image] * 2), "objects": "one"}, 422, "several"),
        (lambda image: {"annotations": boxes([image] * 5001)}, 413, "5,000"),
        (lambda image: {"annotations": [], "hints": {image: {"point": [5, 5]}}}, 422, "hint"),
        (lambda image: {"annotations": [], "file_fields": {"categories": [1]}}, 422, "COCO"),
        (lambda image: {"annotations": [], "file_fields": "[]"}, 422, "object"),
        (lambda image: {"kinds": []}, 422, "kinds"),
    ],
)
def test_a_bad_request_names_its_cause_and_leaves_nothing(rig, client, change, status, cause):
    [image] = rig.images(1)
    request = {"images": [image], "budget": {"seconds": 1}} | change(image)
    reply = client.post("/v1/batches", json=request)
    assert (reply.status_code, rig.stored()) == (status, ({}, []))
    assert cause in reply.json["error"]["message"]


def test_a_batch_of_images_with_no_object_ends(rig):
    batch = rig.annotated()
    assert (batch.get()["state"], len(batch.export("coco").json["images"])) == ("done", 1)
    assert rig.client.delete(f"{batch.path}?images=true").status_code == 200
    assert (rig.stored(), rig.backend.blobs.keys()) == (({}, []), [])


def test_the_annotations_of_many_images_are_stored_side_by_side(rig, monkeypatch):
    images, write, together = rig.images(3), BlobStore.write, threading.Barrier(3, timeout=20)
    marked = [{"image": image, "box": CAT, "id": n} for n, image in enumerate(images)]
    with monkeypatch.context() as patch:
        patch.setattr(BlobStore, "write", lambda *given: (together.wait(), write(*given)))
        batch = rig.create(images, 0, annotations=marked)
    rig.settle()
    assert [each["id"] for each in batch.export("coco").json["annotations"]] == [0, 1, 2]
