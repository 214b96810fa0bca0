import csv
import io

import numpy as np
import pytest

from maskwright.common.masks import rle
from tests.support.batch_rig import TRUTH, error_of, right_answer
from tests.support.squares import ELSEWHERE, SHAPE, part_of_object, rectangle

OTHER = rle.encode(rectangle(ELSEWHERE))


def task_of_kind(rig, kind):
    batch = rig.batch([0.5], 0, strategy="adaptive")
    batch.post(f"/items/{batch.images[0]}/send", kind=kind)
    batch.post("/budget", seconds=batch.get()["prices"][kind])
    rig.settle()
    return batch, rig.lease()


def lease_many(rig, headers=None, **request):
    return rig.client.post("/v1/tasks/lease-many", json=request, headers=headers).json["tasks"]


def test_tasks_come_worst_first_with_the_best_mask_so_far(rig):
    rig.batch([0.6, 0.2])
    first, second = rig.lease(), rig.lease()
    assert first["mask"] == rle.encode(part_of_object(0.2))
    assert second["candidates"] == [rle.encode(part_of_object(0.6))]
    assert (first["image"]["height"], first["image"]["width"]) == SHAPE


def test_no_task_says_whether_to_ask_again(rig):
    batch = rig.batch([0.2])
    task = rig.lease()
    for request in ({}, {"batch": batch.id}):
        assert rig.ask(**request).headers["Maskwright-No-Task"] == "wait"
    rig.answer(task)
    rig.settle()
    for request in ({}, {"batch": batch.id}):
        assert rig.ask(**request).headers["Maskwright-No-Task"] == "finished"
    assert error_of(rig.ask(batch="nothing")) == (404, "unknown_batch")


def test_a_lease_can_be_narrowed_to_a_batch_or_to_kinds(rig):
    older, newer = rig.batch([0.2, 0.3]), rig.batch([0.2, 0.3], strategy="coarse")
    assert rig.lease()["batch"] == older.id
    assert rig.lease(batch=newer.id)["kind"] == "outline"
    assert rig.lease(kinds=["box", "outline"])["batch"] == newer.id
    assert rig.ask(kinds=["pick"]).status_code == 204


def test_an_answer_counts_once(rig):
    batch = rig.batch([0.2])
    task = rig.lease()
    for seconds in (30, 31):
        assert rig.answer(task, seconds=seconds).status_code == 200
        rig.settle()
    before = rig.stored()

    assert error_of(rig.on(task, "answer", mask=OTHER)) == (409, "already_answered")
    assert rig.stored() == before
    assert batch.ledger() == (0, 54)
    assert batch.get()["timings"] == {"draw": {"count": 1, "mean_seconds": 30}}


def test_an_expired_lease_holds_until_someone_else_takes_the_task(rig):
    batch = rig.batch([0.2, 0.3])
    answered, renewed = rig.lease(), rig.lease()
    rig.pass_time()
    assert batch.get()["tasks"] == {"open": 2, "leased": 0, "answered": 0}

    assert rig.answer(answered).status_code == 200
    renewal = rig.on(renewed, "renew").json
    assert renewal["expires_at"] > renewed["expires_at"]
    assert f"/v1/images/{renewed['image']['id']}/display?" in renewal["image_url"]
    assert rig.ask("bob").status_code == 204


def test_a_lease_expires_with_no_sweeper(rig):
    rig.batch([0.2], lease_seconds=1e-6)
    assert rig.lease("ann")["id"] == rig.lease("bob")["id"]


def test_late_work_is_kept_and_payable_but_not_charged(rig):
    batch = rig.batch([0.2], hourly_rate=20)
    slow = rig.lease("=slow()")
    rig.pass_time()
    quick = rig.lease("quick")

    assert error_of(rig.on(slow, "renew")) == (409, "task_taken")
    for _ in range(2):
        assert error_of(rig.on(slow, "answer", mask=OTHER, seconds=400)) == (409, "task_taken")
    assert rig.answer(quick, seconds=40).status_code == 200
    rig.settle()

    assert batch.ledger() == (0, 54)
    item = batch.get(f"/items/{batch.images[0]}")
    kept = [(one["worker"], one["late"], one["mask"]) for one in item["tasks"][0]["answers"]]
    assert kept == [("quick", False, TRUTH), ("=slow()", True, OTHER)]
    assert item["mask"] == TRUTH
    columns = ("worker", "answers", "late_answers", "payable_seconds", "payment", "real_seconds")
    rows = csv.DictReader(io.StringIO(batch.export("payments").text))
    assert [tuple(row[column] for column in columns) for row in rows] == [
        ("'=slow()", "0", "1", "54.0", "0.3", "400.0"),
        ("quick", "1", "0", "54.0", "0.3", "40.0"),
    ]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (0, 1)])
def test_a_worker_who_answers_several_leases_on_one_task_is_paid_once(rig, order):
    batch, leases = rig.batch([0.2]), []
    for _ in range(3):
        rig.pass_time()
        leases.append(rig.lease("ann"))
    for number in order:
        assert rig.answer(leases[number]).status_code == (200 if number == 2 else 409)
    [ann] = batch.get("/workers")["workers"]
    assert (ann["payable_seconds"], ann["charged_seconds"]) == (54, 54 * (2 in order))


