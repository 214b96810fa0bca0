"""From format 1 to format 2, whose jobs have typed steps and whose records have plainer names."""

import json
from typing import Any, cast

from redis import Redis

from ...allocator.model.items import Item
from ...allocator.store.item_forms import stored_form
from ...allocator.store.scripts import batch_key
from ...common.backend import Backend
from ...common.jobs.table import QUEUES
from .format_2_jobs import typed_job
from .rewriter import Rewrite, rewriting

Json = dict[str, Any]


def migrate(backend: Backend) -> None:
    redis = backend.redis
    with rewriting(redis) as rewrite:
        for batch_id, _ in redis.zscan_iter("batches"):
            _batch(redis, rewrite, batch_id)
        for session_id, _ in redis.zscan_iter("sessions"):
            _session(redis, rewrite, session_id)
        _jobs(redis, rewrite)
    redis.delete(*map(backend.broker.list_key, QUEUES))  # they name a task that is gone


def _batch(redis: Redis, rewrite: Rewrite, batch_id: str) -> None:
    plan_job = cast(str | None, redis.hget(batch_key(batch_id), "plan_job"))
    if plan_job and (job := typed_job(json.loads(plan_job))):
        rewrite("field", batch_key(batch_id), "plan_job", plan_job, job.to_json())
    items, summaries = batch_key(batch_id, "items"), batch_key(batch_id, "summaries")
    for index, body in redis.hscan_iter(items, count=500):
        form = stored_form(Item.model_validate(_item(json.loads(body))))
        rewrite("field", items, index, body, form["body"], summaries, index, form["summary"])


def _item(item: Json) -> Json:
    _rename(item, ticket="job_number")
    for version in item.get("versions", ()):
        _rename(version, offers="candidates", question="first_task")
    for task in item.get("tasks", ()):
        _rename(task, question="first_task", lessons="observations")
        if task.pop("state", None) == "withdrawn":
            task["withdrawn"] = True
    return item


def _session(redis: Redis, rewrite: Rewrite, session_id: str) -> None:
    key = f"session:{session_id}"
    rewrite("rename_key", f"session-proposals:{session_id}", f"session-candidates:{session_id}")
    rewrite("rename_field", key, "proposal_error", "propose_error")
    if stored := cast(str | None, redis.hget(key, "setup")):
        setup = json.loads(stored)
        if held := setup.pop("errand", None):
            setup["task"] = _rename(held, task="id", marked="hint")
            rewrite("field", key, "setup", stored, json.dumps(setup))


def _jobs(redis: Redis, rewrite: Rewrite) -> None:
    for job_id, body in redis.hscan_iter("jobs:again"):
        if job := typed_job(json.loads(body)):
            rewrite("field", "jobs:again", job_id, body, job.to_json())
    for job_id, body in redis.hscan_iter("jobs", count=500):
        if job := typed_job(old := json.loads(body)):
            rewrite("job", job_id, body, job.to_json(), old["route"][0]["queue"], job.step.queue)


def _rename(record: Json, **names: str) -> Json:
    for old, new in names.items():
        if old in record:
            record[new] = record.pop(old)
    return record
