"""Batches that find their own objects, from the request to the exported file."""

import base64
import csv
import io
import random
from dataclasses import replace

import pytest
from redis import ConnectionError

from maskwright.allocator import tasks
from maskwright.allocator.store.additions import Additions
from maskwright.allocator.store.scripts import Scripts
from maskwright.common.errors import InvalidInput
from maskwright.common.jobs import runner
from tests.support.batch_rig import error_of
from tests.support.fields import (
    CATEGORIES,
    Fields,
    assert_exports_the_truth,
    assert_sums_hold,
    exported,
)
from tests.support.system import run_jobs, run_next


@pytest.fixture
def rig(backend, client, monkeypatch):
    return Fields(backend, client, monkeypatch)


def test_class_names_alone_lead_to_every_object(rig):
    batch = rig.batch(3)
    assert batch.get()["counts"]["images_pending"] == 3
    assert exported(batch) == {}
    first = rig.lease()
    assert (first["kind"], first["objects"], first["categories"]) == ("find", [], CATEGORIES)
    assert rig.answer(first).status_code == 200
    rig.finish(batch, ann=rig.right_answer)

    status = batch.get()
    assert_exports_the_truth(rig, batch)
    assert_sums_hold(rig, batch)
    assert status["by_category"] == {"green": 9, "red": 9}
    assert status["finder"]["revision"] == len(rig.taught) >= 1
    assert min(status["quality"][name] for name in ("precision", "recall", "jaccard")) > 0.85
    [ann] = batch.get("/workers")["workers"]
    assert (status["reserved_seconds"], status["spent_seconds"]) == (0, ann["charged_seconds"])
    assert ann["find"] >= 1


def test_examples_teach_a_finder_at_no_cost_and_go_back_unchanged(rig):
    batch = rig.batch(4, 0, examples=2, start=False)
    status, found = batch.get(), exported(batch)
    assert (status["state"], status["learns"], status["counts"]["examples"]) == ("planned", True, 2)
    assert (status["finder"]["revision"], status["counts"]["objects"]) == (1, 24)
    assert [len(example.objects) for example in rig.taught[0]] == [6, 6]
    for image in batch.images[:2]:
        assert [a["segmentation"] for a in found[image]] == [
            disc.marked["mask"] for disc in rig.truth[image]
        ]
        assert not any("score" in each for each in found[image])
    assert [each["score"] for each in found[batch.images[2]]] == [0.97] * 6
    assert_sums_hold(rig, batch)


def test_a_batch_is_planned_only_once_its_searches_have_ended(rig):
    images = rig.images(3)
    batch = rig.create(images, strategy="adaptive", start=False, **rig.examples(images[:1]))
    while run_next(rig.backend, "allocate") or run_next(rig.backend, "segment"):
        status = batch.get()
        if status["state"] == "planned":
            assert (status["finder"]["revision"], status["counts"]["images_pending"]) == (1, 0)
    assert batch.get()["state"] == "planned"


def test_a_refit_drops_what_it_no_longer_finds_and_appends_go_on(rig):
    batch = rig.batch(3, 0, examples=1)
    [ghost, _] = batch.items(order="doubtful")[:2]
    assert (ghost["score"], batch.get()["counts"]["items"]) == (0.5, 18)

    more = rig.images(3)
    assert batch.post("/images", images=more, **rig.examples(more)).status_code == 202
    batch.images += more
    rig.settle()
    assert batch.get()["finder"]["revision"] == 2
    assert batch.get()["counts"]["items"] == len(batch.items()) == 36
    assert error_of(rig.client.get(f"{batch.path}/items/{ghost['id']}")) == (404, "unknown_item")
    assert_exports_the_truth(rig, batch, least=0.5)
    assert_sums_hold(rig, batch)


