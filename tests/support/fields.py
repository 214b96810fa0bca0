"""Fields of red and green discs, a worker who knows them, and a finder that needs no network."""

import io
import json
from collections import Counter
from typing import NamedTuple

import cv2
import numpy as np

from maskwright.allocator.store.batches import BatchRecords
from maskwright.allocator.store.forms import counts_of, survey_counts
from maskwright.allocator.store.items import ItemRecords
from maskwright.common.errors import InvalidInput
from maskwright.common.masks import rle
from maskwright.common.masks.geometry import bounding_box, centre, holds
from maskwright.common.masks.overlap import jaccard
from maskwright.common.masks.patch import MaskPatch
from maskwright.common.messages.objects import Found, FoundObject, Wanted
from maskwright.common.messages.segmentation import Candidate, CandidateSet, Ranking
from maskwright.predictor import tasks as predictor
from maskwright.segmenter import tasks as segmenter
from tests.support.batch_rig import Rig
from tests.support.pictures import encoded
from tests.support.system import run_jobs

SHAPE, CELL = (96, 160), 32
COLOURS = {"red": (220, 40, 40), "green": (40, 200, 60)}
CATEGORIES = list(COLOURS)


class Disc(NamedTuple):
    category: str
    mask: np.ndarray

    @property
    def middle(self):
        return centre(bounding_box(self.mask))

    @property
    def marked(self):
        """As an annotation, or as an object to add."""
        return {"category": self.category, "mask": rle.encode(self.mask)}


def field(seed, count=6):
    """A picture and its discs. The last row of cells stays empty."""
    rng, across = np.random.default_rng(seed), SHAPE[1] // CELL
    pixels, discs = rng.integers(15, 30, (*SHAPE, 3), np.uint8), []
    for number, place in enumerate(rng.permutation(2 * across)[:count].tolist()):
        middle = place % across * CELL + CELL // 2, place // across * CELL + CELL // 2
        mask = cv2.circle(np.zeros(SHAPE, np.uint8), middle, int(rng.integers(9, 13)), 1, -1) > 0
        discs.append(Disc(CATEGORIES[number % 2], mask))
        pixels[mask] = COLOURS[discs[-1].category]
    return pixels, discs


def nearest(mask, discs):
    """The disc that a mask overlaps most, and their Jaccard index."""
    scores = [jaccard(mask, disc.mask) for disc in discs]
    return (discs[int(np.argmax(scores))], max(scores)) if discs else (None, 0)


def answer_of(task, truth):
    """What a faultless person sends for a task of any kind. `truth` has the discs by image id."""
    if task["kind"] == "check":
        verdicts = {o["id"]: _verdict(o, truth[o["image"]["id"]]) for o in task["objects"]}
        return {"verdicts": verdicts}
    discs = truth[task["image"]["id"]]
    if task["kind"] == "find":
        return _changes(task, discs)
    hint = task["hint"]
    point = hint["point"] or centre(hint["box"])
    disc = next((d for d in discs if holds(bounding_box(d.mask), point)), None)
    if disc is None or disc.category != task["category"]:
        return {"no_object": True}
    if task["kind"] == "pick":
        scores = [jaccard(rle.decode(mask), disc.mask) for mask in task["candidates"]]
        return {"choice": int(np.argmax(scores)) if max(scores) > 0.8 else None}
    if task["kind"] == "box":
        return {"box": bounding_box(disc.mask)}
    clicks = {"clicks": [[*disc.middle, 1]]} if task["kind"] == "click" else {}
    return {"mask": rle.encode(disc.mask)} | clicks


def _verdict(shown, discs):
    disc, overlap = nearest(rle.decode(shown["mask"]), discs)
    if overlap < 0.2 or disc.category != shown["category"]:
        return "wrong"
    return "good" if overlap > 0.8 else "poor"


def _changes(task, discs):
    changes, shown_discs = {"remove": [], "relabel": {}, "add": []}, set()
    for shown in task["objects"]:
        disc, overlap = nearest(rle.decode(shown["mask"]), discs)
        if overlap <= 0.5 or disc.middle in shown_discs:
            changes["remove"].append(shown["id"])
            continue
        shown_discs.add(disc.middle)
        if disc.category != shown["category"]:
            changes["relabel"][shown["id"]] = disc.category
    for disc in discs:
        if disc.middle not in shown_discs and holds(task["view"], disc.middle):
            changes["add"].append(disc.marked | {"clicks": [[*disc.middle, 1]]})
    return changes


def discs_in(pixels):
    found = []
    for category, colour in COLOURS.items():
        count, labels = cv2.connectedComponents((pixels == colour).all(axis=2).view(np.uint8))
        found += [Disc(category, labels == label) for label in range(1, count)]
    return sorted(found, key=lambda disc: disc.middle)


def _rated(mask, quality):
    return Candidate(
        mask=MaskPatch.of(mask), origin="finder", quality=quality, low=quality**2, high=1
    )