def test_null_stands_for_a_field_that_is_left_out(rig):
    options = ("strategy", "lease_seconds", "instruction", "category", "hints", "start")
    batch = rig.batch([0.2], **dict.fromkeys(options))
    assert [batch.get()[name] for name in options[:4]] == ["adaptive", 300, "", "object"]
    task = rig.lease(batch=None, kinds=None)
    nulls = dict.fromkeys(("worker", "seconds", "choice", "box", "polygons", "mask", "no_object"))
    assert rig.on(task, "answer", **nulls | right_answer(task)).status_code == 200
    assert batch.ledger()[1] == task["price_seconds"]


def test_a_released_task_goes_to_the_back(rig):
    rig.batch([0.2, 0.3])
    task = rig.lease()
    for _ in range(2):
        assert rig.on(task, "release").status_code == 200
    assert error_of(rig.answer(task)) == (409, "lease_released")
    assert rig.lease()["id"] != task["id"]
    assert rig.lease()["id"] == task["id"]


@pytest.mark.parametrize(
    ("kind", "answer", "code"),
    [
        ("draw", {}, "invalid_input"),
        ("draw", {"mask": TRUTH, "no_object": True}, "invalid_input"),
        ("draw", {"mask": TRUTH, "seconds": -1}, "invalid_input"),
        ("draw", {"box": [1, 1, 5, 5]}, "wrong_answer_kind"),
        ("draw", {"choice": None}, "wrong_answer_kind"),
        ("draw", {"mask": {"size": [100, 60], "counts": [6000]}}, "wrong_mask_size"),
        ("draw", {"mask": {"size": [60, 100], "counts": [10, 20]}}, "invalid_mask"),
        ("outline", {"polygons": [[[1, 1], [5, 5]]]}, "invalid_input"),
        ("outline", {"polygons": [[[0.1, 0.1], [0.4, 0.1], [0.4, 0.4]]]}, "invalid_polygon"),
        ("box", {"box": [100, 0, 5, 5]}, "invalid_box"),
        ("box", {"box": [5, 5, 0, 5]}, "invalid_box"),
        ("pick", {"choice": 2}, "invalid_choice"),
        ("pick", {"choice": True}, "invalid_input"),
    ],
)
def test_a_bad_answer_changes_nothing(rig, kind, answer, code):
    _, task = task_of_kind(rig, kind)
    before = rig.stored()
    assert error_of(rig.on(task, "answer", **answer)) == (422, code)
    assert rig.stored() == before
    assert rig.answer(task).status_code == 200


def test_only_a_real_lease_opens_a_task(rig):
    rig.batch([0.2, 0.3])
    task, other = rig.lease(), rig.lease()
    assert error_of(rig.answer(task | {"lease": other["lease"]})) == (409, "unknown_lease")
    assert error_of(rig.answer(task | {"id": "nothing"})) == (404, "unknown_task")


RING_WITH_HOLE = [
    [[10, 10], [50, 10], [50, 50], [10, 50]],
    [[20, 20], [30, 20], [30, 30], [20, 30]],
]


@pytest.mark.parametrize(
    ("kind", "answer", "expected"),
    [
        ("pick", {"choice": 1}, rectangle(ELSEWHERE)),
        ("pick", {"choice": None}, part_of_object(0.5)),
        ("box", {"box": [-5, 50, 20, 30], "choice": None}, rectangle((0, 50, 15, 10))),
        ("box", {"no_object": True}, np.zeros(SHAPE, bool)),
        ("draw", {"mask": {"size": SHAPE, "counts": [6000]}}, np.zeros(SHAPE, bool)),
        (
            "draw",
            {"polygons": RING_WITH_HOLE},
            rectangle((10, 10, 40, 40)) ^ rectangle((20, 20, 10, 10)),
        ),
    ],
)
def test_each_form_of_answer_makes_its_mask(rig, kind, answer, expected):
    batch, task = task_of_kind(rig, kind)
    assert rig.on(task, "answer", **answer).status_code == 200
    rig.settle()
    assert batch.items()[0]["mask"] == rle.encode(expected)


def test_a_platform_can_name_the_worker_when_it_answers(rig):
    batch = rig.batch([0.2, 0.3, 0.4])
    tasks = lease_many(rig, {"Idempotency-Key": "k"}, count=2, lease_seconds=86_400)
    rig.backend.redis.delete(*rig.backend.redis.keys("idempotency:*"))  # the gateway died
    again = lease_many(rig, {"Idempotency-Key": "k"}, count=2, lease_seconds=86_400)
    assert [task["lease"] for task in again] == [task["lease"] for task in tasks]
    rig.pass_time()
    assert batch.get()["tasks"] == {"open": 1, "leased": 2, "answered": 0}

    rig.answer(tasks[0], worker="Zoë 图")
    rig.answer(tasks[1])
    rig.answer(rig.lease("ann"), worker="someone else")
    assert [row["worker"] for row in batch.get("/workers")["workers"]] == ["", "Zoë 图", "ann"]


