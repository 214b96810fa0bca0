"""Batches in Redis: from the first chunk that is written to the last that is freed."""

import re
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import cast

from ...common.backend import Backend
from ...common.errors import Conflict, NotFound, TooMuchWork
from ...common.jobs.table import Job
from ...common.messages.payloads import DropTaskSession
from ...common.messages.step import Step
from ...common.webhooks.model import Webhook
from ...common.webhooks.records import to_tell
from ..model.batches import Batch, size_of
from ..model.budgets import Budget
from ..model.items import Item
from ..model.news import news_of_plan
from ..model.options import BatchOptions
from ..model.plan import Plan, Report, Ruling
from ..model.surveys import Survey
from .additions import Addition, Additions, begin_job, check_size
from .earnings import DeletedBatch
from .finders import FinderRecords
from .forms import find_id, task_id
from .items import CHUNK
from .masks import MaskBlobs, batch_owner
from .payloads import PlanBatch, PurgeBatch
from .scripts import Scripts, batch_key, refusal

DRAFT_SECONDS = 900  # a batch that takes longer to write was abandoned by a dead gateway
_ID = re.compile(r"[\w-]+")


def batch_job(step: PlanBatch | PurgeBatch, guard: str | None = None) -> Job[Step]:
    return Job(f"{step.name}:{step.batch}", step, guard=guard)


def _item_tasks(batch_id: str, body: str) -> list[str]:
    item = Item.model_validate_json(body)
    return [task_id(batch_id, item, task) for task in item.tasks]


def _survey_tasks(batch_id: str, body: str) -> list[str]:
    survey = Survey.model_validate_json(body)
    return [find_id(batch_id, survey.number, task) for task in survey.tasks]


_TASKS_OF = {"items": _item_tasks, "surveys": _survey_tasks}


