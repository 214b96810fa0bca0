"""The operator's own changes to an image, and the listings that lead to them."""

import numpy as np
import pytest

from maskwright.common.masks import rle
from tests.support.batch_rig import TRUTH, Rig, error_of
from tests.support.fields import Fields, assert_exports_the_truth, assert_sums_hold, exported


@pytest.fixture
def rig(backend, client, monkeypatch):
    return Fields(backend, client, monkeypatch)


def mending(rig, batch, image):
    """What it takes to put an image right."""
    shown = batch.get(f"/images/{image}")
    task = {"kind": "find", "image": shown, "objects": shown["rows"], "view": (0, 0, 999, 999)}
    return rig.right_answer(task) | {"version": shown["version"]}


def test_a_mended_image_is_free_and_teaches_the_finder(rig):
    batch = rig.batch(4, 0, examples=1)
    for image in batch.images[1:3]:
        assert batch.get(f"/images/{image}")["missed"] > 0.5
        changes = mending(rig, batch, image)
        for _ in range(2):
            mended = batch.post(f"/images/{image}/mend", **changes, complete=True).json
        assert (mended["objects"], mended["looked_over"]) == (6, True)
        assert mended["missed"] < 0.1
    rig.settle()
    assert [(len(e.objects), len(e.removed)) for e in rig.taught[-1]] == [(6, 0), (6, 1), (6, 1)]
    assert batch.ledger() == (0, 0)
    assert_exports_the_truth(rig, batch, least=0.5)
    assert_sums_hold(rig, batch)


def test_changes_to_an_image_that_has_changed_are_kept_but_not_as_complete(rig):
    batch = rig.batch(2, 0, examples=1)
    changes = mending(rig, batch, image := batch.images[1]) | {"version": "earlier"}
    mended = batch.post(f"/images/{image}/mend", **changes, complete=True).json
    assert (mended["objects"], mended["looked_over"]) == (6, False)


def test_mending_takes_back_the_tasks_that_it_makes_needless(rig):
    batch = rig.batch(2, examples=1)
    image = batch.images[1]
    assert batch.get()["tasks"]["open"]
    drawn = [disc.marked for disc in rig.truth[image]]
    batch.post(
        f"/images/{image}/mend", **mending(rig, batch, image) | {"add": drawn}, complete=True
    )
    rig.settle()
    assert (batch.get()["state"], batch.ledger()) == ("done", (0, 0))
    assert_exports_the_truth(rig, batch)


def test_a_file_of_annotations_is_mended_too(rig):
    [image] = rig.images(1)
    discs = rig.truth[image]
    merged = rle.encode(discs[0].mask | discs[2].mask)
    ghost = rle.encode(np.roll(discs[0].mask, 64 - 16 + 16 * 2 - int(discs[0].middle[1]), axis=0))
    marks = [{"category": "red", "mask": mask} for mask in (merged, discs[1].marked["mask"], ghost)]
    marks += [disc.marked for disc in discs[3:5]]
    batch = rig.create([image], 0, annotations=[mark | {"image": image} for mark in marks])
    rig.settle()
    ids = [row["id"] for row in batch.items()]
    parts = [{"mask": disc.marked["mask"], "replaces": ids[0]} for disc in (discs[0], discs[2])]
    changes = {"remove": [ids[2]], "relabel": {ids[1]: "green"}, "add": [*parts, discs[5].marked]}
    for _ in range(2):
        assert batch.post(f"/images/{image}/mend", **changes).json["objects"] == 6
    more = rig.images(1)
    assert (
        batch.post(
            "/images", images=more, annotations=rig.examples(more)["annotations"]
        ).status_code
        == 202
    )
    batch.images += more
    rig.settle()
    assert_exports_the_truth(rig, batch)
    assert_sums_hold(rig, batch)
    assert (batch.get()["state"], batch.get()["counts"]["images"]) == ("done", 2)


def test_one_added_mask_replaces_the_one_object(backend, client):
    batch = Rig(backend, client).batch([0.3], 0)
    path = f"/images/{batch.images[0]}/mend"
    assert batch.post(path, add=[{"mask": TRUTH}] * 2).status_code == 422
    assert batch.post(path, add=[{"mask": TRUTH}]).json["items"] == 1
    [annotation] = exported(batch)[batch.images[0]]
    assert (annotation["segmentation"], annotation["review"]) == (TRUTH, "accepted")
    assert error_of(batch.post("/images/other/mend")) == (404, "not_in_batch")


def test_items_are_listed_by_category_and_doubt(rig):
    batch = rig.batch(3, 0, examples=1)
    rows, status = batch.items(), batch.get()
    for category, count in status["by_category"].items():
        listed = batch.items(category=category, order="worst", limit=4)
        assert {row["id"] for row in listed} == {r["id"] for r in rows if r["category"] == category}
        assert len(listed) == count
        assert listed[0]["quality"] == min(row["quality"] for row in listed)
    assert [row["score"] for row in batch.items(order="doubtful", limit=5)] == [0.5] * 2 + [
        0.97
    ] * 10
    assert batch.items(category="blue") == batch.items(problem="any") == []


def test_items_are_listed_by_problem(rig):
    [image] = rig.images(1)
    marks = [disc.marked | {"image": image} for disc in rig.truth[image]]
    batch = rig.create([image], 0, annotations=[*marks, marks[0]])
    rig.settle()
    flagged = batch.items(problem="any")
    [(problem, count)] = batch.get()["by_problem"].items()
    assert [row["problem"] for row in flagged] == [problem] * count
    assert batch.items(problem=problem, category="red") == flagged
    batch.post(f"/images/{image}/mend", remove=[row["id"] for row in flagged])
    assert (batch.items(problem="any"), batch.get()["by_problem"]) == ([], {})
