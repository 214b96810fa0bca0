"""A batch's finder: ordering a refit, what it learns from, and taking its result."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

from ...common.backend import Backend
from ...common.jobs.table import Job
from ...common.messages.objects import Example, MarkedObject, Wanted
from ...common.messages.payloads import ForRefit, LoadFinder
from ...common.messages.step import Step
from ..model.batches import Batch
from ..model.plan import Refit
from ..model.surveys import SurveyedImage
from ..surveys.examples import example_of
from .items import ItemRecords
from .masks import MaskBlobs, batch_owner
from .payloads import GatherExamples
from .scripts import Scripts, batch_key, refusal

_AHEAD_SECONDS = 86_400  # of bulk work, much of which a new finder would make out of date
_SAVED = Refit(taught=60)  # so that a few answers do not replace what it knows
_IMAGES_AT_ONCE = 20


class FinderRecords:
    def __init__(self, backend: Backend, batch_id: str) -> None:
        self._backend, self._batch_id = backend, batch_id

    def order(self, batch: Batch, refit: Refit) -> dict[str, Any]:
        """The part of a script's call that starts a refit."""
        recipient = self._recipient(batch.refits + 1)
        step = GatherExamples(recipient=recipient, distrusted=refit.distrusted)
        return self._call(recipient, refit, step)

    def adopt(self, saved: bytes) -> dict[str, Any]:
        """Likewise for a saved finder, which only a segmenter can read."""
        recipient = self._recipient(1, is_saved=True)
        return self._call(
            recipient, _SAVED, LoadFinder(recipient=recipient, finder=self._put(saved))
        )

    def examples(self, batch: Batch, distrusted: Sequence[str]) -> Iterator[Example]:
        records = ItemRecords(self._backend, batch)
        numbers = records.surveys.touched()
        for first in range(0, len(numbers), _IMAGES_AT_ONCE):
            entries = records.entries.images(numbers[first : first + _IMAGES_AT_ONCE])
            for stored in records.images(entries):
                assert stored.survey
                items = {item.index: item for item in stored.items}
                image = SurveyedImage(stored.survey, items, category=batch.options.category)
                example = example_of(image, records.masks, distrusted)
                if not example.is_empty:
                    yield example

    def single_examples(self, batch: Batch) -> Iterator[Example]:
        """Those of a batch of one object an image."""
        records = ItemRecords(self._backend, batch)
        for item in records.load(batch.refit.items if batch.refit else []):
            if item.teaches:
                version = item.versions[-1]
                marked = MarkedObject(
                    category=item.category or batch.options.category,
                    mask=records.masks.get(version.mask),
                    by_computer=version.evidence not in ("drawn", "particular"),
                )
                yield Example(image=item.image, objects=[marked])

    def take_adaptation(self, ended: ForRefit, adaptation: bytes | None) -> None:
        self._end(ended, finder=adaptation and self._put(adaptation), categories=[])

    def take(self, ended: ForRefit, finder: bytes, wanted: Wanted) -> None:
        blob = self._put(finder)
        self._end(ended, finder=blob, categories=wanted.categories, detector=wanted.detector)

    def fail(self, ended: ForRefit, cause: str) -> None:
        self._end(ended, cause=cause, is_saved=ended.is_saved)

    def saved(self, batch: Batch) -> bytes:
        if not (batch.finder_blob and batch.options.learns):
            raise refusal("no_finder")
        return self._backend.blobs.get(batch.finder_blob)

    def _end(self, ended: ForRefit, **call: Any) -> None:
        scripts, metrics = Scripts(self._backend), self._backend.metrics
        refused = scripts.attempt("end_refit", batch=ended.batch, number=ended.number, **call)
        if refused.get("refused") == "unknown_batch":
            MaskBlobs(self._backend.blobs, ended.batch).delete_all()  # the finder came too late
        elif not refused:
            metrics.count("refits", outcome="failed" if "cause" in call else "ok")
            metrics.observe("refit_seconds", max(time.time() - ended.ordered_at, 0))

    def _recipient(self, number: int, is_saved: bool = False) -> ForRefit:
        return ForRefit(
            batch=self._batch_id, number=number, ordered_at=time.time(), is_saved=is_saved
        )

    def _call(self, recipient: ForRefit, refit: Refit, step: Step) -> dict[str, Any]:
        batch_id, number = self._batch_id, recipient.number
        owner, guard = batch_owner(batch_id), batch_key(batch_id, "live")
        job = Job(f"refit:{batch_id}:{number}", step, owner, guard, -_AHEAD_SECONDS)
        return {"number": number, "body": refit.model_dump_json(), "job": job.to_json()}

    def _put(self, finder: bytes) -> str:
        return self._backend.blobs.put(batch_owner(self._batch_id), finder)
