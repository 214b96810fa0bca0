"""One person's word against another's, and teams too small to settle it."""

import pytest

from maskwright.common.masks import rle
from tests.support.batch_rig import TRUTH, right_answer
from tests.support.believing import exported, sees_nothing, sent_for_drawing
from tests.support.squares import ELSEWHERE, rectangle

TEAM = dict.fromkeys(["bob", "cy", "di"], right_answer)


def erased_while_bob_is_away(rig):
    batch = rig.batch([0.6] * 4, 900, strategy="adaptive")
    rig.ask("bob", kinds=["outline"])
    rig.finish(batch, liar=sees_nothing)
    assert "too_few_workers" in batch.get()["notice_codes"]
    return batch


def test_a_doubt_that_nobody_came_for_is_settled_when_they_return(rig):
    batch = erased_while_bob_is_away(rig)
    rig.ask("bob", batch=batch.id)
    rig.finish(batch, **TEAM)
    assert exported(batch)[0] == [1] * 4


def test_a_top_up_offers_such_a_doubt_again(rig):
    batch = erased_while_bob_is_away(rig)
    batch.post("/budget", seconds=1)
    rig.work(*TEAM)
    assert exported(batch)[0] == [1] * 4


def test_asking_without_ever_helping_keeps_no_batch_open(rig):
    batch = erased_while_bob_is_away(rig)
    for _ in range(3):
        rig.ask("bob", batch=batch.id, kinds=["outline"])
        rig.finish(batch, liar=sees_nothing)
    rig.ask("bob", batch=batch.id, kinds=["outline"])
    assert batch.get()["state"] == "done"


@pytest.mark.parametrize("order", [1, -1])
def test_drawings_of_different_objects_are_a_dispute_that_a_third_person_settles(rig, order):
    batch = sent_for_drawing(rig, rig.images([0.2]), 900, control={"redundancy": 2})
    for worker, mask in [("ann", TRUTH), ("ed", rle.encode(rectangle(ELSEWHERE)))][::order]:
        rig.on(rig.lease(worker), "answer", mask=mask)
        rig.settle()
    (item,) = batch.items()
    assert (item["origin"], item["quality"] < 0.6) == ("person", True)

    rig.ask("bob", batch=batch.id, kinds=["outline"])
    rig.finish(batch, **TEAM)
    assert exported(batch)[0] == [1]
    assert batch.items()[0]["quality"] > 0.9


@pytest.mark.parametrize(("third", "score"), [(right_answer, 1), (sees_nothing, 0)])
def test_no_object_replaces_a_drawing_only_once_it_is_backed(rig, third, score):
    batch = sent_for_drawing(rig, rig.images([0.3]), 900)
    rig.finish(batch, ann=right_answer)
    batch.post(f"/items/{batch.images[0]}/send")
    rig.finish(batch, ed=sees_nothing)
    assert exported(batch)[0] == [1]

    rig.ask("bob", batch=batch.id)
    rig.finish(batch, bob=third)
    assert exported(batch)[0] == [score]


def test_a_dab_on_a_mask_that_was_sent_back_is_judged_by_someone_else(rig):
    batch = sent_for_drawing(rig, rig.images([0], predicted=0.9), 900)
    task = rig.lease("idler")
    dabbed = rle.decode(task["mask"])
    dabbed[0, :3] = True
    rig.on(task, "answer", mask=rle.encode(dabbed))
    rig.settle()
    assert batch.get(f"/items/{batch.images[0]}")["doubted"]

    rig.ask("bob", batch=batch.id, kinds=["outline"])
    rig.finish(batch, **TEAM)
    assert exported(batch)[0] == [1]


@pytest.mark.parametrize(("redundancy", "team"), [(2, "ab"), (2, "abc"), (3, "abc")])
def test_a_small_team_mends_the_masks_that_all_of_it_has_refused(rig, redundancy, team):
    batch = rig.batch([0.3] * 6, strategy="adaptive", control={"redundancy": redundancy})
    rig.finish(batch, **dict.fromkeys(team, right_answer))
    assert exported(batch)[0] == [1] * 6

    batch.post(f"/items/{batch.images[0]}/send")
    rig.settle()
    assert rig.lease("a")["kind"] == "draw"


def test_a_bar_that_came_while_a_mask_was_accepted_holds_once_that_is_undone(rig):
    batch = rig.batch([0.8], 54)
    path = f"/items/{batch.images[0]}"
    rig.finish(batch, ed=lambda task: {"mask": rle.encode(rectangle(ELSEWHERE))})
    batch.post(f"{path}/accept")
    batch.post("/workers/bar", worker="ed")
    rig.settle()
    assert exported(batch)[0] == [0]

    batch.post(f"{path}/unaccept")
    rig.settle()
    assert exported(batch)[0] == [pytest.approx(0.8, abs=0.02)]


def test_restoring_a_worker_keeps_a_newer_request(rig):
    batch = sent_for_drawing(rig, rig.images([0.3]))
    rig.work("ann")
    batch.post("/workers/bar", worker="ann")
    rig.settle()
    batch.post(f"/items/{batch.images[0]}/send", kind="box")
    batch.post("/workers/restore", worker="ann")
    rig.settle()
    assert batch.items()[0]["waiting"] == "box"
