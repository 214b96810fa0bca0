"""Boxes that come faster than `refine` can turn them into masks, and the clicks made meanwhile."""

import json
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from maskwright.allocator.model.budgets import Prices
from maskwright.allocator.model.options import NO_CONTROL
from maskwright.clients.client import Client
from tests.support.system import Server, running_server, wait_for

from ..harness import Row
from .clicks import COIN, COIN_SIDE, COINS
from .services import write_photos

PHOTOS = 24


def run() -> Iterator[Row]:
    with TemporaryDirectory() as name:
        photos = write_photos(Path(name, "photos"), PHOTOS, seed=0)
        (stored, _), (afresh, clicks) = (
            _answer_boxes(Path(name, str(megabytes)), photos, megabytes) for megabytes in (4096, 0)
        )
    yield Row("`refine` on a person's box, with stored embeddings", stored, "with none", afresh)
    yield Row(
        f"`assist` over HTTP while {PHOTOS} boxes queue for `refine`, 95th percentile",
        float(np.percentile(clicks, 95)),
        note=f"{len(clicks)} clicks, median {statistics.median(clicks) * 1000:.0f} ms",
    )


def _answer_boxes(data: Path, photos: list[Path], cache_mb: int) -> tuple[float, list[float]]:
    """The median seconds of a box's step, and those of each click until the last box is done."""
    with (
        running_server(data, cache_mb=cache_mb) as server,
        Client(server.url, server.token) as client,
    ):
        coins = server.upload(COINS)

        def click(shift: float) -> float:
            body = {"clicks": [(COIN[0][0] + shift, *COIN[0][1:])], "object_side": COIN_SIDE}
            started = time.perf_counter()
            client.post(f"/v1/images/{coins}/assist", body)
            return time.perf_counter() - started

        click(0)
        tasks = _box_tasks(client, photos)
        before, clicks = len(_segment_steps(server)), []
        for task in tasks:
            client.answer(task, box=[60, 40, 280, 200])

        def click_until_done() -> bool:
            clicks.append(click(len(clicks) / 100))
            return len(_segment_steps(server)) >= before + len(tasks)

        wait_for(click_until_done, pause=0.1)
        return statistics.median(_segment_steps(server)[before:]), clicks


def _box_tasks(client: Client, photos: list[Path]) -> list[dict]:
    """A leased `box` for every photo, once the computer has masked them all."""
    images = {client.upload(path)["id"] for path in photos}
    batch = client.create(images, kinds=["box"], control=NO_CONTROL.model_dump())
    wait_for(lambda: client.batch(batch)["state"] == "done")
    for image in images:
        client.post(f"/v1/batches/{batch['id']}/items/{image}/send", {"kind": "box"})
    client.top_up(batch, len(images) * Prices().box)
    wait_for(lambda: client.batch(batch)["tasks"]["open"] == len(images))
    return [client.lease("ann", batch) for _ in images]


def _segment_steps(server: Server) -> list[float]:
    lines = (server.data / "server.log").read_text().split("\n")[:-1]
    entries = (json.loads(line) for line in lines if '"step": "segment"' in line)
    return [entry["seconds"] for entry in entries if entry["event"] == "step"]
