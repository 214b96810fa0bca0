"""Label Studio's tasks follow their leases as these are kept, lapse and end."""

import pytest

from maskwright.clients.label_studio import bridge
from tests.clients.label_studio.job import DRAW_SECONDS, DRAWING
from tests.support.studio import EMAIL


def test_leases_and_picture_links_are_kept_alive(job, clock, monkeypatch):
    batch = job.add_batch([0.2])
    (before,) = job.start(ahead=1)
    job.step()
    job.rig.pass_time()
    assert batch.get()["tasks"]["leased"] == 0
    clock.ahead += bridge.RELINK_SECONDS + 1
    monkeypatch.setattr("maskwright.gateway.images.urls.time", clock)
    job.step()
    assert batch.get()["tasks"]["leased"] == 1
    (after,) = job.tasks()
    assert after["data"]["image"] != before["data"]["image"]
    assert job.rig.client.get(after["data"]["image"]).status_code == 200


def test_a_lapsed_lease_that_comes_back_goes_to_the_same_task(job):
    batch = job.add_batch([0.2])
    (task,) = job.start()
    job.step()
    job.rig.pass_time()
    job.step()
    assert job.tasks()[0]["meta"]["lease"] != task["meta"]["lease"]
    job.studio.annotate(task, DRAWING)
    job.start()
    assert (job.statuses(), batch.ledger()) == (["accepted"], (0, DRAW_SECONDS))


def test_a_task_that_went_to_someone_else_is_withdrawn_and_work_on_it_is_late(job):
    batch = job.add_batch([0.2])
    (task,) = job.start()
    job.rig.pass_time()
    bobs = job.rig.lease("bob")
    job.step()
    (withdrawn,) = job.tasks("withdrawn")
    assert withdrawn["cancelled_annotations"] == 1
    assert withdrawn.get("is_labeled", True)  # so the real one no longer offers it
    job.studio.annotate(task, DRAWING)
    job.step()
    job.rig.answer(bobs)
    late = {row["worker"]: row["late_answers"] for row in batch.get("/workers")["workers"]}
    assert (job.statuses(), late) == (["late"], {"bob": 0, EMAIL: 1})
    assert batch.ledger() == (0, DRAW_SECONDS)


@pytest.mark.parametrize("ending", ["cancel", "delete"])
def test_an_ended_batch_leaves_no_open_task(offline_job, ending):
    batch = offline_job.add_batch([0.2] * 2)
    offline_job.start(ahead=2)
    offline_job.step()
    batch.post("/cancel") if ending == "cancel" else batch.client.delete(batch.path)
    offline_job.rig.settle()
    assert offline_job.step()
    assert offline_job.statuses() == ["withdrawn"] * 2
    assert ending == "delete" or batch.ledger() == (0, 0)