def test_a_search_may_take_indices_while_images_are_being_added(rig, monkeypatch):
    batch, call = rig.batch(3, 0, examples=2), Additions._call
    batch.images += (more := rig.images(2))
    batch.post("/images", images=more[:1])
    monkeypatch.setattr(Additions, "_call", lambda *given: (rig.settle(), call(*given))[1])
    reply = batch.post("/images", images=more[1:], **rig.examples(more[1:]))
    assert reply.json["counts"]["items"] == 30
    rig.settle()
    assert_exports_the_truth(rig, batch, least=0.5)
    assert_sums_hold(rig, batch)


def test_an_image_of_the_batch_can_become_an_example(rig):
    batch = rig.batch(2, 0, examples=1)
    for _ in range(2):
        assert batch.post("/images", **rig.examples(batch.images[1:])).status_code == 202
    rig.settle()
    assert [image["example"] for image in batch.get("/images")["images"]] == [True, True]
    assert_exports_the_truth(rig, batch)
    assert_sums_hold(rig, batch)


def test_annotations_that_join_a_searched_image_take_the_finders_place(rig):
    batch = rig.batch(3, 0, examples=2)
    boxes = [
        {"image": batch.images[2], "category": "red", "point": rig.truth[batch.images[2]][0].middle}
    ]
    assert batch.post("/images", annotations=boxes).status_code == 202
    rig.settle()
    assert_exports_the_truth(rig, batch, least=0.5)


def test_more_images_than_lanes_are_all_searched(rig, monkeypatch):
    monkeypatch.setattr(tasks, "LANES", 2)
    images = rig.images(5)
    points = [
        {"image": images[1], "category": d.category, "point": d.middle}
        for d in rig.truth[images[1]]
    ]
    batch = rig.create(images, 0, strategy="adaptive", examples=[images[1]], annotations=points)
    rig.settle()
    assert (batch.get()["state"], len(exported(batch))) == ("done", 5)
    assert [len(example.objects) for example in rig.taught[0]] == [6]


def test_scored_annotations_are_looked_over_and_those_without_scores_are_not(rig):
    [image] = rig.images(1)
    marked = [disc.marked | {"image": image} for disc in rig.truth[image][:3]]
    whole = rig.create([image], strategy="adaptive", annotations=marked).get()
    assert (whole["learns"], "find" in whole["kinds"], "check" in whole["kinds"]) == (
        False,
        False,
        True,
    )

    batch = rig.create(
        [image], strategy="adaptive", annotations=[m | {"score": 0.8} for m in marked]
    )
    rig.finish(batch, ann=rig.right_answer)
    assert_exports_the_truth(rig, batch)
    assert rig.taught == []


@pytest.mark.parametrize("way", ["batch", "file"])
def test_a_saved_finder_serves_the_next_batch(rig, way):
    first = rig.batch(3, 0, examples=2)
    saved = rig.client.get(f"{first.path}/finder").data
    finder = {"batch": first.id} if way == "batch" else {"file": base64.b64encode(saved).decode()}
    batch = rig.create(rig.images(2), 0, strategy="adaptive", finder=finder)
    rig.client.delete(first.path)
    rig.settle()
    assert (batch.get()["categories"], len(rig.taught)) == (CATEGORIES, 1)
    assert_exports_the_truth(rig, batch, least=0.5)


def test_a_finder_that_cannot_be_made_is_a_notice(rig):
    def refuse(step, wanted):
        if step == "learn":
            raise InvalidInput(f"{wanted.detector} does not know red.", code="unknown_class")

    rig.trouble = refuse
    named = rig.batch(2, 0, detector=True)
    damaged = rig.batch(2, 0, finder={"file": "AAAA"})
    causes = f"{rig.backend.settings.detector} does not know red.", "not a saved finder"
    for batch, cause in zip((named, damaged), causes, strict=True):
        status = batch.get()
        assert (status["state"], status["notice_codes"][0]) == ("done", "refit_failed")
        assert cause in status["notices"][0]
        assert "no_examples" not in status["notice_codes"]
        assert error_of(rig.client.get(f"{batch.path}/finder")) == (404, "no_finder")
    rig.backend.metrics.flush()
    assert 'maskwright_refits_total{outcome="failed"} 2.0' in rig.client.get("/metrics").text


