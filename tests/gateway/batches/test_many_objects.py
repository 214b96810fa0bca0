"""Batches of many objects an image: importing, adding, failing and exporting."""

import csv
import io
import json
import threading
import zipfile

import pytest

from maskwright.allocator import tasks
from maskwright.allocator.store import additions
from maskwright.allocator.store.scripts import Scripts
from maskwright.common.errors import ModelUnavailable, Unavailable
from maskwright.common.storage.blobs import BlobStore
from maskwright.gateway.intake.room import Room
from maskwright.predictor import tasks as predictor
from tests.support.batch_rig import error_of
from tests.support.objects import CAT, DOG, HALF_A_CAT, Objects, runs
from tests.support.squares import SHAPE
from tests.support.system import run_next


@pytest.fixture
def rig(backend, client, monkeypatch):
    return Objects(backend, client, monkeypatch)


def boxes(images, box=CAT):
    return [{"image": image, "category": "cat", "box": box} for image in images]


def fail(error):
    raise error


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


@pytest.mark.parametrize("strategy", ["adaptive", "coarse", "fine"])
def test_people_are_asked_only_about_the_doubtful_mask(rig, strategy):
    batch = rig.annotated(
        {"category": "dog", "mask": runs(DOG)},
        {"category": "cat", "mask": runs(HALF_A_CAT), "box": CAT},
        strategy=strategy,
    )
    sound, poor = batch.items()
    assert (sound["problem"], poor["problem"]) == (None, "part missing")
    asked = [task for _, task in rig.work()]
    assert {(task["category"], tuple(task["hint"]["box"])) for task in asked} == {("cat", CAT)}
    kept, mended = batch.items()
    assert (kept["mask"], kept["source"], kept["version"]) == (runs(DOG), "given", 1)
    assert (mended["mask"], mended["problem"], batch.get()["state"]) == (runs(CAT), None, "done")


def test_a_doubted_mask_that_a_person_passes_stays_as_it_came(rig):
    record = {"id": 3, "image_id": 1, "segmentation": [[10, 10, 50, 10, 50, 26, 10, 26]], "area": 1}
    batch = rig.annotated({"mask": runs(HALF_A_CAT), "record": record})
    task = rig.lease()
    assert (task["kind"], task["candidates"]) == ("pick", [runs(HALF_A_CAT)])
    assert task["hint"]["box"] == list(HALF_A_CAT)
    rig.on(task, "answer", choice=0)
    assert rig.work() == []
    [exported] = batch.export("coco").json["annotations"]
    assert exported.items() >= (record | {"source": "given", "worker": "ann"}).items()


def test_an_audit_measures_a_sound_mask_without_replacing_it(rig):
    nearly = {"category": "cat", "mask": runs((10, 10, 40, 38))}
    batch = rig.annotated(nearly, target_quality=0.6, trusted_workers=["ann"])
    assert [task["kind"] for _, task in rig.work()] == ["draw"]
    [item] = batch.items()
    assert (item["mask"], item["quality_basis"]) == (nearly["mask"], "audited")


def test_a_small_budget_mends_what_it_finds_before_it_looks_further(rig):
    images = rig.images(30)
    poor = [{"image": image, "category": "cat", "mask": runs(HALF_A_CAT)} for image in images]
    batch = rig.create(images, 90, annotations=poor, strategy="adaptive")
    rig.work()
    assert sum(item["mask"] == runs(CAT) for item in batch.items()) >= 5  # of 9 at best


@pytest.mark.parametrize("kinds", [["draw"], ["box"], ["pick", "outline"]])
def test_only_the_named_kinds_are_bought(rig, kinds):
    marks = [
        {"category": "cat", "mask": runs(HALF_A_CAT)},
        {"category": "dog", "box": (60, 10, 9, 9)},
    ]
    batch = rig.annotated(*marks, kinds=kinds, target_quality=0.85)
    assert {task["kind"] for _, task in rig.work("ann", "bo", "cy")} == set(kinds)
    assert batch.get()["state"] == "done"
    other = "box" if "box" not in kinds else "draw"
    assert batch.post(f"/items/{batch.id}-0/send", kind=other).status_code == 422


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


def test_a_full_batch_takes_nothing_more(rig, monkeypatch):
    batch, [image] = rig.annotated({"box": CAT}, {"box": DOG}, seconds=0), rig.images(1)
    monkeypatch.setattr(additions, "MAX_BATCH_ITEMS", 3)
    before = rig.stored()
    reply = batch.post("/images", images=[image], annotations=boxes([image] * 2))
    assert (error_of(reply), rig.stored()) == ((413, "too_large"), before)


