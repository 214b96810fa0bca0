"""Records that are edited here and then committed in one step, if nothing came between."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ....common.backend import Backend
from ....common.jobs.table import Job
from ....common.messages.step import Step
from ...model.batches import Batch
from ...model.entries import Entry
from ...model.items import Item
from ...model.surveys import Survey
from ..additions import begin_job
from ..forms import (
    counts_of,
    places_of,
    stored_form,
    survey_counts,
    survey_form,
    survey_places,
    totals_of,
)
from ..masks import MaskBlobs, batch_owner
from ..scripts import Scripts, batch_key, refusal


def _digest(body: str) -> str:
    return hashlib.sha1(body.encode(), usedforsecurity=False).hexdigest()  # the only one in Lua


class Draft:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._read: list[tuple[Item, str]] = []
        self._survey: tuple[Survey, str] | None = None
        self._jobs: list[str] = []
        self.new_items: list[Item] = []  # in order, from the batch's next free index
        self.new_entry: Entry | None = None  # which lists them, unless a survey does
        self.opened: dict[str, Any] | None = None
        self.withdrawn: str | None = None

    def item(self, body: str) -> Item:
        """To be edited in place."""
        self._read.append((Item.model_validate_json(body), body))
        return self._read[-1][0]

    def survey(self, body: str) -> Survey:
        self._survey = Survey.model_validate_json(body), body
        return self._survey[0]

    @property
    def indices(self) -> list[int]:
        return [item.index for item, _ in self._read]

    def join(self, other: "Draft") -> None:
        self._read += other._read

    def add_job(self, job_id: str, step: Step, lag_seconds: float, is_urgent: bool = False) -> None:
        # Cancelling stops bulk work, but not the refinement of an answer that was paid for.
        guard = batch_key(self._batch.id, None if is_urgent else "live")
        job = Job(job_id, step, batch_owner(self._batch.id), guard, lag_seconds)
        self._jobs.append(job.to_json())

    def call(self) -> dict[str, Any]:
        """The arguments of `commit` in commits.lua."""
        options, entry = self._batch.options, self.new_entry
        counts = Counter(items=len(self.new_items), entries=int(bool(entry)))
        totals: Any = Counter()
        items = []
        for item, body in [*self._read, *((item, "") for item in self.new_items)]:
            if item.model_dump_json(exclude_defaults=True) == body:
                continue
            old = Item.model_validate_json(body) if body else None
            counts.update(counts_of(item, options))
            totals.update(totals_of(item))
            counts.subtract(counts_of(old, options) if old else {})
            totals.subtract(totals_of(old) if old else {})
            old_places = places_of(old, options) if old else []
            items.append(stored_form(item, options) | {"old_places": old_places})
        survey = self._survey_call(counts)
        return {
            "batch": self._batch.id,
            "read": [(item.index, _digest(body)) for item, body in self._read],
            "items": items,
            "first_new": self.new_items[0].index if self.new_items else None,
            "survey": survey,
            "entry": entry and entry.model_dump(include={"number", "key"}) | {"body": entry.body},
            "counts": {name: change for name, change in counts.items() if change},
            "totals": {name: change for name, change in totals.items() if change},
            "opened": self.opened,
            "withdrawn": self.withdrawn,
            "jobs": self._jobs + ([begin_job(self._batch.id, entry.number)] if entry else []),
        }

    def _survey_call(self, counts: Counter[str]) -> dict[str, Any] | None:
        if not self._survey:
            return None
        survey, body = self._survey
        old = Survey.model_validate_json(body)
        counts.update(survey_counts(survey))
        counts.subtract(survey_counts(old))
        return survey_form(survey) | {"digest": _digest(body), "old_places": survey_places(old)}


class Commits:
    def __init__(self, backend: Backend, batch: Batch) -> None:
        self._scripts, self._masks = Scripts(backend), MaskBlobs(backend.blobs, batch.id)

    def insist(self, prepare: Callable[[], Draft | None], **flags: bool) -> bool:
        """Draft again for as long as others come between. False if there is nothing to do."""
        while draft := prepare():
            refused = self._scripts.attempt("commit", **draft.call() | flags).get("refused")
            if not refused:
                return True
            if refused == "unknown_batch":
                self._masks.delete_all()  # the event may have stored some after the purge
            if refused != "stale":
                raise refusal(refused)
        return False

    def attempt(self, drafts: Iterable[Draft]) -> Sequence[bool]:
        """In one round trip. Returns which were committed."""
        replies = self._scripts.attempt_each("commit", [draft.call() for draft in drafts])
        return ["refused" not in reply for reply in replies]
