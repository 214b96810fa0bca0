"""Items that fail or wait, and how they are finished."""

import pytest

from maskwright.allocator.store import additions
from maskwright.common.errors import ModelUnavailable
from maskwright.predictor import tasks as predictor
from tests.support.batch_rig import error_of
from tests.support.objects import CAT, DOG, fail, runs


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
