"""Take a task and answer it, here and in a real Label Studio: the same client, task and drawing.

It needs the Label Studio that scripts/integration-tools installs.
"""

import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from tempfile import TemporaryDirectory

import httpx

from maskwright.clients.label_studio.api import LabelStudio, Project
from maskwright.clients.label_studio.bridge import open_project
from maskwright.clients.label_studio.project import OBJECT, task_for
from maskwright.common.formats import brush
from maskwright.common.masks import rle
from tests.support.pictures import blob
from tests.support.studio import HOME, LEGACY_TOKEN, running_studio
from tests.support.system import wait_for

from ..harness import Row, median_seconds
from .records import SHAPE, served_batches

TASKS = 100
ROUNDS = 40
OPEN_TASKS = 50
FINISHED_TASKS = 5000


def take_and_answer(ours: httpx.Client, theirs: httpx.Client, project: Project) -> Row:
    runs, strokes = rle.encode(blob(SHAPE)), [brush.region(blob(SHAPE), OBJECT)]

    def here() -> None:
        task = ours.post("/v1/tasks/lease", json={"worker": "ann", "batch": "batch"}).json()
        answer = {"lease": task["lease"], "mask": runs, "seconds": 50}
        ours.post(f"/v1/tasks/{task['id']}/answer", json=answer).raise_for_status()

    def there() -> None:
        task = theirs.get(f"/api/projects/{project.id}/next/").json()
        annotation = {"result": strokes, "lead_time": 50}
        theirs.post(f"/api/tasks/{task['id']}/annotations/", json=annotation).raise_for_status()

    times: dict[object, list[float]] = {here: [], there: []}
    for _ in range(ROUNDS):
        for work in (here, there):  # in turns, so that noise falls on both alike
            started = time.perf_counter()
            work()
            times[work].append(time.perf_counter() - started)
    return Row(
        "Lease and answer with a drawing, HTTP",
        statistics.median(times[here]),
        "Label Studio's next task and annotate",
        statistics.median(times[there]),
        f"{TASKS} tasks with a mask each; Label Studio as pip installs it, on SQLite",
    )


def poll(project: Project, task: dict) -> Row:
    def seconds() -> float:
        known = [each["id"] for each in project.survey([], after=0)][-OPEN_TASKS:]
        return median_seconds(lambda: project.survey(known, after=known[-1]), repeats=15)

    at_first = seconds()
    project.add([{"data": task["data"] | {"status": "accepted"}}] * FINISHED_TASKS)
    project.add([task] * OPEN_TASKS)
    work = f"The bridge's poll of {OPEN_TASKS} open tasks, after {FINISHED_TASKS:,} finished"
    return Row(work, seconds(), "in a new project", at_first)


def run() -> Iterator[Row]:
    if not HOME.exists():
        print("No Label Studio to compare with: run scripts/integration-tools.", file=sys.stderr)
        return
    with (
        TemporaryDirectory() as folder,
        running_studio(folder) as studio,
        closing(LabelStudio(studio.url, LEGACY_TOKEN)) as api,
        served_batches({"batch": TASKS}) as server,
    ):
        wait_for(server.is_ready, pause=0.5)  # or loading the models would compete for the cores
        batch = server.http.get("/v1/batches/batch").json()
        leased = server.http.post("/v1/tasks/lease", json={"worker": "bob"}).json()
        task = task_for(leased, fetch=lambda link: server.http.get(link).content)
        project = open_project(api, batch)
        project.add([task] * TASKS)
        yield take_and_answer(server.http, studio.http, project)
        yield poll(project, task)
