"""The tasks check, click and find: what they show, cost and change."""

import io

import numpy as np
import pytest
from PIL import Image

from maskwright.allocator import tasks
from maskwright.allocator.model.plan import Directive, Plan, Report
from maskwright.allocator.store.batches import BatchRecords
from maskwright.allocator.store.edits.items import ItemEdits
from maskwright.common.masks import rle
from tests.support.batch_rig import error_of
from tests.support.fields import COLOURS, SHAPE, Fields, assert_sums_hold, exported

EMPTY = rle.encode(np.zeros(SHAPE, bool))


@pytest.fixture
def rig(backend, client, monkeypatch):
    return Fields(backend, client, monkeypatch)


def asked(rig, monkeypatch, kind, images=1):
    """A batch of right masks, each with a task of this kind, for which nothing else is bought."""
    monkeypatch.setattr(tasks, "plan", lambda *_: Plan([], Report(), False, 0, False))
    ids = rig.images(images)
    batch = rig.create(ids, strategy="adaptive", annotations=rig.examples(ids)["annotations"])
    rig.settle()
    direct(rig, batch, rig.stored_items(batch), "buy", kind)
    return batch


def direct(rig, batch, items, *directive):
    edits = ItemEdits(rig.backend, BatchRecords(rig.backend).get(batch.id))
    edits.follow([Directive(item.index, item.revision, *directive) for item in items])


def test_checks_come_in_grids_priced_by_the_object(rig, monkeypatch):
    batch = asked(rig, monkeypatch, "check", images=5)
    first, second = rig.lease(), rig.lease()
    assert [(len(t["objects"]), t["price_seconds"]) for t in (first, second)] == [
        (24, 43.2),
        (6, 10.8),
    ]
    assert batch.ledger() == (54, 0)

    good, poor, wrong = (each["id"] for each in second["objects"][:3])
    verdicts = rig.right_answer(second)["verdicts"] | {poor: "poor", wrong: "wrong"}
    for _ in range(2):
        assert rig.on(second, "answer", verdicts=verdicts, seconds=12).status_code == 200
    assert error_of(rig.answer(second)) == (409, "already_answered")
    rig.settle()
    rows = {row["id"]: row for row in batch.items()}
    assert rows[poor]["quality"] < rows[good]["quality"]
    assert [row["id"] for row in batch.items(removed=True)] == [wrong]
    assert len(exported(batch)[batch.images[4]]) == 5
    assert (batch.ledger(), batch.get()["timings"]) == (
        (43.2, 10.8),
        {"check": {"count": 6, "mean_seconds": 2}},
    )
    assert_sums_hold(rig, batch)


def test_a_crop_shows_its_object(rig, monkeypatch):
    asked(rig, monkeypatch, "check")
    shown = rig.lease()["objects"][1]
    visitor, (x, y, width, height) = rig.client.application.test_client(), shown["view"]
    crop = np.asarray(Image.open(io.BytesIO(visitor.get(shown["crop_url"]).data)))
    inside = rle.decode(shown["mask"])[y : y + height, x : x + width]
    assert inside.sum() == rle.decode(shown["mask"]).sum()
    assert np.abs(crop[inside].mean(axis=0) - COLOURS[shown["category"]]).max() < 8
    link = shown["crop_url"].partition("&view")[0]
    assert visitor.get(f"{link}&view=150,0,20,20").status_code == 422
    assert visitor.get(f"{link}0&view=0,0,20,20").status_code == 403


def test_a_check_needs_one_verdict_for_each_object(rig, monkeypatch):
    asked(rig, monkeypatch, "check")
    task = rig.lease()
    verdicts, before = rig.right_answer(task)["verdicts"], rig.stored()
    for body, code in [
        ({"verdicts": dict(list(verdicts.items())[1:])}, "missing_verdict"),
        ({"verdicts": verdicts | {"other": "good"}}, "unknown_object"),
        ({"no_object": True}, "wrong_answer_kind"),
        ({"mask": EMPTY}, "wrong_answer_kind"),
    ]:
        assert error_of(rig.on(task, "answer", **body)) == (422, code)
    assert rig.stored() == before


def test_a_check_is_withdrawn_whole_unless_someone_holds_it(rig, monkeypatch):
    batch = asked(rig, monkeypatch, "check")
    assert batch.post(f"/items/{batch.id}-2/accept").status_code == 200
    assert (batch.ledger(), {row["waiting"] for row in batch.items()}) == ((0, 0), {None})

    direct(rig, batch, rig.stored_items(batch)[3:], "buy", "check")
    direct(rig, batch, rig.stored_items(batch)[3:], "give_up")
    assert [item.unstaffed for item in rig.stored_items(batch)[3:]] == [True] * 3

    direct(rig, batch, rig.stored_items(batch)[:2], "buy", "check")
    task = rig.lease()
    assert batch.post(f"/items/{batch.id}-0/accept").json["accepted"]
    verdicts = {each["id"]: "wrong" for each in task["objects"]}
    assert rig.on(task, "answer", verdicts=verdicts).status_code == 200
    rig.settle()
    assert [row["removed"] for row in batch.items()[:2]] == [False, True]
    assert batch.ledger() == (0, 3.6)
    assert_sums_hold(rig, batch)


