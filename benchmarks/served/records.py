"""The batch and task routes of a real server, on a batch of 100 items and on one of a million.

The items are written with their masks in place, so no segmenter runs. That takes minutes, and
Redis needs 2 GB.
"""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np

from maskwright.allocator.model.budgets import Budget
from maskwright.allocator.model.entries import Entry, NewImage
from maskwright.allocator.model.items import Item, MaskVersion
from maskwright.allocator.model.options import BatchOptions
from maskwright.allocator.store.additions import Addition
from maskwright.allocator.store.batches import BatchRecords
from maskwright.allocator.store.masks import MaskBlobs
from maskwright.common.backend import Backend
from maskwright.common.limits import MAX_BATCH_ITEMS
from maskwright.common.masks import rle
from maskwright.common.masks.patch import MaskPatch
from maskwright.common.settings import Settings
from maskwright.server.data_folder import open_storage
from tests.support.pictures import blob
from tests.support.system import Server, running_server, wait_for

from ..harness import Row

SHAPE = (480, 640)
SIZES = {"small": 100, "large": MAX_BATCH_ITEMS}
EXPORTED = 5000
TASKS = 2000
REPEATS = 40
COPY = "for i = 2, #KEYS do redis.call('COPY', KEYS[1], KEYS[i]) end"


def add_batch(backend: Backend, batch_id: str, size: int) -> None:
    images = [f"{batch_id}{index}" for index in range(size)]
    backend.images.add(images[0], "image.png", b"never read", SHAPE)
    for start in range(1, size, 5000):
        keys = [f"image:{image}" for image in (images[0], *images[start : start + 5000])]
        backend.redis.eval(COPY, len(keys), *keys)
    mask = MaskBlobs(backend.blobs, batch_id).put(MaskPatch.of(blob(SHAPE)))
    qualities = np.random.default_rng(0).uniform(0.1, 0.9, 1000).tolist()
    found = partial(MaskVersion, mask=mask, origin="sam", low=0, high=1, prospects={"draw": 0.95})
    versions = [found(quality=quality) for quality in qualities]

    class Masked(NewImage):
        def items(self, entry: Entry) -> list[Item]:
            [item] = super().items(entry)
            item.job_number, item.versions = 1, [versions[item.index % 1000]]
            return [item]

    addition = Addition([Masked(image, shape=SHAPE) for image in images])
    options, budget = BatchOptions(strategy="fine"), Budget(seconds=54 * TASKS)
    BatchRecords(backend).create(batch_id, "", options, budget, addition, start=True)


def is_planned(server: Server, batch_id: str) -> bool:
    return server.http.get(f"/v1/batches/{batch_id}").json()["quality"] is not None


def in_turns(call: Callable[[str], object], repeats: int = REPEATS) -> dict[str, float]:
    """Median seconds on each batch. They alternate, so that noise falls on both alike."""
    times: dict[str, list[float]] = {batch: [] for batch in SIZES}
    for _ in range(repeats):
        for batch in SIZES:
            started = time.perf_counter()
            call(batch)
            times[batch].append(time.perf_counter() - started)
    return {batch: statistics.median(seconds) for batch, seconds in times.items()}


def measure(http: httpx.Client) -> Iterator[Row]:
    drawing = rle.encode(blob(SHAPE))

    def read(path: str, batch: str) -> dict:
        return http.get(f"/v1/batches/{batch}{path}").raise_for_status().json()

    def lease(batch: str) -> dict:
        return http.post("/v1/tasks/lease", json={"worker": "ann", "batch": batch}).json()

    def lease_and_answer(batch: str) -> None:
        task = lease(batch)
        answer = {"lease": task["lease"], "mask": drawing}
        http.post(f"/v1/tasks/{task['id']}/answer", json=answer).raise_for_status()

    for work, call, repeats in [
        ("Status", partial(read, ""), REPEATS),
        ("First 100 masks", partial(read, "/items"), 9),
        ("Worst 100 masks as thumbnails", partial(read, "/items?order=worst&mask_side=256"), 9),
        ("Lease", lease, REPEATS),
        ("Lease and answer with a drawing", lease_and_answer, REPEATS),
    ]:
        seconds = in_turns(call, repeats)
        yield Row(f"{work}, HTTP, a million items", seconds["large"], "100 items", seconds["small"])

    started = time.perf_counter()
    lines = http.get("/v1/batches/exported/export?format=csv").text.count("\n")
    yield Row(
        f"CSV export, HTTP, {EXPORTED:,} items",
        time.perf_counter() - started,
        note=f"{lines:,} lines",
    )


@contextmanager
def served_batches(sizes: dict[str, int]) -> Iterator[Server]:
    """A server with a batch of each size under its id, whose tasks are open."""
    with TemporaryDirectory() as folder:
        settings = Settings(data=Path(folder, "storage"), blob_url=f"{folder}/blobs")
        with open_storage(settings) as (_, backend):
            backend.open()
            for batch_id, size in sizes.items():
                add_batch(backend, batch_id, size)
            storage = {
                "redis_url": backend.settings.redis_url.get_secret_value(),
                "blob_url": settings.blob_url,
            }
            with running_server(Path(folder, "server"), **storage) as server:
                for batch_id in sizes:
                    wait_for(partial(is_planned, server, batch_id), 900, pause=0.2)
                yield server


def run() -> Iterator[Row]:
    with served_batches(SIZES | {"exported": EXPORTED}) as server:
        yield from measure(server.http)
