"""Files on their way into a batch: read, uploaded, and then added in parts."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...allocator.model.options import BatchOptions
from ...common.choices import DEFAULT_CATEGORY
from ...common.errors import InvalidInput, TooLarge
from ...common.formats.datasets.model import Image
from ...common.formats.requests import Body, bodies
from ...common.imaging.loading import parse_plane
from ...common.limits import MAX_BATCH_ITEMS
from ...common.values import checked
from ...local.inputs import Wish, to_find, to_submit
from ..arguments import Time, budget_of
from ..http import Refused, batch_path
from .journal import Journal
from .searches import check_finder, search_bodies, search_fields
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
        wish: Wish,
        *,
        plane: str | None = None,
        to: str | None = None,
    ) -> None:
        """Checks all that it can, and sends nothing. `fields` are those of a new batch."""
        if wish.finder and wish.objects == "one":
            raise InvalidInput(
                "A server takes no finder of one object an image. Give it the examples, with "
                "--objects one, or use this finder with `maskwright segment`."
            )
        self._client, self._fields, self._plane, self._to = client, fields, plane, to
        self._wish = wish
        self._held_items = 0
        if to:
            fields = client.reach(batch_path(to))
            self._check_fit(fields)
            self._held_items = fields["counts"]["items"]
        else:
            client.reach("/v1/batches", limit=1)
        self._pricing = checked(BatchOptions, **{n: fields[n] for n in _PRICING if n in fields})
        self._budget = budget_of(budget, self._pricing.hourly_rate)
        if wish.is_search or wish.examples:
            category = str(fields.get("category", DEFAULT_CATEGORY))
            self.workload = to_find(
                paths,
                wish.examples,
                None,
                category,
                parse_plane(plane),
                bool(to),
                not wish.is_search,
            )
            if not to:
                self._fields = search_fields(wish, self.workload, category) | dict(fields)
        else:
            self.workload = to_submit(paths, wish.annotations, parse_plane(plane), bool(to))
        self._check_size()
        files = *paths, wish.annotations or wish.examples
        places = [os.path.abspath(path) for path in files if path]  # noqa: PTH100
        self._journal = Journal([client.url, places, plane, to])

    @property
    def files(self) -> list[Image]:
        return [image for image in self.workload.images if image.status != "failed"]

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
        seconds = self._pricing.budget_ms(self._budget, self._expected_items()) / 1000
        if self._wish.is_search or self._wish.examples:
            requests = search_bodies(self.workload, self._held_items)
        else:
            is_annotated = bool(self._wish.annotations)
            requests = bodies(
                self.workload, is_annotated=is_annotated, first_position=self._held_items
            )
        terms = {**self._fields, "budget": {"seconds": seconds}, "start": False}
        batch = self._to or self._create(next(requests) | terms)
        if not self._to and (terms.get("detector") or terms.get("finder")):
            check_finder(self._client, batch)
        for body in requests:
            self._client.post(f"{batch_path(batch)}/images", body)
        if self._to and seconds:
            key = self._journal.key(["top-up", seconds])
            self._client.post(f"{batch_path(batch)}/budget", {"seconds": seconds}, key=key)
        if start and not self._to:  # only now, or the first images would get all of the budget
            self._client.start(batch)
        return batch

    def _expected_items(self) -> int:
        """An image that is still to be searched counts as the examples' mean, or else as one."""
        known = [len(image.items) for image in self.sent if image.status != "pending"]
        usual = max(sum(known) / max(len(known), 1), 1)
        return sum(known) + round(usual * (len(self.sent) - len(known)))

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
        wish = self._wish
        if wish.classes or wish.finder:
            raise InvalidInput(
                f"{wish.given[-1]} is for a new batch. This one knows what it wants."
            )
        if batch["objects"] == "one" and wish.objects == "all":
            option = next(iter(wish.given), "--objects all")
            raise InvalidInput(f"That batch has one object an image, and takes no {option}.")
        if batch["objects"] == "all" and wish.chosen_objects == "one":
            raise InvalidInput("That batch holds every object. Leave out --objects one.")
        if batch["objects"] == "all" and not (batch["learns"] or wish.annotations):
            raise InvalidInput("That batch's objects come from annotations. Give --annotations.")

    def _check_size(self) -> None:
        items = sum(len(image.rows()) for image in self.workload.images)
        if max(items, len(self.workload.images)) > MAX_BATCH_ITEMS:
            raise TooLarge(
                f"A batch holds at most {MAX_BATCH_ITEMS:,} items. Submit them in parts."
            )
