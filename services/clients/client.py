"""`maskwright.Client`: a server's batches and tasks, from Python."""

import os
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack

from ..common.choices import Objects, TaskKind
from ..common.errors import InvalidInput
from ..common.imaging.loading import Plane, Source
from ..common.masks import rle
from ..common.masks.geometry import Box, Mask
from ..local.inputs import Wish
from .arguments import Named, Time, as_json, budget_of, id_of, opened
from .downloads import exporting
from .http import Connection, batch_path, task_path
from .replies import Batch, Image, Item, Items, Json, Task
from .submission.submission import Submission

Where = str | os.PathLike[str]
Click = Sequence[float]  # x, y, and 1 on the object or 0 off it

FIRST_POLL_SECONDS = 0.1
POLL_SECONDS = 1
_PAGE = 500
_MOST_NAMED = 5


class Answer(TypedDict, total=False):
    """The fields of an answer, with the kinds of task that take each."""

    choice: int | None  # pick; None for none of them
    box: Box  # box
    polygons: Sequence[Sequence[Sequence[float]]]  # outline, draw
    mask: Mask | rle.Rle  # outline, draw, click
    clicks: Sequence[Click]  # click
    verdicts: Mapping[str, str]  # check
    remove: Sequence[str]  # find, as are the next three
    relabel: Mapping[str, str]
    add: Sequence[Mapping[str, Any]]
    unfinished: bool
    no_object: bool
    worker: str  # for a task from lease-many
    seconds: float  # the time really taken


def _to_stderr(message: str) -> None:
    print(message, file=sys.stderr)


