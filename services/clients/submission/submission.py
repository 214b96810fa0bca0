"""Files on their way into a batch: read, uploaded, and then added in parts."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...allocator.model.options import BatchOptions
from ...common.errors import InvalidInput, TooLarge
from ...common.formats.datasets.model import Image
from ...common.formats.requests import Body, bodies
from ...common.imaging.loading import parse_plane
from ...common.limits import MAX_BATCH_ITEMS
from ...common.values import checked
from ...local.inputs import to_submit
from ..arguments import Time, budget_of
from ..http import Refused, batch_path
from .journal import Journal
from .uploads import Uploads

if TYPE_CHECKING:
    from ..client import Client

_PRICING = ("strategy", "prices", "hourly_rate")  # what turns a budget into seconds


class Submission:
    def __init__(
        self,
        client: "Client",
        paths: list[Path],
        budget: Time,
        fields: Mapping[str, Any],
        *,
        annotations: Path | None = None,
        plane: str | None = None,
        to: str | None = None,
    ) -> None:
        """Checks all that it can, and sends nothing. `fields` are those of a new batch."""
        self._client, self._fields, self._plane, self._to = client, fields, plane, to
        self._is_annotated = bool(annotations)
        self._held_items = 0
        if to:
            fields = client.reach(batch_path(to))
            self._check_fit(fields)
            self._held_items = fields["counts"]["items"]
        else:
            client.reach("/v1/batches", limit=1)
        self._pricing = checked(BatchOptions, **{n: fields[n] for n in _PRICING if n in fields})
        self._budget = budget_of(budget, self._pricing.hourly_rate)
        self.workload = to_submit(paths, annotations, parse_plane(plane), is_addition=bool(to))
        self._check_size()
        places = [os.path.abspath(path) for path in (*paths, annotations) if path]  # noqa: PTH100
        self._journal = Journal([client.url, places, plane, to])

    @property
    def files(self) -> list[Image]:
        return [image for image in self.workload.images if image.status == "ok"]

    @property
    def sent(self) -> list[Image]:
        return [image for image in self.workload.images if image.id]

    def upload(self, advance: Callable[[], None] = lambda: None) -> int:
        """Returns how many of the files the batch had already."""
        return Uploads(self._client, self._journal, self._plane, self._to).send(self.files, advance)

    def finish(self, *, start: bool) -> str | None:
        """The batch's id, or None if no image could be uploaded."""
        batch = self._add(start) if self.sent else None
        self._journal.end()
        return batch

    def _add(self, start: bool) -> str:
        items = sum(len(image.items) for image in self.sent)
        seconds = self._pricing.budget_ms(self._budget, items) / 1000
        requests = bodies(
            self.workload, is_annotated=self._is_annotated, first_position=self._held_items
        )
        terms = {**self._fields, "budget": {"seconds": seconds}, "start": False}
        batch = self._to or self._create(next(requests) | terms)
        for body in requests:
            self._client.post(f"{batch_path(batch)}/images", body)
        if self._to and seconds:
            key = self._journal.key(["top-up", seconds])
            self._client.post(f"{batch_path(batch)}/budget", {"seconds": seconds}, key=key)
        if start and not self._to:  # only now, or the first images would get all of the budget
            self._client.start(batch)
        return batch

    def _create(self, body: Body) -> str:
        try:
            return str(self._client.post("/v1/batches", body, key=self._journal.key(body))["id"])
        except Refused as refusal:
            if refusal.code not in ("deleted", "batch_deleted"):  # what an earlier run had begun
                raise
        key = self._journal.key(body, renew=True)
        return str(self._client.post("/v1/batches", body, key=key)["id"])

    def _check_fit(self, batch: Mapping[str, Any]) -> None:
        if batch["state"] == "cancelled":
            raise InvalidInput("That batch has been cancelled.")
        if self._is_annotated != (batch["objects"] == "all"):
            raise InvalidInput(
                "That batch has one object an image, and takes no --annotations."
                if self._is_annotated
                else "That batch's objects come from annotations. Give --annotations."
            )

    def _check_size(self) -> None:
        items = sum(len(image.rows()) for image in self.workload.images)
        if max(items, len(self.workload.images)) > MAX_BATCH_ITEMS:
            raise TooLarge(
                f"A batch holds at most {MAX_BATCH_ITEMS:,} items. Submit them in parts."
            )
