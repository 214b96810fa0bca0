"""For tests of whose work stands."""

import csv
import io

import numpy as np

from maskwright.common.masks import rle
from maskwright.common.masks.overlap import jaccard
from tests.support.squares import OBJECT, SHAPE, rectangle


def sees_nothing(task):
    return {"no_object": True}


def exported(batch):
    """Each image's true Jaccard index, from the COCO file, and the rows of the CSV file."""
    coco = batch.export("coco").json
    masks = {each["image_id"]: rle.decode(each["segmentation"]) for each in coco["annotations"]}
    nothing = np.zeros(SHAPE, bool)
    scores = [jaccard(masks.get(each["id"], nothing), rectangle(OBJECT)) for each in coco["images"]]
    return scores, list(csv.DictReader(io.StringIO(batch.export("csv").text.lstrip("\ufeff"))))


def sent_for_drawing(rig, images, seconds=None, **request):
    seconds = seconds or 54 * len(images)
    batch = rig.create(images, seconds, strategy="adaptive", start=False, **request)
    rig.settle()
    for image in images:
        batch.post(f"/items/{image}/send")
    batch.post("/start")
    rig.settle()
    return batch
