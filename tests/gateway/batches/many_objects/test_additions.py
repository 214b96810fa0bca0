"""Images and annotations that join a batch later."""

import pytest

from maskwright.allocator import tasks
from maskwright.allocator.store import additions
from maskwright.allocator.store.scripts import Scripts
from maskwright.common.errors import Unavailable
from tests.support.batch_rig import error_of
from tests.support.objects import CAT, DOG, HALF_A_CAT, boxes, fail, runs
from tests.support.system import run_next


def test_a_full_batch_takes_nothing_more(rig, monkeypatch):
    batch, [image] = rig.annotated({"box": CAT}, {"box": DOG}, seconds=0), rig.images(1)
    monkeypatch.setattr(additions, "MAX_BATCH_ITEMS", 3)
    before = rig.stored()
    reply = batch.post("/images", images=[image], annotations=boxes([image] * 2))
    assert (error_of(reply), rig.stored()) == ((413, "too_large"), before)


def test_images_and_annotations_join_a_finished_batch_once(rig, client):
    batch, [new] = rig.annotated({"category": "dog", "box": DOG, "id": 1}), rig.images(1)
    [old] = batch.images
    rig.work()
    more = [{"image": new, "category": "cat", "mask": runs(HALF_A_CAT)}, *boxes([old])]
    assert batch.post("/images", images=[new], annotations=more).json["state"] == "running"
    assert rig.work()
    before = rig.stored()
    assert batch.post("/images", images=[new, old], annotations=more).json["state"] == "done"
    changed = [{"image": old, "category": "dog", "box": CAT, "id": 1}]
    assert error_of(batch.post("/images", annotations=changed)) == (409, "annotation_differs")
    assert error_of(batch.post("/images", images=rig.images(1))) == (422, "needs_annotations")
    assert rig.stored() == before

    assert [(each["id"], each["items"]) for each in batch.get("/images")["images"]] == [
        (old, 2),
        (new, 1),
    ]
    coco = batch.export("coco").json
    found = [(each["image_id"], each["segmentation"]) for each in coco["annotations"]]
    assert found == [(1, runs(DOG)), (1, runs(CAT)), (2, runs(CAT))]
    assert error_of(client.delete(f"/v1/images/{new}")) == (409, "image_in_use")
    batch.post("/cancel")
    assert error_of(batch.post("/images", annotations=boxes([new]))) == (409, "batch_cancelled")


def test_an_image_that_was_missing_is_exported_once_it_has_come(rig):
    record, [image] = {"id": 4, "file_name": "0.png"}, rig.images(1)
    cat = {"box": CAT, "record": {"id": 9, "image_id": 4, "bbox": list(CAT)}}
    missing = {"name": "0.png", "error": "No file.", "record": record, "annotations": [cat]}
    batch = rig.create([], 0, annotations=[], missing_images=[missing])
    batch.post("/images", missing_images=[missing])
    rig.settle()
    [item] = batch.items()
    assert (item["status"], item["image"], item["url"]) == ("failed", None, None)
    assert batch.post(f"/items/{item['id']}/send").status_code == 409
    assert batch.export("coco").json["unfinished"][0]["annotations"] == [cat["record"]]

    details = {image: {"record": record}}
    batch.post(
        "/images", images=[image], annotations=[cat | {"image": image}], image_details=details
    )
    rig.settle()
    coco = batch.export("coco").json
    assert [(each["id"], each["file_name"]) for each in coco["images"]] == [(4, "0.png")]
    assert ([each["id"] for each in coco["annotations"]], coco.get("unfinished")) == ([9], None)


def test_missing_images_that_look_alike_stay_apart_and_a_repeat_adds_none(rig):
    twins = [{"name": "0.png", "error": "No file.", "annotations": [{"box": CAT}]}] * 3
    batch = rig.create([], 0, annotations=[], missing_images=twins[:2])
    for _ in range(2):
        batch.post("/images", missing_images=twins)
    rig.settle()
    assert len(batch.export("coco").json["unfinished"]) == len(batch.items()) == 3


def test_images_join_a_batch_of_one_object_each(rig):
    first, second = rig.images(2)
    batch = rig.create([first], 0, strategy="adaptive", start=False)
    rig.settle()
    hints = {second: {"point": [20, 20]}}
    assert batch.post("/images", images=[first, second], hints=hints).json["state"] == "running"
    rig.settle()
    assert [item["mask"] for item in batch.items()] == [runs(DOG), runs(CAT)]
    assert batch.get()["state"] == "planned"
    assert error_of(batch.post("/images", annotations=boxes([first]))) == (409, "has_its_object")


def test_an_addition_that_was_cut_short_is_finished_by_its_repeat(rig, monkeypatch):
    batch, images = rig.annotated(seconds=0), rig.images(5)
    monkeypatch.setattr(additions, "CHUNK", 2)
    attempt = Scripts.attempt

    def die_after_one(scripts, operation, **call):
        reply = attempt(scripts, operation, **call)
        return fail(Unavailable("killed")) if operation == "append_entries" else reply

    with monkeypatch.context() as patch:
        patch.setattr(Scripts, "attempt", die_after_one)
        assert batch.post("/images", images=images, annotations=boxes(images)).status_code == 503
    assert batch.get()["counts"]["items"] == 2
    batch.post("/images", images=images, annotations=boxes(images))
    rig.settle()
    assert [(item["image"], item["status"]) for item in batch.items()] == [
        (i, "ok") for i in images
    ]


def test_two_additions_at_once_both_arrive(rig, monkeypatch):
    batch, (first, second) = rig.annotated(seconds=0), rig.images(2)
    attempt, rivals = Scripts.attempt, [second]

    def be_overtaken(scripts, operation, **call):
        if operation == "append_entries" and rivals:
            rival = [rivals.pop()]
            batch.post("/images", images=rival, annotations=boxes(rival))
        return attempt(scripts, operation, **call)

    monkeypatch.setattr(Scripts, "attempt", be_overtaken)
    batch.post("/images", images=[first], annotations=boxes([first]))
    rig.settle()
    assert [(item["image"], item["status"]) for item in batch.items()] == [
        (second, "ok"),
        (first, "ok"),
    ]


@pytest.mark.parametrize("steps_between", [0, 1, 4, 9])
def test_images_that_keep_joining_are_all_tried_a_few_at_a_time(rig, monkeypatch, steps_between):
    monkeypatch.setattr(tasks, "LANES", 2)
    batch, images, backlogs = rig.annotated(seconds=0), rig.images(12), []
    for start in range(0, 12, 3):
        some = images[start : start + 3]
        batch.post("/images", images=some, annotations=boxes(some[:2] if start else some))
        for _ in range(steps_between):
            any(run_next(rig.backend, queue) for queue in ("allocate", "predict", "segment"))
    while run_next(rig.backend, "allocate"):
        backlogs.append(rig.backend.jobs.backlog("segment")[0])
    rig.settle()
    assert max(backlogs, default=0) <= 5
    assert (batch.get()["state"], batch.get()["counts"]["ok"], sum(rig.calls)) == ("done", 9, 9)
