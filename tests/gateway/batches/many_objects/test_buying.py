"""What people are asked about the masks that a batch was given."""

import pytest

from tests.support.objects import CAT, DOG, HALF_A_CAT, runs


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
