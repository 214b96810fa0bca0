"""Batches, crowd work and sessions by a client that retries and notes what was acknowledged."""

import io
import time
import uuid
from dataclasses import dataclass, field

import numpy as np

from maskwright.clients.client import Client
from maskwright.common.masks import rle
from maskwright.common.masks.overlap import jaccard
from tests.support.fields import field as disc_field
from tests.support.pictures import blob, encoded, grey_scene
from tests.support.players import PIXELS, truthful
from tests.support.system import TOKEN, wait_for

PATIENCE_SECONDS = 240
PRICES = {"pick": 3, "box": 7, "outline": 20, "draw": 54}


def patient_client(url):
    return Client(url, TOKEN, patience_seconds=PATIENCE_SECONDS)


def upload(client, pixels, name="image.png"):
    files = {"file": (name, io.BytesIO(encoded(pixels)))}
    key = {"Idempotency-Key": uuid.uuid4().hex}
    return client.request("POST", "/v1/images", files=files, headers=key).json()["id"]


@dataclass
class BatchRun:
    id: str
    images: int
    answers: list = field(default_factory=list)  # (task, worker, mask)

    @property
    def path(self):
        return f"/v1/batches/{self.id}"


def start_batch(client, images, strategy="fine", share=0.2, **options):
    ids = [upload(client, grey_scene(seed=seed), f"{seed}.png") for seed in range(images)]
    body = {"images": ids, "strategy": strategy, "budget": {"share": share}} | options
    return BatchRun(client.post("/v1/batches", body)["id"], images)


def start_finding(client, images=2, seconds=300, **options):
    """A batch of discs whose first image is an example, once its finder has searched the rest."""
    drawn = [disc_field(seed) for seed in range(images)]
    ids = [upload(client, pixels, f"{seed}.png") for seed, (pixels, _) in enumerate(drawn)]
    marked = [disc.marked | {"image": ids[0]} for disc in drawn[0][1]]
    body = {"images": ids, "examples": ids[:1], "annotations": marked, "start": False}
    run = BatchRun(
        client.post("/v1/batches", body | {"budget": {"seconds": seconds}} | options)["id"], images
    )
    wait_for(lambda: client.get(run.path)["state"] == "planned", PATIENCE_SECONDS)
    return run, {image: discs for image, (_, discs) in zip(ids, drawn, strict=True)}


def answer_one(client, run, pause=0.0):
    worker = f"worker-{len(run.answers)}"
    task = client.post("/v1/tasks/lease", {"worker": worker, "batch": run.id})
    if task:
        time.sleep(pause)
        drawing = np.roll(blob(), len(run.answers) % 3, axis=1)
        if task["mask"] and jaccard(rle.decode(task["mask"]), drawing) > 0.99:
            drawing = np.roll(drawing, 1, axis=0)  # or it would count as an approval
        mask = rle.encode(drawing)
        given = {"pick": {"choice": 0}, "box": {"box": [16, 10, 40, 30]}}.get(task["kind"])
        body = {"lease": task["lease"]} | (given or {"mask": mask})
        client.post(f"/v1/tasks/{task['id']}/answer", body)
        run.answers.append((task, worker, None if given else mask))
    return task


def finish_batch(client, run, pause=0.0):
    def is_done():
        return not answer_one(client, run, pause) and client.get(run.path)["state"] == "done"

    wait_for(is_done, PATIENCE_SECONDS)
    return run


def check_batch(client, run):
    """Every image has a mask, and every acknowledged answer is stored and charged once."""
    batch = client.get(run.path)
    assert (batch["state"], batch["counts"]["ok"]) == ("done", run.images)
    assert batch["tasks"] == {"open": 0, "leased": 0, "answered": len(run.answers)}
    assert batch["spent_seconds"] == sum(PRICES[task["kind"]] for task, *_ in run.answers)
    assert batch["reserved_seconds"] == 0
    assert batch["spent_seconds"] <= batch["budget_seconds"]
    assert sum(item["mask"] is not None for item in client.items(run.id)) == run.images
    for task, worker, mask in run.answers:
        item = client.get(f"{run.path}/items/{task['image']['id']}")
        (stored,) = (entry for entry in item["tasks"] if entry["id"] == task["id"])
        assert [(a["worker"], a["mask"]) for a in stored["answers"]] == [(worker, mask)]
        if batch["strategy"] != "adaptive":
            assert item["source"] == task["kind"]


def settled(client, session):
    def fetch():
        return (fresh := client.get(f"/v1/sessions/{session['id']}"))[
            "state"
        ] != "thinking" and fresh

    return session if session["state"] != "thinking" else wait_for(fetch, PATIENCE_SECONDS)


def start_session(client, **options):
    body = {"image": upload(client, PIXELS), "lexicon": "geometry"} | options
    return settled(client, client.post("/v1/sessions", body))


def play_session(client, session, answers=200, pause=0.0):
    """Answer truthfully, checking that each answer counts once."""
    for _ in range(answers):
        if session["state"] == "done":
            break
        time.sleep(pause)
        before = session["answers"]
        body = {"question": session["turn"], "answer": truthful(session["question"])}
        session = settled(client, client.post(f"/v1/sessions/{session['id']}/answers", body))
        assert session["answers"] == before + 1
    return session
