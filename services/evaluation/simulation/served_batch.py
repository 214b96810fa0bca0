"""The simulation's people, working on a real batch over HTTP."""

import itertools
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...allocator.model.items import Answer
from ...allocator.model.options import BatchOptions
from ...clients.client import Client
from ...clients.http import batch_path
from ...common.masks import rle
from .batch import SimulatedImage, Workforce
from .images import SampleImage
from .store import MemoryMasks

_POLL_SECONDS = 0.1


class ServedResult(NamedTuple):
    scores: list[float]
    seconds: float


def run_served(
    client: Client,
    images: Sequence[SampleImage],
    options: BatchOptions,
    workforce: Workforce,
    budget_seconds: float,
) -> ServedResult:
    """Upload, work until the batch is done, and score the masks that the server returns."""
    by_id = {client.upload(image.sample.image_path, image.name)["id"]: image for image in images}
    request = {"images": list(by_id), "budget": {"seconds": budget_seconds}}
    batch = client.post("/v1/batches", request | options.model_dump(exclude_defaults=True))["id"]
    masks = MemoryMasks()
    for worker in itertools.cycle(workforce.people):
        if task := client.post("/v1/tasks/lease", {"worker": worker, "batch": batch}):
            body = answer_body(task, worker, by_id[task["image"]["id"]], workforce, masks)
            client.post(f"/v1/tasks/{task['id']}/answer", {"lease": task["lease"], **body})
        elif client.get(batch_path(batch))["state"] == "running":
            time.sleep(_POLL_SECONDS)
        else:
            break
    final = {item["image"]: item["mask"] for item in client.items(batch)}
    scores = [
        image.score(rle.decode_patch(final[id])) if final[id] else 0 for id, image in by_id.items()
    ]
    return ServedResult(scores, client.get(batch_path(batch))["spent_seconds"])


def answer_body(
    task: dict[str, Any],
    worker: str,
    image: SimulatedImage,
    workforce: Workforce,
    masks: MemoryMasks,
) -> dict[str, Any]:
    """What a simulated worker sends for a leased task."""
    shown = [masks.put(rle.decode_patch(mask)) for mask in task["candidates"]]
    return body_of(workforce.answer(worker, image, task["kind"], shown, masks), masks)


def body_of(answer: Answer, masks: MemoryMasks) -> dict[str, Any]:
    if answer.no_object:
        return {"no_object": True}
    if answer.mask:
        return {"mask": rle.encode(masks.get(answer.mask))}
    return {"box": answer.box} if answer.box else {"choice": answer.choice}
