"""Whose work stands, followed through HTTP to the export."""

import numpy as np
import pytest

from maskwright.common.masks import rle
from tests.support.batch_rig import TRUTH, right_answer
from tests.support.believing import exported, sees_nothing, sent_for_drawing
from tests.support.squares import rectangle

SPECK = rle.encode(rectangle((0, 0, 4, 5)))


def passes_everything(task):
    return {"mask": task["mask"]} if task["kind"] == "draw" else {"choice": 0}


def workers(batch):
    return {row["worker"]: row for row in batch.get("/workers")["workers"]}


@pytest.mark.parametrize("idler_stays", [False, True])
def test_exact_drawings_stand_although_the_computer_and_an_idler_agree(rig, idler_stays):
    batch = sent_for_drawing(rig, rig.images([0] * 12, predicted=0.95))
    for _ in range(2):
        task = rig.lease("idler")
        rig.on(task, "answer", **passes_everything(task))
    drawings = [rig.lease("careful") for _ in range(10)]
    for task in drawings:
        assert rig.answer(task).status_code == 200

    rig.finish(batch, careful=right_answer, **({"idler": passes_everything} if idler_stays else {}))

    scores, _ = exported(batch)
    assert scores[2:] == [1] * 10
    assert not workers(batch)["careful"]["barred"]


@pytest.mark.parametrize("seed", range(3))
def test_a_worker_who_never_sees_an_object_erases_nothing(rig, seed):
    images = rig.images(np.linspace(0.3, 0.95, 40).tolist())
    batch = rig.create(images, 600, strategy="adaptive", seed=seed)
    rig.finish(batch, blind=sees_nothing, ann=right_answer, bo=right_answer, cy=right_answer)

    scores, rows = exported(batch)
    status, people = batch.get(), workers(batch)
    assert min(scores) >= 0.3
    assert status["quality"]["mean"] == pytest.approx(np.mean(scores), abs=0.1)
    assert status["quality"]["mean"] == pytest.approx(
        np.mean([float(r["quality"]) for r in rows]), abs=1e-3
    )
    assert [name for name in people if people[name]["barred"]] == ["blind"]
    assert "workers_barred" in status["notice_codes"]
    assert {doubt["image"] for doubt in people["blind"]["doubts"]} < set(images)


def test_a_lone_annotator_is_believed_and_the_operator_is_told(rig):
    batch = sent_for_drawing(rig, rig.images([0.9]))
    rig.finish(batch, ann=sees_nothing)
    assert exported(batch)[0] == [0]
    assert "one_annotator" in batch.get()["notice_codes"]


def test_a_drawing_that_is_passed_unchanged_is_an_approval_at_the_price_of_a_pick(rig):
    batch = sent_for_drawing(rig, rig.images([0.6]))
    task = rig.lease("idler")
    rig.on(task, "answer", **passes_everything(task))
    batch.post("/cancel")
    rig.settle()

    (row,) = exported(batch)[1]
    assert (row["source"], row["origin"]) == ("pick", "sam")
    assert float(row["quality"]) < 0.87
    assert batch.ledger() == (0, 3)
    assert workers(batch)["idler"]["payable_seconds"] == 3


def test_a_speck_in_place_of_a_good_mask_is_rated_low_and_then_outvoted(rig):
    batch = sent_for_drawing(rig, rig.images([0.97]))
    rig.on(rig.lease("hasty"), "answer", mask=SPECK)
    rig.settle()
    assert float(exported(batch)[1][0]["quality"]) < 0.3
    assert batch.items()[0]["doubted"]

    batch.post("/budget", seconds=6)
    for newcomer in ("ann", "bo"):
        rig.settle()
        assert rig.ask(newcomer, batch=batch.id).headers["Maskwright-No-Task"] == "wait"
        rig.finish(batch, **{newcomer: right_answer})
    assert exported(batch)[0] == [pytest.approx(0.97)]


