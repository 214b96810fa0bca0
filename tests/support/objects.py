"""Annotated batches on the real gateway, store and steps. Only the two models are stand-ins."""

import io

import numpy as np

from maskwright.common.masks import rle
from maskwright.common.masks.overlap import jaccard
from maskwright.common.masks.patch import MaskPatch
from maskwright.common.messages.segmentation import CandidateSet, Ranking
from maskwright.predictor import tasks as predictor
from maskwright.segmenter import tasks as segmenter
from tests.support.batch_rig import Rig
from tests.support.pictures import encoded
from tests.support.squares import ELSEWHERE, OBJECT, rated, rectangle
from tests.support.system import run_jobs

CAT, DOG, HALF_A_CAT = OBJECT, ELSEWHERE, (10, 10, 40, 16)


def runs(box):
    return rle.encode(rectangle(box))


def boxes(images, box=CAT):
    return [{"image": image, "category": "cat", "box": box} for image in images]


def fail(error):
    raise error


def _box_of(shown):
    return CAT if shown["category"] == "cat" else DOG


class Objects(Rig):
    """Each image shows a cat and a dog."""

    def __init__(self, backend, client, monkeypatch):
        super().__init__(backend, client)
        self.calls, self.trouble = [], lambda request: None
        monkeypatch.setattr(segmenter, "find_for_each", self.find_each)
        monkeypatch.setattr(segmenter, "find_candidates", self.find)
        monkeypatch.setattr(predictor, "rank", self.rank)

    def images(self, count):
        pixels = encoded(
            np.dstack([rectangle(CAT), rectangle(DOG), rectangle(DOG)]) * np.uint8(200)
        )
        uploads = ({"file": (io.BytesIO(pixels), f"{n}.png")} for n in range(count))
        return [self.client.post("/v1/images", data=data).json["id"] for data in uploads]

    def annotated(self, *marks, seconds=3600, **request):
        [image] = self.images(1)
        annotations = [{"image": image} | mark for mark in marks]
        request = {"annotations": annotations, "strategy": "adaptive"} | request
        batch = self.create([image], seconds, **request)
        self.settle()
        return batch

    def settle(self):
        run_jobs(self.backend, ["allocate", "segment", "refine", "predict"])

    def find(self, picture, request):
        self.trouble(request)
        box = request.box or (CAT if request.point and request.point[0] < 55 else DOG)
        mask = request.mask or MaskPatch.of(rectangle(box))
        return CandidateSet(request=request, masks=[mask], origins=["sam"])

    def find_each(self, picture, requests):
        self.calls.append(len(requests))
        return [self.find(picture, request) for request in requests]

    def rank(self, candidates, model, earlier=None, adaptation=None):
        mask = candidates.masks[0].render()
        quality = 0.9 * max(jaccard(mask, rectangle(box)) for box in (CAT, DOG))
        return Ranking(ranked=[rated(mask, quality)], shortlist=[0])

    def answer(self, task):
        if task["kind"] == "check":
            verdicts = {
                each["id"]: "good" if each["mask"] == runs(_box_of(each)) else "poor"
                for each in task["objects"]
            }
            return self.on(task, "answer", verdicts=verdicts)
        box = _box_of(task)
        if task["kind"] == "click":
            return self.on(task, "answer", mask=runs(box), clicks=[[*box[:2], 1]] * 2)
        if task["kind"] == "pick":
            shown = task["candidates"]
            return self.on(
                task, "answer", choice=shown.index(runs(box)) if runs(box) in shown else None
            )
        return self.on(
            task, "answer", **({"box": box} if task["kind"] == "box" else {"mask": runs(box)})
        )
