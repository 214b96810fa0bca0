"""A batch through the real gateway, Redis and workers, under each strategy."""

import numpy as np
import pytest

from maskwright.common.masks import rle
from maskwright.common.masks.geometry import bounding_box
from maskwright.common.masks.overlap import jaccard
from tests.support.pictures import encoded
from tests.support.system import wait_for

SHAPE = (96, 128)


def image(seed):
    """A bright disc that any method finds, and off to one side the dim square that is meant."""
    rows, columns = np.indices(SHAPE)
    truth = (abs(rows - 70) < 14) & (abs(columns - 100 - seed) < 16)
    pixels = np.full((*SHAPE, 3), 30)
    pixels[np.hypot(rows - 42, columns - 52) < 26] = (250, 240, 200)
    pixels[truth] = (20, 60, 170)
    noise = np.random.default_rng(seed).integers(0, 6, pixels.shape)
    return (pixels + noise).astype(np.uint8), truth


def answer_to(task, truth):
    if task["kind"] == "pick":
        scores = [jaccard(rle.decode(mask), truth) for mask in task["candidates"]]
        return {"choice": int(np.argmax(scores)) if max(scores) > 0.7 else None}
    x, y, width, height = box = bounding_box(truth)
    ring = [[x, y], [x + width, y], [x + width, y + height], [x, y + height]]
    return {"box": box} if task["kind"] == "box" else {"polygons": [ring]}


@pytest.mark.parametrize("strategy", ["coarse", "fine", "adaptive"])
def test_people_improve_a_batch_within_its_budget(server, strategy):
    http = server.http
    truths = {server.upload(pixels): truth for pixels, truth in map(image, range(3))}
    cut_short = encoded(image(9)[0])[:2000]
    broken = http.post("/v1/images", files={"file": ("broken.png", cut_short)}).json()["id"]
    request = {"images": [*truths, broken], "budget": {"seconds": 0}, "strategy": strategy}
    batch = http.post("/v1/batches", json=request).json()["id"]
    path = f"/v1/batches/{batch}"

    def work():
        reply = http.post("/v1/tasks/lease", json={"worker": "ann", "batch": batch})
        if reply.status_code == 200:
            task = reply.json()
            assert http.get(task["image"]["url"]).is_success
            answer = {"lease": task["lease"], **answer_to(task, truths[task["image"]["id"]])}
            http.post(f"/v1/tasks/{task['id']}/answer", json=answer).raise_for_status()
        return reply.headers.get("Maskwright-No-Task") == "finished"

    def exported_quality():
        wait_for(work, seconds=300, pause=0.1)
        masks = http.get(f"{path}/export?format=coco").json()["annotations"]
        pairs = zip(masks, truths.values(), strict=True)
        return np.mean([jaccard(rle.decode(mask["segmentation"]), truth) for mask, truth in pairs])

    unaided = exported_quality()
    http.post(f"{path}/budget", json={"share": 0.5}).raise_for_status()
    assert exported_quality() > unaided + 0.2

    status = http.get(path).json()
    assert (status["state"], status["counts"]["ok"], status["counts"]["failed"]) == ("done", 3, 1)
    assert 0 < status["spent_seconds"] <= status["budget_seconds"]
    assert http.delete(f"{path}?images=true").status_code == 200