def test_small_objects_far_apart_in_a_large_image_do_not_agree(rig):
    shape = (3000, 4000)
    specks = [np.zeros(shape, bool) for _ in range(2)]
    specks[0][100:110, 100:110] = specks[1][2900:2910, 3900:3910] = True
    images = rig.images([0.9] * 5, shape=shape, mask=specks[0])
    batch = rig.create(
        images, 540, strategy="adaptive", target_quality=0.5, trusted_workers=["ann"]
    )
    elsewhere = {"mask": rle.encode(specks[1])}
    rig.finish(batch, ann=lambda task: {"choice": 0} if task["kind"] == "pick" else elsewhere)

    audits = [
        task for item in rig.stored_items(batch) for task in item.tasks if task.purpose == "audit"
    ]
    assert [task.observations[0].observed for task in audits] == [0] * 5
    assert {each["bbox"][0] for each in batch.export("coco").json["annotations"]} == {3900}


def test_the_operator_can_bar_a_worker_and_restore_them_with_their_work(rig):
    batch = sent_for_drawing(rig, rig.images([0.3] * 3), control={"second_opinions": False})
    rig.finish(batch, ann=right_answer)

    assert batch.post("/workers/bar", worker="ann").json["workers"][0]["barred"]
    rig.settle()
    assert exported(batch)[0] == [0.3] * 3
    (answer,) = batch.get(f"/items/{batch.images[0]}")["tasks"][0]["answers"]
    assert (answer["set_aside"], answer["mask"]) == (True, TRUTH)
    assert workers(batch)["ann"]["payable_seconds"] == 162

    batch.post("/workers/restore", worker="ann")
    rig.settle()
    assert exported(batch)[0] == [1] * 3
    assert (batch.get()["state"], workers(batch)["ann"]["ruling"]) == ("done", "restored")
    assert batch.post("/workers/restore", worker="nobody").status_code == 404


def test_the_operator_can_put_back_one_mask(rig):
    batch = sent_for_drawing(rig, rig.images([0.9]))
    rig.finish(batch, ann=sees_nothing)
    path = f"/items/{batch.images[0]}/restore"
    assert batch.post(path, version=9).status_code == 409
    assert batch.post(path, version=1).json["accepted"]
    assert exported(batch)[0] == [0.9]


def test_with_scoring_off_nobody_is_tested_or_barred(rig):
    images = rig.images(np.linspace(0.3, 0.95, 40).tolist())
    batch = rig.create(images, 600, strategy="adaptive", control={"score_workers": False})
    rig.finish(batch, blind=sees_nothing, ann=right_answer, bo=right_answer, cy=right_answer)
    assert batch.get()["spent_by_purpose"]["gold"] == 0
    assert not any(row["barred"] for row in workers(batch).values())


def test_the_headline_is_the_mean_of_the_rows_and_the_exports_after_every_answer(rig):
    images = rig.images(np.linspace(0.1, 0.9, 12).tolist(), predicted=0.85)
    batch = rig.create(images, 2000, strategy="adaptive", target_quality=0.8, audit_size=5)
    rig.settle()
    assert batch.get()["quality"]["checked_images"] == 0
    assert "not_checked" in batch.get()["notice_codes"]
    seen = set()

    def compare_then_answer(task):
        mean, rows = batch.get()["quality"]["mean"], [item["quality"] for item in batch.items()]
        assert mean == pytest.approx(np.mean(rows), abs=1e-6)
        assert [float(row["quality"]) for row in exported(batch)[1]] == pytest.approx(
            rows, abs=1e-3
        )
        coco = [each["quality"] for each in batch.export("coco").json["annotations"]]
        assert coco == pytest.approx(rows, abs=1e-3)
        assert [item["quality"] for item in batch.items(order="worst", limit=7)] == pytest.approx(
            sorted(rows), abs=1e-5
        )
        seen.add(round(mean, 4))
        return right_answer(task)

    rig.finish(batch, ann=compare_then_answer)
    compare_then_answer({"kind": "box"})
    status = batch.get()
    assert len(seen) > 10
    assert (status["quality"]["basis"], "not_checked" in status["notice_codes"]) == (
        "audited",
        False,
    )


def test_even_a_tiny_budget_has_a_random_image_checked(rig):
    batch = rig.batch([0.95] * 30, 3, strategy="adaptive")
    rig.finish(batch, ann=right_answer)
    assert batch.get()["quality"]["checked_images"] == 1
