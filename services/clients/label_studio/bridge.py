"""Keeps a Label Studio project supplied with a batch's tasks, and brings the answers back.

The bridge stores nothing: a task in Label Studio carries its lease and its status. That status is
changed last, and each call to Maskwright before it counts once however often it is made, so a new
process can take up at any point. A lease that never reached Label Studio just runs out.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import httpx
from pydantic import ValidationError

from ...common.errors import InvalidInput, MaskwrightError, NotFound, Unavailable
from ...common.masks.rle import Rle
from ..client import Client
from ..http import LOOPBACK, Refused, task_path
from .answers import Objects, answer_from
from .api import OPEN, Declined, Json, LabelStudio, Project
from .project import HeldTask, project_for, project_mark, task_for

Status = Literal["accepted", "late", "skipped", "unusable", "withdrawn"]

TASKS_AN_IMPORT = 10
RELINK_SECONDS = 6 * 3600  # a picture's link lasts a day
LATE_WORK_SECONDS = 3600  # how long a withdrawn task is watched, in case someone had it open
LONGEST_PAUSE_SECONDS = 30
_LOST = (404, 409)
_UNUSABLE = (400, 413, 422)
_NOT_ALLOWED = (401, 403)


def open_project(studio: LabelStudio, batch: Json) -> Project:
    """The batch's project, which is made if there is none."""
    mark = project_mark(batch["id"])
    ids = [found["id"] for found in studio.projects() if mark in (found["description"] or "")]
    ids = ids or [studio.call("POST", "/api/projects/", project_for(batch))["id"]]
    return Project(studio, max(ids))


@dataclass
class _Watch:
    id: int  # in Label Studio
    held: HeldTask
    is_open: bool = True  # or withdrawn
    due: float = 0  # when to renew an open task's lease, or to forget a withdrawn one


