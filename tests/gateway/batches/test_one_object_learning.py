"""One-object batches that learn, over HTTP, with the real networks and the workers' steps."""

import io

import pytest

from maskwright.common.errors import InvalidInput
from maskwright.common.masks import rle
from maskwright.predictor import tasks as predictor
from maskwright.segmenter import tasks as segmenter
from tests.support.batch_rig import Rig
from tests.support.pairs import pair, remembering, scatter, shows
from tests.support.pictures import encoded
from tests.support.system import run_jobs


class Pairs(Rig):
    def upload(self, pixels):
        upload = {"file": (io.BytesIO(encoded(pixels)), "a.png")}
        return self.client.post("/v1/images", data=upload).json["id"]

    def images(self, count):
        self.wanted = {self.upload(pair(seed)[0]): pair(seed)[1] for seed in range(count)}
        return list(self.wanted)

    def examples(self, images):
        marked = [{"image": image, "mask": rle.encode(self.wanted[image])} for image in images]
        return {"objects": "one", "strategy": "adaptive", "examples": images, "annotations": marked}

    def settle(self):
        run_jobs(self.backend, ["allocate", "segment", "refine", "predict"])

    def right(self, batch):
        """The images whose exported mask shows the square."""
        exported = batch.export("coco").json
        images = dict(zip((each["id"] for each in exported["images"]), batch.images, strict=True))
        masks = {
            images[a["image_id"]]: rle.decode(a["segmentation"]) for a in exported["annotations"]
        }
        return {image for image, mask in masks.items() if shows(mask, self.wanted[image])}


@pytest.fixture
def rig(backend, client, monkeypatch):
    monkeypatch.setattr(segmenter, "find_candidates", remembering)
    return Pairs(backend, client)


def test_examples_mend_the_other_images_and_those_that_join_later(rig):
    images = rig.images(9)
    batch = rig.create(images[:8], seconds=0, **rig.examples(images[:6]))
    rig.settle()
    assert batch.post("/images", images=images[8:]).status_code in (200, 202)
    rig.settle()
    batch.images = images
    assert rig.right(batch) == set(images)
    status = batch.get()
    assert (status["state"], status["finder"]["revision"], status["spent_seconds"]) == (
        "done",
        1,
        0,
    )


def test_drawings_mend_only_the_masks_that_nobody_has_touched_or_holds(rig):
    images = rig.images(12)
    batch = rig.create(
        images,
        seconds=9 * 60,
        strategy="adaptive",
        kinds=["draw"],
        prices={"draw": 60},
        workforce_quality=1,
        control={"second_opinions": False, "gold_share": 0},
    )
    rig.settle()
    assert not rig.right(batch)
    held, drawn = rig.lease("bob")["image"]["id"], set()
    tasks = [rig.lease("ann") for _ in range(8)]
    asked = {held, *(task["image"]["id"] for task in tasks)}
    approved, *untouched = [image for image in images if image not in asked]
    assert batch.post(f"/items/{approved}/accept").status_code == 200
    for task in tasks:
        drawn.add(image := task["image"]["id"])
        assert rig.on(task, "answer", mask=rle.encode(rig.wanted[image])).status_code == 200
        rig.settle()
    assert rig.right(batch) == {*drawn, *untouched}
    assert batch.get()["spent_seconds"] == 8 * 60


def test_a_refit_that_fails_leaves_every_mask_and_says_so(rig, monkeypatch):
    def refuse(*_, **__):
        raise InvalidInput("No good.")

    monkeypatch.setattr(predictor, "adapt", refuse)
    images = rig.images(4)
    batch = rig.create(images, seconds=0, **rig.examples(images[:3]))
    rig.settle()
    status = batch.get()
    assert (status["state"], status["counts"]["ok"]) == ("done", 4)
    assert "refit_failed" in status["notice_codes"]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"strategy": "coarse"}, "Only the adaptive strategy"),
        ({"method": "classic"}, "with the neural method"),
        ({"annotations": []}, "needs an annotation with a mask"),
    ],
)
def test_examples_that_could_teach_nothing_are_refused(rig, change, complaint):
    images = rig.images(2)
    request = {"images": images, "budget": {"seconds": 0}} | rig.examples(images[:1]) | change
    reply = rig.client.post("/v1/batches", json=request)
    assert reply.status_code == 422
    assert complaint in reply.json["error"]["message"]


def test_a_picture_of_many_objects_is_pointed_out(rig):
    batch = rig.create([rig.upload(scatter()), *rig.images(1)], seconds=0, strategy="adaptive")
    rig.settle()
    assert [item["problem"] for item in batch.items(order="given")] == ["many objects", None]
    status = batch.get()
    assert "--objects all" in status["notices"][status["notice_codes"].index("many_objects")]