def test_an_image_that_cannot_be_searched_is_left_out_until_it_is_retried(rig):
    batch = rig.batch(3, 0, examples=2)

    def refuse(step, picture):
        raise InvalidInput("The file is truncated.")

    rig.trouble, [late] = refuse, rig.images(1)
    batch.post("/images", images=[late])
    rig.settle()
    [failed] = batch.get("/images", only="failed")["images"]
    assert (failed["id"], failed["error"]) == (late, "The file is truncated.")
    assert late not in exported(batch)
    rows = list(csv.DictReader(io.StringIO(batch.export("counts").text)))
    assert (rows[-1]["count"], rows[-1]["status"]) == ("", "failed")

    rig.trouble = lambda step, subject: None
    assert batch.post(f"/images/{late}/retry").json["status"] == "pending"
    rig.settle()
    assert (len(exported(batch)[late]), batch.get()["counts"]["images_failed"]) == (6, 0)


def test_images_unlike_the_examples_are_named(rig):
    batch = rig.batch(3, 0, examples=2)
    batch.post("/images", images=(odd := rig.images(2, discs=0)))
    rig.settle()
    page = batch.get("/images", only="unlike", limit=1)
    rest = batch.get("/images", only="unlike", cursor=page["next"])
    assert [image["id"] for image in page["images"] + rest["images"]] == odd
    assert sorted(batch.get("/plan")["unlike_examples"]) == sorted(odd)
    assert (batch.get()["counts"]["unlike_examples"], rest["next"]) == (2, None)


def test_barring_a_worker_takes_back_what_they_did_to_an_image(rig):
    batch = rig.batch(2, examples=1, kinds=["find"], control={"gold_share": 0})
    task = rig.lease("vandal")
    assert (
        rig.on(task, "answer", remove=[each["id"] for each in task["objects"]]).status_code == 200
    )
    batch.post("/workers/bar", worker="vandal")
    rig.finish(batch, ann=rig.right_answer)
    assert_exports_the_truth(rig, batch, least=0.5)
    assert_sums_hold(rig, batch)
    assert batch.get(f"/images/{task['image']['id']}")["finds"][0]["set_aside"]


def test_a_target_is_audited_by_labelling_views_afresh(rig):
    batch = rig.batch(5, examples=2, target_quality=0.7, audit_size=2, trusted_workers=["judge"])
    rig.finish(batch, ann=rig.right_answer, judge=rig.right_answer)
    status = batch.get()
    assert (status["quality"]["basis"], status["reserved_seconds"]) == ("audited", 0)
    assert status["spent_by_purpose"]["audit"] > 0
    assert_exports_the_truth(rig, batch, least=0.5)
    assert_sums_hold(rig, batch)


@pytest.mark.slow
def test_every_job_may_run_twice(rig, monkeypatch):
    def twice(handler):
        return lambda backend, job: (handler(backend, job), handler(backend, replace(job)))[1]

    run_jobs(rig.backend)
    for name, handler in runner.HANDLERS.items():
        monkeypatch.setitem(runner.HANDLERS, name, twice(handler))
    batch = rig.batch(3, examples=1)
    rig.finish(batch, ann=rig.right_answer)
    assert_exports_the_truth(rig, batch)
    assert_sums_hold(rig, batch)
    assert batch.get()["finder"]["revision"] == len(rig.taught) / 2