class BatchRecords:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._redis = backend.redis
        self._scripts = Scripts(backend)

    def create(
        self,
        batch_id: str,
        name: str,
        options: BatchOptions,
        budget: Budget,
        addition: Addition,
        *,
        start: bool,
        webhook: Webhook | None = None,
    ) -> None:
        """Nobody sees the batch until it is whole. A repeat with the same id adds nothing."""
        check_size(addition.images, addition.categories)
        purge = batch_job(PurgeBatch(batch=batch_id))
        self._scripts.run("draft", batch=batch_id, seconds=DRAFT_SECONDS, purge_job_id=purge.id)
        additions = Additions(self._backend, batch_id, options)
        counts = Counter(entries=0, items=0, images=sum(not i.error for i in addition.images))
        try:
            for chunk in additions.place(addition.images):
                additions.to_draft(chunk)
                counts.update(additions.counts_in(chunk))
        except (NotFound, TooMuchWork):
            self.discard_draft(batch_id)
            raise
        fields = {
            "name": name,
            "options": options.model_dump_json(),
            "headline": "{}",
            "started": int(start),
            "budget_ms": options.budget_ms(
                budget, size_of(options, counts["items"], counts["images"])
            ),
            "lease_seconds": options.lease_seconds,
            "late_share": options.late_share,
            "least_late_ms": options.least_late_ms,
            "patience_seconds": options.chosen_control.patience_seconds,
            "plan_job": batch_job(PlanBatch(batch=batch_id), batch_key(batch_id)).to_json(),
            **counts,
        }
        call = additions.describe(addition)
        call["webhook"] = webhook.stored() if webhook else None
        if addition.finder is not None:
            call["refit"] = FinderRecords(self._backend, batch_id).adopt(addition.finder)
        self._scripts.run("publish", batch=batch_id, fields=fields, job=begin_job(batch_id), **call)

    def get(self, batch_id: str) -> Batch:
        # An id with a colon could name another of a batch's keys.
        if _ID.fullmatch(batch_id) and (fields := self._redis.hgetall(batch_key(batch_id))):
            return Batch.model_validate(fields)
        raise refusal("unknown_batch")

    def newest(self, limit: int, before: float | None = None) -> list[Batch]:
        latest = "+inf" if before is None else f"({before!r}"
        ids = cast(list[str], self._redis.zrevrangebyscore("batches", latest, "-inf", 0, limit))
        pipeline = self._redis.pipeline(transaction=False)
        for batch_id in ids:
            pipeline.hgetall(batch_key(batch_id))
        return [Batch.model_validate(fields) for fields in pipeline.execute() if fields]

    def start(
        self, batch: Batch, budget: Budget | None, changes: Mapping[str, float | None]
    ) -> None:
        """`budget` replaces the batch's own, and `changes` are to its options."""
        budget_ms = batch.options.budget_ms(budget, batch.size) if budget else None
        options = _changed(batch.options, changes)
        self._scripts.run("start", batch=batch.id, budget_ms=budget_ms, options=options)

    def top_up(
        self, batch: Batch, more: Budget, changes: Mapping[str, float | None], request_id: str
    ) -> None:
        self._scripts.run(
            "top_up",
            batch=batch.id,
            ms=batch.options.budget_ms(more, batch.size),
            options=_changed(batch.options, changes),
            request=request_id,
        )

    def cancel(self, batch: Batch) -> None:
        """Whoever holds a task may still finish it. The next plan withdraws the others."""
        self._scripts.run("cancel", batch=batch.id)

    def rule_on(self, batch: Batch, worker: str, ruling: Ruling) -> None:
        self._scripts.run("rule_on_worker", batch=batch.id, worker=worker, ruling=ruling)

    def rulings(self, batch: Batch) -> dict[str, Ruling]:
        return cast(dict[str, Ruling], self._redis.hgetall(batch_key(batch.id, "rulings")))

    def by_switch(self, batch: Batch) -> list[str]:
        return sorted(cast(set[str], self._redis.smembers(batch_key(batch.id, "by_switch"))))

    def wants_plan(self, batch_id: str) -> bool:
        return bool(self._scripts.run("wants_plan", batch=batch_id)["wanted"])

    def store_plan(self, batch: Batch, plan: Plan) -> None:
        """`batch` is what the plan was made from: it is done only if nothing has changed since."""
        news, milestones = news_of_plan(batch, plan) if batch.has_webhook else ([], [])
        self._scripts.run(
            "store_plan",
            news=to_tell(batch_key(batch.id), batch.created_at, news),
            milestones=to_tell(batch_key(batch.id), batch.created_at, milestones),
            batch=batch.id,
            changes=batch.changes,
            done=bool(plan.done),
            replan_at=int(plan.replan_at),
            held_back=bool(plan.held_back),
            barred=plan.report.barred,
            cleared=plan.cleared,
            wants_newcomer=bool(plan.wants_newcomer),
            refit=plan.refit and FinderRecords(self._backend, batch.id).order(batch, plan.refit),
            report=plan.report.model_dump_json(),
            headline=plan.report.model_dump_json(exclude={"curve", "workers"}),
        )

    def report(self, batch: Batch) -> Report:
        stored = cast(str | None, self._redis.get(batch_key(batch.id, "report")))
        return Report.model_validate_json(stored or "{}")

    def delete(
        self, batch: Batch, *, with_images: bool = False, with_payments: bool = False
    ) -> None:
        """A small batch's images are free when this returns, and a large one's soon after."""
        purge = batch_job(PurgeBatch(batch=batch.id, with_images=with_images))
        kept = DeletedBatch(
            id=batch.id, name=batch.name, deleted_at=time.time(), first_rate=batch.first_rate
        )
        payments = None if with_payments else kept.model_dump_json()
        self._scripts.run("delete", batch=batch.id, job=purge.to_json(), payments=payments)
        if batch.images <= CHUNK:
            self.purge(batch.id, with_images=with_images)

    def discard_draft(self, batch_id: str) -> None:
        purge = batch_job(PurgeBatch(batch=batch_id))
        self._scripts.run("discard_draft", batch=batch_id, job=purge.to_json())

    def purge(self, batch_id: str, *, with_images: bool) -> bool:
        """Free one chunk of what a deleted batch held. Returns whether that was the last."""
        images_key = batch_key(batch_id, "indices")
        if images := cast(list[str], self._redis.hrandfield(images_key, CHUNK)):
            self._backend.images.release(images, batch_owner(batch_id))
            for image in images if with_images else ():
                with suppress(Conflict, NotFound):  # something else holds it, or it is gone
                    self._backend.images.delete(image)
                for session in self._backend.images.sessions_on(image):
                    step = DropTaskSession(session=session, batch=batch_id)
                    self._backend.jobs.add(Job(f"drop:{session}:{batch_id}", step))
            self._scripts.run("purge_images", batch=batch_id, images=images)
        for part, tasks_of in _TASKS_OF.items():
            if fields := cast(list[str], self._redis.hrandfield(batch_key(batch_id, part), CHUNK)):
                bodies = cast(
                    list[str | None], self._redis.hmget(batch_key(batch_id, part), fields)
                )
                tasks = [task for body in bodies if body for task in tasks_of(batch_id, body)]
                call = {"part": part, "fields": fields, "tasks": tasks}
                self._scripts.run("purge_records", batch=batch_id, **call)
        if self._redis.exists(images_key, *(batch_key(batch_id, part) for part in _TASKS_OF)):
            return False
        self._scripts.run("purge_rest", batch=batch_id)
        MaskBlobs(self._backend.blobs, batch_id).delete_all()
        return True

    def sweep(self, ahead_seconds: float = 0) -> None:
        """Expire leases, end the wait for workers who never came, and drop abandoned drafts."""
        for batch_id in self._scripts.run("sweep", ahead_seconds=ahead_seconds)["drafts"]:
            self.discard_draft(batch_id)


def _changed(options: BatchOptions, changes: Mapping[str, float | None]) -> str | None:
    return options.model_copy(update=changes).model_dump_json() if changes else None