class ColourFinder(NamedTuple):
    """It cuts an image's first disc short, and says so.

    Until it has been taught twelve objects, it also misses the last and sees one that is not there.
    """

    wanted: Wanted
    taught: int

    def find(self, picture):
        discs, objects, is_new = discs_in(picture.pixels), [], self.taught < 12
        for number, (category, mask) in enumerate(discs[: len(discs) - is_new]):
            if number == 0:
                mask = mask & (np.arange(SHAPE[1]) < discs[0].middle[0] + 2)
            ranked = [_rated(mask, 0.95 if number else 0.6)]
            objects.append(FoundObject(category=category, real=0.97, ranked=ranked))
        if is_new:
            ghost = np.zeros(SHAPE, bool)
            ghost[72:88, 20:40] = True
            objects.append(FoundObject(category="red", real=0.5, ranked=[_rated(ghost, 0.8)]))
        return Found(objects=objects, missed=1 if is_new else 0.05, unfamiliarity=float(not discs))

    def to_bytes(self):
        return json.dumps([self.wanted.model_dump(), self.taught]).encode()

    @classmethod
    def read(cls, data):
        if not data.startswith(b"[{"):
            raise InvalidInput("This is not a saved finder.")
        wanted, taught = json.loads(data)
        return cls(Wanted(**wanted), taught)


class Fields(Rig):
    """The real gateway, store and steps, with stand-ins for the networks."""

    def __init__(self, backend, client, monkeypatch):
        super().__init__(backend, client)
        self.truth, self.taught, self.trouble = {}, [], lambda step, subject: None
        monkeypatch.setattr(segmenter, "learn", self.learn)
        monkeypatch.setattr(segmenter, "read_finder", ColourFinder.read)
        monkeypatch.setattr(segmenter, "look_of", self.look_of)
        monkeypatch.setattr(segmenter, "find_candidates", self.candidates)
        monkeypatch.setattr(
            segmenter, "find_for_each", lambda p, each: [self.candidates(p, r) for r in each]
        )
        monkeypatch.setattr(predictor, "rank", self.rank)

    def images(self, count, discs=6):
        ids = []
        for seed in range(len(self.truth), len(self.truth) + count):
            pixels, drawn = field(seed, discs)
            upload = {"file": (io.BytesIO(encoded(pixels)), f"{seed}.png")}
            ids.append(self.client.post("/v1/images", data=upload).json["id"])
            self.truth[ids[-1]] = drawn
        return ids

    def examples(self, images):
        """The fields of a request that make examples of these."""
        marked = [disc.marked | {"image": image} for image in images for disc in self.truth[image]]
        return {"examples": images, "annotations": marked}

    def batch(self, count, seconds=3600, examples=0, **request):
        """One that has gone as far as it can without people."""
        images = self.images(count)
        request = {"objects": "all", "categories": CATEGORIES, "strategy": "adaptive"} | request
        taught = self.examples(images[:examples]) if examples else {}
        batch = self.create(images, seconds, **taught | request)
        self.settle()
        return batch

    def settle(self):
        run_jobs(self.backend, ["allocate", "segment", "refine", "predict"])

    def right_answer(self, task):
        return answer_of(task, self.truth)

    def answer(self, task, **extras):
        return self.on(task, "answer", **self.right_answer(task), **extras)

    def learn(self, wanted, examples, picture_of):
        self.trouble("learn", wanted)
        self.taught.append(examples)
        return ColourFinder(wanted, sum(len(example.objects) for example in examples))

    def look_of(self, picture):
        self.trouble("search", picture)
        return picture.pixels[16::32, 16::32, 0].ravel() / np.float32(1000)

    def candidates(self, picture, request):
        mask = request.mask
        if mask is None:
            point = np.array(request.point or centre(request.box or (0, 0, 0, 0)))
            discs = discs_in(picture.pixels)
            mask = MaskPatch.of(min(discs, key=lambda d: np.hypot(*(point - d.middle))).mask)
        return CandidateSet(request=request, masks=[mask], origins=["sam"])

    def rank(self, candidates, *_, **__):
        return Ranking(ranked=[_rated(candidates.masks[0].render(), 0.9)], shortlist=[0])


def exported(batch):
    """Each image's annotations, with their categories by name."""
    coco = json.loads(batch.export("coco").data)
    names = {each["id"]: each["name"] for each in coco["categories"]}
    return {
        image["maskwright_id"]: [
            each | {"category": names[each["category_id"]]}
            for each in coco["annotations"]
            if each["image_id"] == image["id"]
        ]
        for image in coco["images"]
    }


def assert_exports_the_truth(rig, batch, least=0.99):
    found = exported(batch)
    assert set(found) == set(batch.images)
    for image, annotations in found.items():
        matches = [nearest(rle.decode(a["segmentation"]), rig.truth[image]) for a in annotations]
        assert sorted(d.middle for d, _ in matches) == sorted(d.middle for d in rig.truth[image])
        assert [disc.category for disc, _ in matches] == [a["category"] for a in annotations]
        assert min(overlap for _, overlap in matches) >= least


def assert_sums_hold(rig, batch):
    stored, sums = BatchRecords(rig.backend).get(batch.id), Counter()
    records = ItemRecords(rig.backend, stored)
    for item in records:
        sums.update(counts_of(item, stored.options))
    for survey in records.surveys.load(range(stored.entries)).values():
        sums.update(survey_counts(survey))
    fields = rig.backend.redis.hgetall(f"batch:{batch.id}")
    names = {*sums, *(f for f in fields if f.startswith(("tally:", "weight:", "category:")))}
    assert {name: int(fields.get(name, 0)) for name in names} == {n: sums[n] for n in names}