@pytest.mark.slow
def test_jobs_that_are_killed_after_a_commit_lose_nothing(rig, monkeypatch):
    batch, chance, finish = rig.batch(3), random.Random(0), Scripts._finish

    def lose_some(scripts, results):
        if chance.random() < 0.3:
            raise ConnectionError
        return finish(scripts, results)

    def settle():
        with monkeypatch.context() as patch:
            patch.setattr(Scripts, "_finish", lose_some)
            Fields.settle(rig)
            while rig.backend.jobs.recover("allocate", ahead_seconds=100):
                Fields.settle(rig)

    rig.settle = settle
    rig.finish(batch, ann=rig.right_answer)
    assert_exports_the_truth(rig, batch, least=0.5)
    assert_sums_hold(rig, batch)
    assert batch.ledger()[0] == 0


def test_cancelling_ends_the_computers_work_and_takes_back_waiting_tasks(rig):
    batch = rig.batch(4)
    assert rig.answer(rig.lease()).status_code == 200
    batch.post("/cancel")
    rig.settle()
    status = batch.get()
    assert (status["tasks"]["open"], status["reserved_seconds"], rig.taught) == (0, 0, [])
    assert [len(each) for each in exported(batch).values()] == [6]


def test_deleting_leaves_no_key_and_no_blob(rig):
    batch = rig.batch(3, examples=1)
    rig.finish(batch, ann=rig.right_answer)
    rig.client.delete(f"{batch.path}?payments=true")
    rig.settle()
    keys, blobs = rig.stored()
    assert (list(keys), blobs) == (["batches:totals"], [])


def test_a_search_writes_one_blob_for_all_its_masks(rig):
    batch = rig.batch(3, 0, examples=2)
    before = len(rig.backend.blobs.keys("batches"))
    batch.post("/images", images=rig.images(1))
    rig.settle()
    assert batch.get()["counts"]["objects"] == 24
    assert len(rig.backend.blobs.keys("batches")) - before == 1


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({"learns": True}, "learns"),
        ({"detector": True}, "needs `categories`"),
        ({"detector": True, "objects": "one", "categories": ["a"]}, "finds all objects"),
        ({"objects": "all", "strategy": "fine"}, "Only the adaptive"),
        ({"examples": ["stranger"]}, "not in images"),
        ({"finder": {}}, "either batch or file"),
        ({"finder": {"file": "A"}}, "finder.file"),
    ],
)
def test_a_bad_request_names_its_cause_and_leaves_nothing(rig, request_, cause):
    body = {"images": rig.images(1), "budget": {"seconds": 1}} | request_
    reply = rig.client.post("/v1/batches", json=body)
    assert (reply.status_code, rig.stored()) == (422, ({}, []))
    assert cause in reply.json["error"]["message"]


def test_someone_who_changes_nothing_meets_hidden_objects_and_loses_trust(rig):
    batch = rig.batch(8, 900, kinds=["find"])
    rig.finish(batch, idle=lambda task: {}, ann=rig.right_answer, ben=rig.right_answer)
    workers = rig.client.get(f"{batch.path}/workers").json["workers"]
    assert [each["worker"] for each in workers if each["score"] < 0.5] == ["idle"]
    assert batch.get()["spent_by_purpose"]["gold"] > 0
    assert batch.get()["by_category"] == {"green": 24, "red": 24}
    assert_sums_hold(rig, batch)


def test_a_refit_reaches_images_whose_finds_nobody_has_taken(rig):
    batch = rig.batch(5, examples=1)
    assert batch.get()["tasks"]["open"] > 1
    image = list(rig.truth)[1]
    rig.client.post(f"{batch.path}/images", json=rig.examples([image]) | {"images": []})
    further = list(rig.truth)[2]
    rig.client.post(f"{batch.path}/images/{further}/mend", json={"complete": True})
    rig.settle()
    finder = batch.get()["finder"]
    assert finder["revision"] == finder["progress"][-1]["revision"] > 1
    rows = rig.client.get(f"{batch.path}/images").json["images"]
    assert [row["by_category"] for row in rows[3:]] == [{"green": 3, "red": 3}] * 2
