import csv
import io
import json
import zipfile

import pytest

from maskwright.allocator import tasks
from maskwright.allocator.store import additions, batches, items
from maskwright.allocator.store.totals import read_totals
from maskwright.common.masks import rle
from tests.support.batch_rig import TRUTH, error_of
from tests.support.system import run_next


def names(items):
    return [item["name"].removesuffix(".png") for item in items]


def test_the_budget_goes_to_the_worst_masks(rig):
    batch = rig.batch([0.9, 0.2, 0.7, 0.4, 0.8], budget={"share": 0.4})
    assert batch.ledger() == (108, 0)
    assert batch.get()["state"] == "running"

    rig.work()

    status = batch.get()
    assert (status["state"], status["tasks"]) == ("done", {"open": 0, "leased": 0, "answered": 2})
    assert status["spent_by_purpose"] == {"work": 108, "redundancy": 0, "gold": 0, "audit": 0}
    items = batch.items()
    assert [item["source"] for item in items] == ["auto", "draw", "auto", "draw", "auto"]
    assert (items[1]["mask"], items[1]["worker"]) == (TRUTH, "ann")


def test_a_planned_batch_buys_nothing_until_it_starts(rig):
    batch = rig.create(rig.images([0.3, 0.5, 0.6]), 0, start=False)
    assert (batch.get()["state"], batch.get("/plan")["pending"]) == ("running", 3)
    rig.settle()

    assert batch.get()["state"] == "planned"
    points = batch.get("/plan")["points"]
    assert (points[0]["seconds"], points[-1]["seconds"]) == (0, 162)
    assert points[0]["quality"] < points[-1]["quality"]
    assert rig.ask(batch=batch.id).status_code == 204

    for _ in range(2):
        started = batch.post("/start", budget={"seconds": 60}, hourly_rate=15).json
        assert (started["state"], started["hourly_rate"]) == ("running", 15)
    rig.settle()
    assert batch.ledger() == (54, 0)
    assert error_of(batch.post("/start", budget={"seconds": 1})) == (409, "already_started")


def test_starting_early_waits_for_every_mask(rig):
    batch = rig.create(rig.images([0.8, 0.7, 0.1]), 54, start=False)
    run_next(rig.backend, "allocate")
    rig.run_machine()
    batch.post("/start")
    rig.work()
    assert [item["source"] for item in batch.items()] == ["auto", "auto", "draw"]


def test_a_top_up_reopens_a_done_batch_once(rig):
    batch = rig.batch([0.3, 0.5, 0.6], 0)
    assert batch.get()["state"] == "done"

    key = {"Idempotency-Key": "once"}
    assert batch.post("/budget", key, seconds=54).json["state"] == "running"
    rig.backend.redis.delete(*rig.backend.redis.keys("idempotency:*"))  # the gateway died
    assert batch.post("/budget", key, seconds=54).json["budget_seconds"] == 54

    assert len(rig.work()) == 1
    assert batch.get()["state"] == "done"


def test_cancelling_lets_only_those_at_work_finish(rig):
    batch = rig.batch([0.1, 0.2, 0.3, 0.4], strategy="coarse")
    finisher, absentee = rig.lease("ann"), rig.lease("bob")

    assert batch.post("/cancel").json["state"] == "cancelled"
    assert rig.ask("cy", batch=batch.id).headers["Maskwright-No-Task"] == "finished"
    rig.settle()
    assert batch.ledger() == (40, 0)

    assert rig.answer(finisher).status_code == 200
    rig.pass_time()
    rig.settle()
    assert batch.ledger() == (0, 20)
    assert batch.items()[0]["mask"] == TRUTH
    assert error_of(rig.answer(absentee)) == (409, "task_withdrawn")
    assert error_of(batch.post("/budget", seconds=5)) == (409, "batch_cancelled")


def test_cancelling_stops_the_machine(rig):
    batch = rig.create(rig.images([0.5] * 3))
    run_next(rig.backend, "allocate")
    batch.post("/cancel")
    rig.settle()
    assert [square.requests for square in rig.squares.values()] == [[], [], []]


def test_a_bad_image_fails_alone(rig):
    batch = rig.batch([0.5, None, 0.4], 54)
    rig.work()
    assert batch.get()["state"] == "done"
    assert (
        batch.get()["counts"].items()
        >= {
            "images": 3,
            "items": 3,
            "pending": 0,
            "ok": 2,
            "failed": 1,
            "accepted": 0,
        }.items()
    )
    [failed] = batch.items(status="failed")
    assert (failed["name"], failed["error"], failed["mask"]) == (
        "1.png",
        "The file is truncated.",
        None,
    )


def test_a_batch_of_only_bad_images_ends(rig):
    assert rig.batch([None, None]).get()["state"] == "done"