def test_redundancy_never_gives_a_worker_the_same_image_twice(rig):
    batch = rig.batch([0.2, 0.3, 0.4], control={"redundancy": 3})
    done = rig.work("ann", "bob", "cy")
    assert len(done) == len({(worker, task["image"]["id"]) for worker, task in done}) == 9
    assert batch.get()["spent_by_purpose"] == {
        "work": 162,
        "redundancy": 324,
        "gold": 0,
        "audit": 0,
    }
    assert {item["origin"] for item in batch.items()} == {"consensus"}


def test_a_second_worker_is_not_awaited_for_ever(rig):
    batch = rig.batch([0.2], control={"redundancy": 2})
    rig.answer(rig.lease("ann"))
    rig.ask("bob")  # who then leaves
    rig.settle()
    assert rig.ask("ann").status_code == 204
    assert batch.ledger() == (54, 54)

    rig.pass_time()
    rig.settle()
    assert (batch.get()["state"], batch.ledger()) == ("done", (0, 54))


def test_a_platform_cannot_pass_off_the_same_worker_as_a_second(rig):
    batch = rig.batch([0.2], control={"redundancy": 2})
    rig.answer(rig.lease("ann"))
    rig.ask("bob")
    rig.settle()

    [task] = lease_many(rig, count=5)
    assert error_of(rig.answer(task, worker="ann")) == (409, "same_worker")
    assert lease_many(rig, count=5) == []
    assert rig.answer(rig.lease("bob")).status_code == 200
    assert batch.ledger() == (0, 108)


def test_an_audit_goes_to_the_trusted_and_shows_no_mask(rig):
    options = {"target_quality": 0.5, "audit_size": 6, "trusted_workers": ["expert"]}
    batch = rig.batch([0.9] * 12, strategy="adaptive", **options)
    assert "draw" not in {task["kind"] for _, task in rig.work("ann")}

    audits = [task for _, task in rig.work("expert")]
    assert [(task["kind"], task["candidates"], task["mask"]) for task in audits] == [
        ("draw", [], None)
    ] * 6
    status = batch.get()
    assert (status["quality"]["basis"], status["spent_by_purpose"]["audit"]) == ("audited", 324)


def test_gold_finds_out_a_careless_worker(rig):
    images = rig.images([0.2] * 16)
    gold = dict.fromkeys(images[:6], TRUTH)
    batch = rig.create(images, gold=gold, control={"gold_share": 0.3})
    for _ in range(12):
        rig.settle()
        if (reply := rig.ask("careless")).status_code == 200:
            wrong = {"choice": 0} if reply.json["kind"] == "pick" else {"mask": OTHER}
            assert rig.on(reply.json, "answer", **wrong).status_code == 200
        if (reply := rig.ask("ann")).status_code == 200:
            rig.answer(reply.json)

    assert batch.get()["spent_by_purpose"]["gold"] > 0
    barred = {row["worker"]: row["barred"] for row in batch.get("/workers")["workers"]}
    assert barred == {"ann": False, "careless": True}
    assert rig.ask("careless", batch=batch.id).headers["Maskwright-No-Task"] == "finished"


def test_a_planted_task_that_is_abandoned_does_not_hold_the_batch_up(rig):
    images = rig.images([0.2] * 3)
    batch = rig.create(images, gold={images[0]: TRUTH}, control={"second_opinions": False})
    rig.settle()
    rig.answer(rig.lease("ann"))
    rig.settle()
    assert rig.lease("ann")["image"]["id"] == images[0]
    rig.answer(rig.lease("bo"))
    rig.settle()
    assert batch.get()["state"] == "running"

    rig.pass_time()
    rig.settle()
    assert (batch.get()["state"], batch.ledger()) == ("done", (0, 108))


def test_a_worker_reclaims_their_own_leases_and_is_paid_once(rig):
    batch = rig.batch([0.2, 0.3])
    left_behind, _ = rig.lease(worker="ann"), rig.lease(worker="bob")
    assert rig.ask(worker="cy", batch=batch.id, reclaim=True).status_code == 204
    assert rig.ask(worker="ann", batch=batch.id).status_code == 204

    again = rig.lease(worker="ann", batch=batch.id, reclaim=True)
    assert again["id"] == left_behind["id"]
    assert error_of(rig.answer(left_behind)) == (409, "task_taken")
    assert rig.answer(again).status_code == 200
    owed = {row["worker"]: row["payable_seconds"] for row in batch.get("/workers")["workers"]}
    assert owed["ann"] == again["price_seconds"]


def test_a_typed_name_is_spelt_as_the_batch_has_it(rig):
    batch = rig.batch([0.2])
    rig.lease(worker="Zoë Lee")

    def spelt(typed):
        return rig.client.post("/v1/tasks/worker", json={"worker": typed, "batch": batch.id}).json

    assert spelt("zoe\u0308  LEE") == {"worker": "Zoë Lee"}
    assert spelt("Zoe Lee") == {"worker": "Zoe Lee"}