class Client(Connection):
    """A Maskwright server. Wherever an id is wanted, the reply that has it will do.

    A refusal is a `MaskwrightError` with the server's `status` and `code`. Other trouble is tried
    again for `patience_seconds`, and a repeat counts once. `get` and `post` reach any other route.
    """

    def submit(
        self,
        paths: Where | Iterable[Where],
        budget: Time = 0,
        *,
        annotations: Where | None = None,
        examples: Where | None = None,
        classes: Sequence[str] | None = None,
        detector: str | None = None,
        finder: Where | None = None,
        objects: Objects | None = None,
        to: Named | None = None,
        start: bool = True,
        plane: Plane | None = None,
        **fields: Any,
    ) -> Batch:
        """Upload folders or files as a new batch, or add what the batch `to` lacks.

        `budget` is human time: seconds, or such as "10m" or "20%". What is wanted is said as to
        `maskwright submit`, and `fields` are as for `create`. If it is stopped, the same call goes
        on from there. What fails is named in a warning.
        """
        if to and (fields or not start):
            name = next(iter(fields), "start")
            raise InvalidInput(f"`{name}` is for a new batch. With `to`, the batch's own holds.")
        listed, shown, saved = (Path(it) if it else None for it in (annotations, examples, finder))
        submission = Submission(
            self,
            [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)],
            budget,
            as_json(fields),
            Wish(listed, shown, classes, detector, saved, objects),
            plane=None if plane is None else str(plane),
            to=id_of(to) if to else None,
        )
        submission.upload()
        batch, failures = submission.finish(start=start), submission.workload.failures()
        summary = "\n".join([f"{len(failures):,} failed:", *failures[:_MOST_NAMED]])
        if not batch:
            raise InvalidInput(f"No image could be uploaded. {summary}")
        if failures:
            warnings.warn(summary, stacklevel=2)
        return self.batch(batch)

    def upload(self, image: Source, name: str | None = None, plane: Plane | None = None) -> Image:
        """Store one image: a path, a file's bytes or an array."""
        file, own_name = opened(image)
        fields = {"name": name or own_name} | ({} if plane is None else {"plane": str(plane)})
        with file:
            reply = self.send("/v1/images", data=fields, files={"file": ("image", file)})
        return Image(self, self._json(reply))

    def create(self, images: Iterable[Named], budget: Time = 0, **fields: Any) -> Batch:
        """Make a batch of uploaded images.

        `fields` are those of `POST /v1/batches`, such as `objects`, `categories`, `annotations`,
        `examples`, `detector`, `kinds`, `webhook` and `start`. A mask may be an array.
        """
        allowance = budget_of(budget, fields.get("hourly_rate")).model_dump(exclude_none=True)
        body = as_json(fields) | {"images": list(map(id_of, images)), "budget": allowance}
        return Batch(self, self.post("/v1/batches", body))

    def add(self, batch: Named, images: Iterable[Named] = (), **fields: Any) -> Batch:
        """Add uploaded images, `annotations` or `examples` to a batch."""
        return self._change(batch, "images", fields | {"images": map(id_of, images)})

    def start(self, batch: Named, budget: Time | None = None) -> Batch:
        """Start a batch that was made with `start=False`. A `budget` replaces the first."""
        return self._change(batch, "start", {} if budget is None else self._budget(batch, budget))

    def top_up(self, batch: Named, budget: Time) -> Batch:
        return self._change(batch, "budget", self._budget(batch, budget))

    def cancel(self, batch: Named) -> Batch:
        """Stop a batch for good, and keep its masks."""
        return self._change(batch, "cancel", {})

    def delete(self, batch: Named, *, images: bool = False) -> None:
        """Delete a batch and, if asked, its images that nothing else uses."""
        self.request("DELETE", batch_path(id_of(batch)), params={"images": images})

    def batch(self, batch: Named) -> Batch:
        return Batch(self, self.get(batch_path(id_of(batch))))

    def batches(self) -> Iterator[Batch]:
        """Newest first."""
        return (Batch(self, batch) for batch in self.pages("/v1/batches"))

    def wait(
        self, batch: Named, timeout: float | None = None, *, say: Callable[[str], None] = _to_stderr
    ) -> Batch:
        """Wait until no work is left, or raise `TimeoutError` after `timeout` seconds.

        `say` is told, once, if that takes people or a model that cannot be fetched.
        """
        told: set[str] = set()
        pauses = _pauses(timeout)
        while (now := self.batch(batch)).state == "running":
            notices = zip(now["notice_codes"], now.notices, strict=True)
            reasons = {notice for code, notice in notices if code == "model_unavailable"}
            if now.tasks["open"]:
                reasons.add(f"Waiting for people to do the batch's tasks: {now.url}")
            for reason in sorted(reasons - told):
                say(reason)
            told |= reasons
            if not next(pauses, False):
                raise TimeoutError(f"The batch is still running after {timeout:g} s: {now.url}")
        return now

    def results(self, batch: Named, **query: Any) -> Items:
        """Every item, with its `mask` and `quality`. Takes `order="worst"` and `status`."""
        return Items(self.items(batch, **query))

    def items(self, batch: Named, **query: Any) -> Iterator[Item]:
        """The same as `results`, fetched a page at a time."""
        rows = self.pages(f"{batch_path(id_of(batch))}/items", **{"limit": _PAGE} | query)
        return (Item(self, row) for row in rows)

    def images(self, batch: Named) -> Iterator[Image]:
        """A batch's images, each with its number of items."""
        rows = self.pages(f"{batch_path(id_of(batch))}/images", limit=_PAGE)
        return (Image(self, row) for row in rows)

    def export(
        self,
        batch: Named,
        out: Where,
        formats: str | Iterable[str] = (),
        *,
        split: str | None = None,
        wait: bool = False,
        say: Callable[[str], None] = _to_stderr,
    ) -> Batch:
        """Write masks/, the tables and coco.json into a folder, as `maskwright export` does."""
        formats = [formats] if isinstance(formats, str) else formats
        with exporting(self, id_of(batch), Path(out), formats, split):
            return self.wait(batch, say=say) if wait else self.batch(batch)

    def link(self, batch: Named, **terms: Any) -> str:
        """The address of a new crowd link, at which people do the batch's tasks."""
        return str(self.post(f"{batch_path(id_of(batch))}/links", as_json(terms))["url"])

    def lease(
        self,
        worker: str,
        batch: Named | None = None,
        kinds: Iterable[TaskKind] | None = None,
        *,
        timeout: float | None = 0,
    ) -> Task | None:
        """The next task for a worker, or None. Waits `timeout` seconds while more may come."""
        wanted = as_json({"worker": worker, "batch": batch and id_of(batch), "kinds": kinds})
        pauses = _pauses(timeout)
        while (reply := self.send("/v1/tasks/lease", json=wanted)).status_code == 204:
            if reply.headers["Maskwright-No-Task"] == "finished" or not next(pauses, False):
                return None
        return Task(self, reply.json())

    def tasks(
        self, worker: str, batch: Named | None = None, kinds: Iterable[TaskKind] | None = None
    ) -> Iterator[Task]:
        """Lease one task after another, until none is to come. Answer each before the next."""
        kinds = None if kinds is None else list(kinds)
        while task := self.lease(worker, batch, kinds, timeout=None):
            yield task

    def answer(self, task: Mapping[str, Any], **answer: Unpack[Answer]) -> None:
        self._on_lease(task, "answer", answer)

    def assist(self, task: Mapping[str, Any], clicks: Sequence[Click], **hints: Any) -> Mask:
        """The mask that these clicks give, with any `box` or starting `mask`. It is free."""
        return rle.decode(self._on_lease(task, "assist", hints | {"clicks": clicks})["mask"])

    def renew(self, task: Mapping[str, Any]) -> float:
        """Extend the lease. Returns when it now expires, in Unix time."""
        return float(self._on_lease(task, "renew", {})["expires_at"])

    def release(self, task: Mapping[str, Any]) -> None:
        """Give a task back unanswered."""
        self._on_lease(task, "release", {})

    def _change(self, batch: Named, action: str, body: Json) -> Batch:
        return Batch(self, self.post(f"{batch_path(id_of(batch))}/{action}", as_json(body)))

    def _budget(self, batch: Named, budget: Time) -> Json:
        allowance = budget_of(budget, self.batch(batch)["hourly_rate"])
        return {"budget": allowance.model_dump(exclude_none=True)}

    def _on_lease(self, task: Mapping[str, Any], action: str, body: Mapping[str, Any]) -> Any:
        path = f"{task_path(task['id'])}/{action}"
        return self.post(path, as_json(body) | {"lease": task["lease"]})


def _pauses(timeout: float | None) -> Iterator[bool]:
    """Each step sleeps a little longer than the last, and they end when the time is up."""
    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    pause = FIRST_POLL_SECONDS
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(pause, left))
        pause = min(2 * pause, POLL_SECONDS)
        yield True