def test_a_late_check_is_paid_and_kept_with_each_item(rig, monkeypatch):
    batch = asked(rig, monkeypatch, "check")
    slow = rig.lease("slow")
    rig.pass_time()
    assert rig.answer(rig.lease("quick")).status_code == 200
    assert error_of(rig.answer(slow)) == (409, "task_taken")
    rig.settle()
    assert batch.get()["late_seconds"] == 10.8
    [task] = batch.get(f"/items/{batch.id}-4")["tasks"]
    assert [(a["worker"], a["late"], a["choice"]) for a in task["answers"]] == [
        ("quick", False, 0),
        ("slow", True, 0),
    ]


def test_a_click_is_charged_for_what_was_done(rig, monkeypatch):
    batch, click = asked(rig, monkeypatch, "click"), [5.5, 5.5, 1]
    assert batch.ledger() == (6 * 15, 0)
    for given, seconds in [
        ({"clicks": [click, [1, 1, 0]]}, 6),
        ({"clicks": [click] * 9}, 15),
        ({"clicks": [click], "box": [1, 1, 9, 9]}, 9),
        ({}, 15),
        ({"clicks": [click] * 3, "mask": "as shown"}, 3),
        ({"no_object": True, "mask": None}, 3),
    ]:
        task, spent = rig.lease(), batch.ledger()[1]
        assert (task["allowance_seconds"], task["prices"]["click"]) == (15, 3)
        body = {"mask": rle.encode(np.roll(rle.decode(task["mask"]), 2, axis=0))} | given
        body["mask"] = task["mask"] if body["mask"] == "as shown" else body["mask"]
        assert rig.on(task, "answer", **body).status_code == 200
        rig.settle()
        assert batch.ledger()[1] - spent == seconds
    assert batch.ledger()[0] == 0
    assert sum(task.price_ms for item in rig.stored_items(batch) for task in item.tasks) == 51_000
    first = rig.truth[batch.images[0]][0].mask
    assert exported(batch)[batch.images[0]][0]["segmentation"] == rle.encode(
        np.roll(first, 2, axis=0)
    )


def a_find(rig):
    """It shows five discs and a ghost, and lacks a disc."""
    batch = rig.batch(2, examples=1, kinds=["find"], control={"gold_share": 0})
    return batch, rig.lease()


def test_a_find_is_charged_for_each_action(rig):
    batch, task = a_find(rig)
    assert task["price_seconds"] == 5 + 6 * 0.5 + task["allowance_seconds"]
    assert not {"purpose", "hidden"} & set(task)
    answer = rig.right_answer(task)
    kept = next(each for each in task["objects"] if each["id"] not in answer["remove"])
    answer["relabel"] = {kept["id"]: kept["category"]}  # which changes nothing
    for _ in range(2):
        assert rig.on(task, "answer", **answer).status_code == 200
    assert error_of(rig.on(task, "answer")) == (409, "already_answered")
    assert batch.ledger() == (0, 5 + 3 + 3 + 3)
    rig.settle()
    image = batch.get(f"/images/{batch.images[1]}")
    assert (image["looked_over_by"], image["objects"], image["looked_over"]) == (["ann"], 6, True)
    assert [(each["removed"], each["relabelled"], each["added"]) for each in image["finds"]] == [
        (1, 0, 1)
    ]


def test_work_beyond_a_finds_allowance_is_kept_but_not_charged(rig):
    batch, task = a_find(rig)
    drawn = [disc.marked for disc in rig.truth[task["image"]["id"]]]
    assert rig.on(task, "answer", add=drawn).status_code == 200
    assert batch.ledger() == (0, task["price_seconds"])
    rig.settle()
    masks = [each["segmentation"] for each in exported(batch)[task["image"]["id"]]]
    assert all(each["mask"] in masks for each in drawn)


def test_a_bad_find_names_its_fault_and_changes_nothing(rig):
    batch, task = a_find(rig)
    disc, before = rig.truth[task["image"]["id"]][0].marked, rig.stored()
    shown, stranger = task["objects"][0]["id"], f"{batch.id}-0"
    for body, code in [
        ({"remove": [stranger]}, "unknown_object"),
        ({"add": [disc | {"replaces": stranger}]}, "unknown_object"),
        ({"relabel": {shown: "blue"}}, "unknown_category"),
        ({"add": [{"mask": disc["mask"]}]}, "unknown_category"),
        ({"add": [disc, disc | {"mask": EMPTY}]}, "empty_mask"),
        ({"add": [disc | {"mask": rle.encode(np.ones((4, 4), bool))}]}, "wrong_mask_size"),
        ({"add": [disc] * 1001}, "invalid_input"),
        ({"mask": disc["mask"]}, "wrong_answer_kind"),
    ]:
        assert error_of(rig.on(task, "answer", **body)) == (422, code)
    assert rig.stored() == before


def test_a_late_find_is_paid_for_what_was_done(rig):
    batch, slow = a_find(rig)
    rig.pass_time()
    assert rig.on(rig.lease("quick"), "answer").status_code == 200
    assert error_of(rig.answer(slow)) == (409, "task_taken")
    assert (batch.get()["late_seconds"], batch.ledger()[1]) == (14, 8)
    rig.settle()
    finds = batch.get(f"/images/{slow['image']['id']}")["finds"]
    assert [(each["worker"], each["late"]) for each in finds] == [("quick", False), ("ann", True)]