def test_a_large_batch_is_fed_to_the_machine_a_few_at_a_time(rig, monkeypatch):
    monkeypatch.setattr(tasks, "LANES", 3)
    batch = rig.create(rig.images([0.5, None, *[0.5] * 8]), 0)
    run_next(rig.backend, "allocate")
    assert rig.backend.jobs.backlog("segment")[0] == 3
    rig.settle()
    assert (batch.get()["state"], batch.get()["counts"]["ok"]) == ("done", 9)


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        (lambda image: {"images": [image, "nothing"]}, 404, "nothing"),
        (lambda image: {"images": [image, image]}, 422, "twice"),
        (lambda image: {"images": []}, 422, "images"),
        (lambda image: {"budget": {"seconds": 1, "share": 1}}, 422, "either"),
        (lambda image: {"budget": {"seconds": -1}}, 422, "budget.seconds"),
        (lambda image: {"stratgy": "fine"}, 422, "stratgy"),
        (lambda image: {"hints": {"other": {"point": [1, 1]}}}, 422, "other"),
        (lambda image: {"hints": {image: {"point": [500, 1]}}}, 422, "outside"),
        (lambda image: {"gold": {image: {"size": [2, 2], "counts": [4]}}}, 422, "100 x 60"),
    ],
)
def test_a_bad_request_names_its_cause_and_leaves_nothing(rig, client, change, status, cause):
    [image] = rig.images([0.5])
    request = {"images": [image], "budget": {"seconds": 1}} | change(image)
    reply = client.post("/v1/batches", json=request)
    assert reply.status_code == status
    assert cause in reply.json["error"]["message"]
    assert rig.stored() == ({}, [])
    assert client.delete(f"/v1/images/{image}").status_code == 204


def test_an_id_cannot_name_another_record(rig, client):
    batch = rig.batch([0.5])
    for part in ("items", "live", "places"):
        assert error_of(client.get(f"{batch.path}:{part}")) == (404, "unknown_batch")


def test_hints_reach_the_machine_and_the_worker(rig):
    [image] = rig.images([0.5])
    rig.create([image], hints={image: {"point": [20, 30]}}, instruction="The cat", category="cat")
    rig.settle()
    task = rig.lease()
    assert rig.squares[image].requests[0].point == (20, 30)
    assert (task["hint"]["point"], task["instruction"], task["category"]) == (
        [20, 30],
        "The cat",
        "cat",
    )


def test_a_repeated_creation_makes_one_batch(rig, client):
    request = {"images": rig.images([0.5]), "budget": {"seconds": 54}, "strategy": "fine"}
    first = client.post("/v1/batches", json=request, headers={"Idempotency-Key": "k"}).json
    rig.work()
    rig.backend.redis.delete(*rig.backend.redis.keys("idempotency:*"))  # the gateway died
    second = client.post("/v1/batches", json=request, headers={"Idempotency-Key": "k"}).json
    assert (second["id"], second["spent_seconds"]) == (first["id"], 54)
    assert client.get(f"/v1/batches/{first['id']}/items").json["items"][0]["source"] == "draw"


def test_a_batch_that_was_half_written_is_cleared_away(rig, client, monkeypatch):
    images = rig.images([0.5] * 3)
    monkeypatch.setattr(additions, "CHUNK", 2)
    writes = iter([additions.Additions.to_draft])  # the second chunk meets a dying gateway
    monkeypatch.setattr(additions.Additions, "to_draft", lambda *given: next(writes)(*given))
    client.post("/v1/batches", json={"images": images, "budget": {"seconds": 1}})
    assert client.get("/v1/batches").json["batches"] == []
    assert client.delete(f"/v1/images/{images[0]}").status_code == 409

    rig.pass_time()
    rig.settle()
    assert rig.stored() == ({}, [])
    assert client.delete(f"/v1/images/{images[0]}").status_code == 204


def test_batches_are_listed_newest_first(rig, client):
    images = rig.images([0.5])
    ids = [rig.create(images).id for _ in range(3)]
    first = client.get("/v1/batches?limit=2").json
    second = client.get(f"/v1/batches?limit=2&cursor={first['next']}").json
    assert [batch["id"] for batch in first["batches"] + second["batches"]] == ids[::-1]
    assert second["next"] is None


def test_items_page_in_either_order(rig):
    batch = rig.batch([0.9, 0.2, None, 0.4, 0.8], 0)
    assert names(batch.items(limit=2)) == ["0", "1", "2", "3", "4"]
    assert names(batch.items(limit=2, status="ok")) == ["0", "1", "3", "4"]
    assert names(batch.items(limit=2, order="worst")) == ["2", "1", "3", "4", "0"]
    assert batch.get("/items", limit=5)["next"] is None

    batch.post(f"/items/{batch.images[1]}/accept")
    assert names(batch.items(limit=3, order="worst", status="ok")) == ["3", "4", "0", "1"]


def test_thumbnail_masks_are_small(rig):
    [item] = rig.batch([1.0], 0).items(mask_side=50)
    assert item["mask"]["size"] == [30, 50]
    assert rle.area_and_box(item["mask"]) == (400, (5, 5, 20, 20))


