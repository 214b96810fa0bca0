"""Holds a real batch of many objects, over HTTP, against its simulation."""

import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from os import environ
from pathlib import Path
from typing import Any

from ....clients.client import Client
from ....common.masks import rle
from ....common.masks.patch import MaskPatch
from ....common.messages.clicks import ClickRequest
from ....common.messages.objects import MarkedObject
from ....server.private_redis import free_port
from ...report import print_table, save_results
from ...simulation.batch import Workforce
from ...simulation.clicking import Clicked
from ...simulation.people import EXPERT
from ...simulation.served_batch import body_of
from ...simulation.store import MemoryMasks
from ..panoptic import score, tally
from ..sets import load_set
from .batch import LEARNING, ObjectSimulation
from .machine import RealMachine
from .people import Labeller

Json = Mapping[str, Any]

SET, IMAGES, BUDGET_SECONDS = "nuclei", 20, 800


def report(data: Path, out: Path, seed: int) -> None:
    labelled = load_set(data, SET).part("reported")
    images, workforce = labelled.images[:IMAGES], Workforce({"expert": EXPERT}, seed)
    options = LEARNING.model_copy(update={"seed": seed})
    simulation = ObjectSimulation(
        images, labelled.categories, RealMachine(labelled), options, workforce
    )
    *_, last = simulation.plans(BUDGET_SECONDS)
    assert last.report.quality
    stated = last.report.quality.mean
    rows = {
        "simulated": (simulation.seconds, simulation.scores().pq, stated, len(simulation.finders))
    }

    workforce = workforce.afresh()
    with _own_server() as client:
        by_id = {client.upload(image.path, image.name)["id"]: image for image in images}
        fields = {"objects": "all", "categories": labelled.categories, "seed": seed}
        batch = client.create(by_id, BUDGET_SECONDS, **fields)
        for task in client.tasks("expert", batch):
            assist = partial(_assist, client, task)
            people = {id: Labeller(workforce, "expert", by_id[id], assist) for id in by_id}
            client.answer(task, **answer_to(task, people))
        found: dict[str, list[MarkedObject]] = {id: [] for id in by_id}
        for item in client.items(batch):
            if not item["removed"]:
                found[item["image"]].append(_marked(item))
        true = score(tally(found[id], image.objects) for id, image in by_id.items()).pq
        done = client.batch(batch)
    rows["over HTTP"] = (
        done["spent_seconds"],
        true,
        done["quality"]["mean"],
        done["finder"]["revision"],
    )
    header = ["", "seconds", "true PQ", "stated PQ", "refits"]
    title = f"{IMAGES} images of {SET}, with a simulated expert"
    print_table(title, header, ([name, *row] for name, row in rows.items()))
    save_results(out, "finding-served", rows)


def answer_to(task: Json, labellers: Mapping[str, Labeller]) -> dict[str, Any]:
    """What a simulated worker sends for a leased task. `labellers` go by their images' ids."""
    labeller, objects = labellers[task["image"]["id"]], task["objects"]
    if task["kind"] == "check":
        verdicts = (labellers[each["image"]["id"]].check(_marked(each)) for each in objects)
        return {"verdicts": dict(zip((each["id"] for each in objects), verdicts, strict=True))}
    if task["kind"] == "find":
        clicks = int(task["allowance_seconds"] // task["prices"]["click"])
        marks = labeller.find(tuple(task["view"]), list(map(_marked, objects)), clicks)
        return {
            "remove": [objects[place]["id"] for place in marks.remove],
            "relabel": {objects[place]["id"]: name for place, name in marks.relabel.items()},
            "add": [{"category": name, **_clicked(each)} for name, each in marks.add],
            "unfinished": marks.unfinished,
        }
    if task["kind"] == "click":
        clicked = labeller.click(_marked(task))
        return _clicked(clicked) if clicked else {"no_object": True}
    masks = MemoryMasks()
    keys = [masks.put(rle.decode_patch(mask)) for mask in task["candidates"]]
    answer = labeller.other(task["category"], tuple(task["hint"]["box"]), task["kind"], keys, masks)
    return body_of(answer, masks)


def _marked(shown: Json) -> MarkedObject:
    return MarkedObject(category=shown["category"], mask=rle.decode_patch(shown["mask"]))


def _clicked(clicked: Clicked) -> dict[str, Any]:
    return {"mask": rle.encode(clicked.mask), "clicks": clicked.clicks}


def _assist(client: Client, task: Json, request: ClickRequest) -> MaskPatch:
    hints = {"object_side": request.object_side} if request.object_side else {}
    return MaskPatch.of(client.assist(task, request.clicks, **hints))


@contextmanager
def _own_server() -> Iterator[Client]:
    port, token = free_port(), secrets.token_urlsafe()
    settings = {name: value for name, value in environ.items() if not name.endswith("_URL")}
    with tempfile.TemporaryDirectory() as data:
        serve = [
            sys.executable,
            "-m",
            "maskwright.cli",
            "serve",
            f"--port={port}",
            f"--data={data}",
        ]
        with subprocess.Popen(
            serve, env=settings | {"MASKWRIGHT_TOKEN": token}, stdout=subprocess.PIPE
        ) as server:
            try:
                assert server.stdout
                server.stdout.readline()  # it says when it is ready
                with Client(f"http://127.0.0.1:{port}", token) as client:
                    yield client
            finally:
                server.terminate()
