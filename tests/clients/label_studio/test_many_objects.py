"""`find`, `check` and `click` through the bridge, to the batch's export."""

import base64

import numpy as np
import pytest

from maskwright.allocator.model.options import NO_CONTROL
from maskwright.clients.label_studio import project
from maskwright.common.imaging.loading import load_picture
from maskwright.common.masks import rle
from maskwright.common.masks.overlap import jaccard
from maskwright.common.storage.image_records import image_owner
from tests.clients.label_studio.job import Job
from tests.clients.label_studio.stand_in import StandIn
from tests.support.clicks import clicks_served
from tests.support.fields import CATEGORIES, SHAPE, Fields, field
from tests.support.pictures import encoded
from tests.support.studio import choice, dot, polygon

GHOST = np.zeros(SHAPE, bool)
GHOST[72:88, 20:40] = True


@pytest.fixture
def job(backend, client, monkeypatch):
    job = Job(Fields(backend, client, monkeypatch), StandIn())
    [job.image] = job.rig.images(1, discs=4)
    job.discs = job.rig.truth[job.image]
    copy = backend.blobs.put(image_owner(job.image), encoded(field(0, 4)[0]))
    backend.images.annotate(job.image, display=copy)
    with clicks_served(backend):
        yield job


def begin(job, kind, marked):
    annotations = [
        {"image": job.image, "category": category, "mask": rle.encode(mask), "score": 0.8}
        for category, mask in marked
    ]
    options = {"categories": CATEGORIES, "kinds": [kind], "control": NO_CONTROL.model_dump()}
    batch = job.batch = job.rig.create(
        [job.image], 0, strategy="adaptive", start=False, annotations=annotations, **options
    )
    job.rig.settle()
    for item in batch.items() if kind != "find" else []:
        batch.post(f"/items/{item['id']}/send", kind=kind)
    batch.post("/start", budget={"seconds": 600})
    job.rig.settle()
    [task] = job.start()
    assert task["meta"]["kind"] == kind
    return task


def percent(x, y):
    return 100 * x / SHAPE[1], 100 * y / SHAPE[0]


def objects_of(job):
    coco = job.batch.export("coco").json
    names = {category["id"]: category["name"] for category in coco["categories"]}
    return [(names[a["category_id"]], rle.decode(a["segmentation"])) for a in coco["annotations"]]


def categories_at(job, mask):
    return [category for category, found in objects_of(job) if jaccard(found, mask) > 0.75]


def test_dots_remove_relabel_and_add_the_objects_of_a_find(job):
    kept, mislabelled, missing, _ = job.discs
    task = begin(job, "find", [kept, ("red", mislabelled.mask), ("red", GHOST)])
    dots = task["predictions"][0]["result"]

    def dot_on(mask):
        places = [
            (d["value"]["y"] * SHAPE[0] // 100, d["value"]["x"] * SHAPE[1] // 100) for d in dots
        ]
        [found] = [d for d, (y, x) in zip(dots, places, strict=True) if mask[int(y), int(x)]]
        return found

    dot_on(mislabelled.mask)["value"]["keypointlabels"] = ["green"]
    added = [dot(*percent(*missing.middle), "red"), polygon(50, 75, 75, 100, "green")]
    regions = [dot_on(kept.mask), dot_on(mislabelled.mask), *added]
    job.studio.annotate(task, *regions, choice(project.MORE_TO_DO))
    job.step()

    drawn = np.zeros(SHAPE, bool)
    drawn[72:, 80:120] = True
    masks = [kept.mask, mislabelled.mask, missing.mask, drawn, GHOST]
    expected = [["red"], ["green"], ["red"], ["green"], []]
    assert [categories_at(job, mask) for mask in masks] == expected
    assert job.batch.get(f"/images/{job.image}")["finds"][0]["unfinished"]
    assert job.reports == []


def test_a_dot_judges_the_crop_that_it_is_on(job):
    task = begin(job, "check", [*job.discs, ("red", GHOST)])
    sheet = load_picture(base64.b64decode(task["data"]["image"].partition(",")[2])).pixels
    (rows, columns), (height, width) = task["meta"]["grid"], sheet.shape[:2]
    places = [((x + 0.5) / columns, (y + 0.45) / rows) for y in range(rows) for x in range(columns)]
    [dark] = [(x, y) for x, y in places if sheet[int(y * height), int(x * width)].max() < 100]
    beyond_the_last = dot(99, 99, project.WRONG)
    marks = [dot(100 * dark[0], 100 * dark[1], label) for label in (project.WRONG, project.POOR)]
    job.studio.annotate(task, *marks, beyond_the_last)
    job.step()

    assert categories_at(job, GHOST) == []
    assert len(objects_of(job)) == 4


def test_a_click_goes_on_from_our_mask(job):
    disc = job.discs[0]
    x, y = disc.middle
    task = begin(job, "click", [(disc.category, disc.mask & (np.arange(SHAPE[1]) < x))])
    ours = task["predictions"][0]["result"]
    job.studio.annotate(task, *ours, dot(*percent(x + 5, y), project.ON_IT))
    job.step()
    assert categories_at(job, disc.mask) == [disc.category]
    assert job.batch.get()["spent_seconds"] == 3
