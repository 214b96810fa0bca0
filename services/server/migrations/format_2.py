"""From format 1 to format 2, whose jobs have typed steps and whose masks say what they rest on."""

import json
from typing import cast

from redis import Redis

from ...common.backend import Backend
from ...common.jobs.table import QUEUES
from .format_2_batches import migrate_batch
from .format_2_jobs import typed_job
from .rewriter import Rewrite, rename, rewriting


def migrate(backend: Backend) -> None:
    redis = backend.redis
    for batch_id, _ in redis.zscan_iter("batches"):
        migrate_batch(redis, batch_id)
    with rewriting(redis) as rewrite:
        for session_id, _ in redis.zscan_iter("sessions"):
            _session(redis, rewrite, session_id)
        _jobs(redis, rewrite)
    redis.delete(*map(backend.broker.list_key, QUEUES))  # they name a task that is gone


def _session(redis: Redis, rewrite: Rewrite, session_id: str) -> None:
    key = f"session:{session_id}"
    rewrite("rename_key", f"session-proposals:{session_id}", f"session-candidates:{session_id}")
    rewrite("rename_field", key, "proposal_error", "propose_error")
    if stored := cast(str | None, redis.hget(key, "setup")):
        setup = json.loads(stored)
        if held := setup.pop("errand", None):
            setup["task"] = rename(held, task="id", marked="hint")
            rewrite("field", key, "setup", stored, json.dumps(setup))


def _jobs(redis: Redis, rewrite: Rewrite) -> None:
    for job_id, body in redis.hscan_iter("jobs:again"):
        if job := typed_job(json.loads(body)):
            rewrite("field", "jobs:again", job_id, body, job.to_json())
    for job_id, body in redis.hscan_iter("jobs", count=500):
        if job := typed_job(old := json.loads(body)):
            rewrite("job", job_id, body, job.to_json(), old["route"][0]["queue"], job.step.queue)