class Bridge:
    def __init__(
        self,
        client: Client,
        project: Project,
        batch_id: str,
        report: Callable[[str], None],
        *,
        ahead: int = 50,
        lease_seconds: float = 300,
    ) -> None:
        """Keeps up to `ahead` tasks open. `report` is told of whatever goes wrong."""
        self._client = client
        self._project = project
        self._report = report
        self._ahead = ahead
        self._batch_id = batch_id
        self._lease_seconds = lease_seconds
        self._watches: dict[int, _Watch] = {}
        self._last_id = 0
        self._unseen: dict[str, float] = {}  # leased but not yet in the project -> lease's end
        self._is_filling = False
        self._has_warned = False
        self._closed: Counter[str] = Counter()

    def run(self, poll_seconds: float) -> Iterator[dict[str, int]]:
        """Until the batch needs nothing more, through either server's outages.

        Yields the count of tasks by status, whenever it changes.
        """
        pause, is_over, told = 0.0, False, None
        while not is_over:
            time.sleep(pause)
            try:
                is_over = self.step()
                pause = 0 if self._is_filling else poll_seconds
            except (Unavailable, Declined, Refused) as error:
                if error.status in _NOT_ALLOWED:
                    raise
                pause = min(2 * max(pause, poll_seconds), LONGEST_PAUSE_SECONDS)
                self._report(f"{error} Trying again in {pause:.3g} s.")
            if pause and told != (tally := {OPEN: len(self._open), **self._closed}):
                yield (told := tally)

    def step(self) -> bool:
        """One round. Returns whether the batch needs nothing more."""
        has_ended = self._has_ended()
        for watch, has_annotations in self._survey():
            with self._apart(watch):
                if has_annotations:
                    self._collect(watch)
                elif watch.is_open and has_ended:
                    self._release(watch.held)
                    self._withdraw(watch)
                elif watch.is_open and time.time() >= watch.due:
                    self._renew(watch)
        self._is_filling = not has_ended and self._supply()
        return has_ended and not self._open

    def _has_ended(self) -> bool:
        try:
            return self._client.batch(self._batch_id).state in ("done", "cancelled")
        except Refused as error:
            if error.code != "unknown_batch":
                raise
            return True

    @property
    def _open(self) -> dict[str, _Watch]:
        """By the id of our task."""
        return {watch.held.task: watch for watch in self._watches.values() if watch.is_open}

    def _survey(self) -> list[tuple[_Watch, bool]]:
        """Bring the watches up to date. Says of each whether there is something to collect."""
        earlier = {id: w for id, w in self._watches.items() if w.is_open or time.time() < w.due}
        found = self._project.survey(earlier, self._last_id)
        surveyed = []
        for task in found:
            id = task["id"]
            try:
                held = HeldTask.model_validate(task["meta"])
            except ValidationError:
                self._report(f"Task {id} in Label Studio has no lease in its meta. It is ignored.")
                continue
            if id in earlier and earlier[id].held.task == held.task:
                watch = earlier.pop(id)
            else:
                watch = _Watch(id, held)
                self._unseen.pop(held.task, None)
            is_skipped = watch.is_open and task["cancelled_annotations"]
            surveyed.append((watch, bool(task["total_annotations"] or is_skipped)))
        self._watches = {watch.id: watch for watch, _ in surveyed}
        # On SQLite, Label Studio gives a deleted task's id out again, so a new one can hide below.
        self._last_id = 0 if self._unseen else max([self._last_id, *(t["id"] for t in found)])
        for deleted in earlier.values():
            self._release(deleted.held)
        return surveyed

    @contextmanager
    def _apart(self, watch: _Watch) -> Iterator[None]:
        """One task's trouble must not hold up the others. It is tried again in the next round."""
        try:
            yield
        except (Declined, NotFound, Refused) as error:
            if error.status in _NOT_ALLOWED:
                raise
            self._report(f"Task {watch.id} in Label Studio: {error}")

    def _collect(self, watch: _Watch) -> None:
        task = self._project.read(watch.id)
        submitted = [each for each in task["annotations"] if not each["was_cancelled"]]
        status: Status = "skipped"
        note = {}
        if submitted:
            try:
                first = min(submitted, key=lambda each: each["id"])
                status = self._deliver(first, watch.held, task["data"].get("objects", []))
            except InvalidInput as error:
                status, note = "unusable", {"problem": str(error)}
                self._report(f"Task {watch.id} in Label Studio will be asked again. {error}")
        if status in ("skipped", "unusable"):
            self._release(watch.held)
        self._close(watch, status, task["data"] | note)
        del self._watches[watch.id]

    def _deliver(self, annotation: Json, held: HeldTask, objects: Objects) -> Status:
        try:
            answer = answer_from(annotation, held, objects, partial(self._assist, held))
            self._on_lease(held, "answer", answer)
        except Refused as error:
            if error.status in _UNUSABLE:
                raise InvalidInput(str(error)) from None
            if error.status not in _LOST:
                raise
            # An annotation that was edited between a crash and the restart has already counted.
            return "accepted" if error.code == "already_answered" else "late"
        return "accepted"

    def _assist(self, held: HeldTask, prompt: Json) -> Rle | None:
        try:
            mask: Rle = self._on_lease(held, "assist", {"lease": held.lease, **prompt})["mask"]
        except Refused as error:
            if error.status not in _LOST:
                raise
            return None
        return mask

    def _renew(self, watch: _Watch) -> None:
        try:
            renewal = self._on_lease(watch.held, "renew")
        except Refused as error:
            if error.status not in _LOST:
                raise
            self._withdraw(watch)
            return
        watch.due = time.time() + min(watch.held.lease_seconds / 3, RELINK_SECONDS)
        if time.time() > watch.held.linked_at + RELINK_SECONDS:
            data = self._project.read(watch.id)["data"]
            if not data["image"].startswith("data:"):
                self._project.change(watch.id, data=data | {"image": renewal["image_url"]})
            self._reissue(watch, linked_at=time.time())

    def _withdraw(self, watch: _Watch) -> None:
        self._project.skip(watch.id)
        self._close(watch, "withdrawn", self._project.read(watch.id)["data"])
        watch.is_open, watch.due = False, time.time() + LATE_WORK_SECONDS

    def _supply(self) -> bool:
        """Returns whether there were tasks to be had."""
        self._unseen = {task: end for task, end in self._unseen.items() if end > time.time()}
        count = min(self._ahead - len(self._open) - len(self._unseen), TASKS_AN_IMPORT)
        if count <= 0:
            return False
        wanted = {"batch": self._batch_id, "count": count, "lease_seconds": self._lease_seconds}
        offer = self._client.post("/v1/tasks/lease-many", wanted)
        waiting, new = self._open, []
        for leased in offer["tasks"]:
            if watch := waiting.get(leased["id"]):  # its lease ran out since we last looked
                self._reissue(watch, lease=leased["lease"], lease_seconds=self._lease_seconds)
                continue
            self._check_link(leased["image"]["url"])
            self._unseen[leased["id"]] = time.time() + self._lease_seconds
            try:
                new.append(task_for(leased, self._client.fetch))
            except MaskwrightError as error:
                self._report(f"Image {leased['image']['id']} cannot be shown just now. {error}")
        if new:
            self._project.add(new)  # never repeated, since it may have worked without our knowing
        return bool(new)

    def _check_link(self, link: str) -> None:
        is_local = httpx.URL(link).host in LOOPBACK
        if is_local and httpx.URL(self._project.url).host not in LOOPBACK and not self._has_warned:
            self._has_warned = True
            self._report(
                "Pictures will load only in browsers on this machine. For other people, set "
                "MASKWRIGHT_PUBLIC_URL on the server to an address that they can reach."
            )

    def _release(self, held: HeldTask) -> None:
        with suppress(Refused):  # then the lease is gone already, or will run out
            self._on_lease(held, "release")

    def _on_lease(self, held: HeldTask, action: str, body: Json | None = None) -> Any:
        path = f"{task_path(held.task)}/{action}"
        return self._client.post(path, body or {"lease": held.lease})

    def _reissue(self, watch: _Watch, **changes: object) -> None:
        watch.held = watch.held.model_copy(update=changes)
        self._project.change(watch.id, meta=watch.held.model_dump())

    def _close(self, watch: _Watch, status: Status, data: Json) -> None:
        self._project.change(watch.id, data=data | {"status": status})
        self._closed[status] += 1