def test_a_batch_of_images_with_no_object_ends(rig):
    batch = rig.annotated()
    assert (batch.get()["state"], len(batch.export("coco").json["images"])) == ("done", 1)
    assert rig.client.delete(f"{batch.path}?images=true").status_code == 200
    assert (rig.stored(), rig.backend.blobs.keys()) == (({}, []), [])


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


def test_the_annotations_of_many_images_are_stored_side_by_side(rig, monkeypatch):
    images, write, together = rig.images(3), BlobStore.write, threading.Barrier(3, timeout=20)
    marked = [{"image": image, "box": CAT, "id": n} for n, image in enumerate(images)]
    with monkeypatch.context() as patch:
        patch.setattr(BlobStore, "write", lambda *given: (together.wait(), write(*given)))
        batch = rig.create(images, 0, annotations=marked)
    rig.settle()
    assert [each["id"] for each in batch.export("coco").json["annotations"]] == [0, 1, 2]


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


def test_an_item_fails_alone_and_can_be_retried(rig):
    rig.trouble = lambda request: request.box == DOG and fail(MemoryError("no room"))
    batch = rig.annotated({"box": CAT}, {"box": DOG}, seconds=0)
    cat, dog = batch.items()
    assert (cat["status"], dog["status"], dog["error"]) == ("ok", "failed", "MemoryError: no room")
    assert batch.export("coco").json["unfinished"][0]["left_out"]
    assert error_of(batch.post(f"/items/{cat['id']}/retry")) == (409, "not_retriable")

    rig.trouble = lambda request: None
    for _ in range(2):
        assert batch.post(f"/items/{dog['id']}/retry").json["status"] == "pending"
    rig.settle()
    assert [(item["mask"], item["version"]) for item in batch.items()] == [
        (runs(CAT), 1),
        (runs(DOG), 1),
    ]
    assert (batch.get()["state"], batch.get()["counts"]["failed"]) == ("done", 0)


@pytest.mark.parametrize("kind", ["box", "outline", "draw"])
def test_a_failed_item_is_unfinished_until_a_person_has_done_it(rig, kind):
    batch = rig.annotated(
        {"category": "cat", "box": [0.3, 0.7, 0.4, 0.2]}, control={"second_opinions": False}
    )
    [item] = batch.items()
    path = f"/items/{item['id']}"
    assert "normalised" in item["error"]
    assert error_of(batch.post(f"{path}/retry")) == (409, "not_retriable")
    assert batch.post(f"{path}/send", kind="pick").status_code == 409

    sent = batch.post(f"{path}/send", kind=kind).json
    assert (sent["status"], sent["mask"], sent["quality"]) == ("pending", None, None)
    assert batch.post(f"{path}/accept").status_code == 409
    assert batch.export("coco").json["images"] == []
    assert rig.work()[0][1]["kind"] == kind
    assert [each["segmentation"] for each in batch.export("coco").json["annotations"]] == [
        runs(CAT)
    ]
    assert batch.get()["counts"].items() >= {"ok": 1, "failed": 0, "pending": 0}.items()


def test_a_model_that_cannot_be_fetched_delays_the_items(rig):
    rig.trouble = lambda request: fail(ModelUnavailable("There is no network."))
    batch = rig.annotated({"box": CAT}, seconds=0)
    for _ in range(8):
        assert rig.backend.jobs.recover("segment", ahead_seconds=100) == 1
        rig.settle()
    status = batch.get()
    assert (status["counts"]["pending"], status["notice_codes"]) == (1, ["model_unavailable"])
    assert "no network" in status["notices"][0]

    rig.trouble = lambda request: None
    rig.backend.jobs.recover("segment", ahead_seconds=100)
    rig.settle()
    assert [item["status"] for item in batch.items()] == ["ok"]
    assert "model_unavailable" not in batch.get()["notice_codes"]


def test_a_failed_sharpening_keeps_the_first_mask(rig, monkeypatch):
    def rank(candidates, model, *_):
        follow_up = candidates.request.model_copy(update={"kind": "sharpen"})
        return rig.rank(candidates, model).model_copy(update={"follow_up": follow_up})

    monkeypatch.setattr(predictor, "rank", rank)
    rig.trouble = lambda request: request.kind == "sharpen" and fail(additions.TooLarge("No."))
    batch = rig.create(rig.images(1), 0, strategy="adaptive")
    rig.settle()
    assert [(item["mask"], item["error"]) for item in batch.items()] == [(runs(DOG), None)]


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
