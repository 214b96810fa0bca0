"""The task of the `notify` queue."""

import random
import time

import structlog

from ..common.backend import Backend
from ..common.jobs.runner import Postponed, task
from ..common.jobs.table import Job
from ..common.webhooks.model import CallWebhook
from ..common.webhooks.records import read_webhook, record_attempt
from .sending import Outcome, send

PAUSES_SECONDS = (2, 5, 15, 60, 300, 1800, 7200, 18_000, 36_000, 50_400)  # 32 hours in all
_GONE = 410

_log = structlog.get_logger()


@task
def call_webhook(backend: Backend, job: Job[CallWebhook]) -> None:
    """A worker that dies between sending and recording sends again, under the same id."""
    record = read_webhook(backend.redis, job.step.owner)
    delivery = next((each for each in record.deliveries if each.id == job.step.delivery), None)
    if delivery is None or delivery.state != "pending":
        return
    outcome = (
        Outcome(error="It was not sent, since the receiver has answered 410.")
        if record.is_disabled
        else send(record.webhook, delivery.id, delivery.body, backend.settings.webhook_hosts)
    )
    is_gone = record.is_disabled or outcome.status == _GONE
    pause = None if is_gone else _pause(outcome, delivery.attempts)
    state = "pending" if pause is not None else "failed" if outcome.error else "delivered"
    now = time.time()
    changes = {
        "state": state,
        "attempts": delivery.attempts + (not record.is_disabled),
        "last_attempt_at": now,
        "next_attempt_at": None if pause is None else now + pause,
        "status": outcome.status,
        "error": outcome.error,
    }
    after = delivery.model_copy(update=changes)
    record_attempt(backend.redis, job.step.owner, record, after, disable=is_gone)
    backend.metrics.count("webhook_attempts", outcome="retried" if state == "pending" else state)
    if outcome.error:
        _log.warning("webhook not delivered", owner=job.step.owner, cause=outcome.error)
    if pause is not None:
        raise Postponed(pause)


def _pause(outcome: Outcome, earlier_attempts: int) -> float | None:
    if not outcome.error or earlier_attempts >= len(PAUSES_SECONDS):
        return None
    usual = PAUSES_SECONDS[earlier_attempts] * random.uniform(0.9, 1.1)
    return max(usual, min(outcome.asked_seconds, PAUSES_SECONDS[-1]))
