"""What the operator decides is what happens."""

import csv
import io

from tests.support.batch_rig import right_answer


def reviews(batch):
    rows = csv.DictReader(io.StringIO(batch.export("csv").text))
    in_coco = [each.get("review", "") for each in batch.export("coco").json["annotations"]]
    assert [row["review"] for row in rows] == in_coco
    return in_coco


def kinds_bought(batch, image):
    tasks = batch.get(f"/items/{image}")["tasks"]
    return [task["kind"] for task in tasks if task["state"] != "withdrawn"]


def test_an_image_sent_to_a_person_is_served_first_although_the_budget_is_all_reserved(rig):
    batch = rig.batch([0.3] * 12 + [0.99], 70, strategy="adaptive")
    assert batch.get()["remaining_seconds"] < 54
    batch.post(f"/items/{batch.images[-1]}/send")
    rig.settle()

    first = rig.lease()
    assert (first["kind"], first["image"]["id"]) == ("draw", batch.images[-1])
    rig.answer(first)
    rig.finish(batch, ann=right_answer)
    assert batch.items()[-1]["source"] == "draw"
    assert reviews(batch) == [""] * 12 + ["sent back"]
    assert 60 < batch.ledger()[1] <= 70


def test_a_request_that_the_budget_cannot_pay_waits_for_a_top_up(rig):
    batch = rig.batch([0.3, 0.4], 30, strategy="adaptive")
    batch.post(f"/items/{batch.images[0]}/send")
    rig.finish(batch, ann=right_answer)
    assert kinds_bought(batch, batch.images[0]) == []
    assert "needs_budget" in batch.get()["notice_codes"]

    batch.post("/budget", seconds=54)
    rig.finish(batch, ann=right_answer)
    assert kinds_bought(batch, batch.images[0]) == ["draw"]


def test_sending_replaces_a_waiting_task_but_lets_one_in_hand_be_finished(rig):
    batch = rig.batch([0.3, 0.3], 14, strategy="adaptive", prices={"pick": 8})
    held = rig.lease()
    busy, (idle,) = held["image"]["id"], set(batch.images) - {held["image"]["id"]}
    for image in (busy, idle, idle):
        assert batch.post(f"/items/{image}/send").json["waiting"] == "draw"
    assert rig.answer(held).status_code == 200
    batch.post("/budget", seconds=108)
    rig.finish(batch, ann=right_answer)
    assert (kinds_bought(batch, busy), kinds_bought(batch, idle)) == (["box", "draw"], ["draw"])


def test_nothing_is_spent_on_an_accepted_mask_unless_it_is_offered_as_gold(rig):
    images = rig.images([0.95] * 8 + [0.4] * 16)
    batch = rig.create(images, 2000, strategy="adaptive", target_quality=0.8, start=False)
    rig.settle()
    for number, image in enumerate(images[:8]):
        batch.post(f"/items/{image}/accept", gold=number == 0)
    batch.post("/start")
    rig.finish(batch, ann=right_answer, bo=right_answer, cy=right_answer)

    assert batch.get()["quality"]["basis"] == "audited"
    assert [bool(kinds_bought(batch, image)) for image in images[:8]] == [True] + [False] * 7
    assert reviews(batch) == ["accepted"] * 8 + [""] * 16


def test_accepting_can_be_undone(rig):
    batch = rig.batch([0.3], 54)
    path = f"/items/{batch.images[0]}"
    batch.post(f"{path}/accept")
    rig.settle()
    assert batch.get()["state"] == "done"

    assert not batch.post(f"{path}/unaccept").json["accepted"]
    rig.finish(batch, ann=right_answer)
    assert (batch.items()[0]["source"], reviews(batch)) == ("draw", [""])


def test_the_plan_says_what_a_target_will_cost_even_if_no_work_is_needed(rig):
    batch = rig.batch([0.95] * 12, 0, strategy="adaptive", start=False)
    foreseen = batch.get("/plan")["target_check_seconds"]
    batch.post("/start", budget={"seconds": 3600}, target_quality=0.8)
    rig.finish(batch, ann=right_answer)

    status = batch.get()
    assert status["spent_by_purpose"]["audit"] == 6 * 54
    assert status["spent_seconds"] == foreseen
    assert (status["reserved_seconds"], status["remaining_seconds"]) == (0, 3600 - foreseen)


def test_a_target_can_be_removed_and_takes_its_audit_with_it(rig):
    batch = rig.batch([0.95] * 12, 700, target_quality=0.8)
    assert batch.ledger() == (6 * 54, 0)
    assert batch.post("/budget", seconds=0, target_quality=None).json["target_quality"] == 0.8
    assert batch.post("/budget", seconds=0, remove_target=True).json["target_quality"] is None
    rig.finish(batch, ann=right_answer)
    assert batch.get()["spent_by_purpose"] == {"work": 648, "redundancy": 0, "gold": 0, "audit": 0}