def test_accepting_a_mask_frees_its_money_for_the_next(rig):
    batch = rig.batch([0.2, 0.3], 54)
    task, item = rig.lease(), batch.items()[0]
    path = f"/items/{item['image']}/accept"
    assert error_of(batch.post(path, version=item["version"] - 1)) == (409, "mask_changed")

    assert batch.post(path, version=item["version"]).json["accepted"]
    assert error_of(rig.answer(task)) == (409, "task_withdrawn")
    rig.work()
    assert [item["source"] for item in batch.items()] == ["auto", "draw"]
    assert batch.ledger() == (0, 54)


def test_an_answer_that_has_been_paid_for_is_not_withdrawn(rig):
    batch = rig.batch([0.2], 54)
    rig.answer(rig.lease())
    assert error_of(batch.post(f"/items/{batch.images[0]}/accept")) == (409, "just_answered")
    assert batch.ledger() == (0, 54)


def test_an_image_sent_to_a_person_waits_for_money_and_goes_first(rig):
    batch = rig.batch([0.1, 0.9], 0)
    assert batch.post(f"/items/{batch.images[1]}/send", kind="box").json["waiting"] == "box"
    rig.settle()
    assert batch.get()["notices"]
    assert rig.ask().status_code == 204

    batch.post("/budget", seconds=7)
    [(_, task)] = rig.work()
    assert (task["kind"], task["image"]["id"]) == ("box", batch.images[1])
    history = batch.get(f"/items/{batch.images[1]}")
    assert [version["source"] for version in history["versions"]] == ["auto", "auto", "box"]


@pytest.mark.parametrize("chunk", [2, 250])
def test_deleting_frees_everything_but_what_another_batch_uses(rig, client, monkeypatch, chunk):
    monkeypatch.setattr(batches, "CHUNK", chunk)
    images = rig.images([0.1, 0.2, 0.3])
    keeper = rig.create(images[:1], 0)
    rig.settle()
    before = rig.stored()
    batch = rig.create(images)
    rig.settle()
    batch.post("/links")
    batch.post("/budget", seconds=1)
    rig.answer(rig.lease())
    task = rig.lease()
    assert error_of(client.delete(f"/v1/images/{images[2]}")) == (409, "image_in_use")

    assert client.delete(f"{batch.path}?images=true").json["id"] == batch.id
    assert client.get(batch.path).status_code == 404
    assert error_of(rig.answer(task)) == (404, "unknown_task")
    rig.settle()

    keys, blobs = rig.stored()
    assert (keys.keys(), blobs) == (before[0].keys(), before[1])
    assert [client.get(f"/v1/images/{image}").status_code for image in images] == [200, 404, 404]
    assert keeper.items()[0]["mask"]


def test_every_export_accounts_for_every_image(rig, monkeypatch):
    monkeypatch.setattr(items, "CHUNK", 2)
    batch = rig.batch([0.2, None, 0.9], 54, category="cell")
    rig.work()

    coco = json.loads(batch.export("coco").data)
    assert [image["file_name"] for image in coco["images"]] == ["0.png", "2.png"]
    assert [image["file_name"] for image in coco["unfinished"]] == ["1.png"]
    assert coco["categories"][0]["name"] == "cell"
    drawn, automatic = coco["annotations"]
    assert (drawn["segmentation"], drawn["worker"], automatic["source"]) == (TRUTH, "ann", "auto")

    rows = csv.DictReader(io.StringIO(batch.export("csv").text))
    assert [row["status"] for row in rows] == ["ok", "failed", "ok"]
    archive = zipfile.ZipFile(io.BytesIO(batch.export("png").data))
    assert archive.namelist() == ["masks/0.png", "masks/2.png", "results.csv", "counts.csv"]
    assert len(json.loads(batch.export("label-studio").data)) == 3
    assert batch.export("voc").status_code == 422


def test_totals_for_metrics(rig):
    rig.batch([0.2, 0.4, 0.6], 108)
    assert read_totals(rig.backend.redis).quality == {"predicted": pytest.approx(0.4)}
    rig.answer(rig.lease())
    rig.lease()
    rig.pass_time()
    rig.lease()
    totals = read_totals(rig.backend.redis)
    assert (totals.batches_running, totals.leases_open, totals.leases_expired) == (1, 1, 1)
    assert totals.spent_seconds["work"] == 54


def test_a_top_up_is_given_bare_or_as_a_budget(rig):
    batch = rig.batch([0.2, 0.3], seconds=1)
    assert batch.post("/budget", seconds=10).json["budget_seconds"] == 11
    assert batch.post("/budget", budget={"share": 0.5}).json["budget_seconds"] == 65
    for body in ({}, {"seconds": 1, "budget": {"seconds": 1}}, {"seconds": 1, "share": 1}):
        assert batch.post("/budget", **body).status_code == 422
