"""Webhooks and their deliveries in Redis. lua/webhooks.lua lists the keys."""

import hashlib
import json
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from importlib.resources import files
from typing import NamedTuple, cast

from redis import Redis

from ..errors import NotFound
from ..jobs.table import Job
from .model import CallWebhook, Event, StoredDelivery, Webhook

KEPT_DELIVERIES = 50  # beside those that are pending

_LUA = files(__package__) / "lua"
WEBHOOKS_LUA = (_LUA / "webhooks.lua").read_text()
_RECORD_LUA = (_LUA / "record.lua").read_text()


class WebhookRecord(NamedTuple):
    webhook: Webhook
    is_disabled: bool
    deliveries: list[StoredDelivery]  # newest first


def to_tell(owner: str, created_at: float, events: Iterable[Event]) -> list[dict[str, str]]:
    """What `tell` takes. `created_at` tells the owner from a deleted one that had its id."""
    now, told = time.time(), []
    timestamp = datetime.fromtimestamp(now, UTC).isoformat()
    for event in events:
        identity = json.dumps([owner, created_at, event.type, event.occasion])
        id = f"msg_{hashlib.sha256(identity.encode()).hexdigest()[:24]}"
        body = json.dumps({"type": event.type, "timestamp": timestamp, "data": event.data})
        delivery = StoredDelivery(id=id, type=event.type, created_at=now, body=body)
        job = Job(f"notify:{id}", CallWebhook(owner=owner, delivery=id), guard=_key(owner))
        told.append({"id": id, "delivery": delivery.model_dump_json(), "job": job.to_json()})
    return told


def read_webhook(redis: Redis, owner: str) -> WebhookRecord:
    fields = cast(dict[str, str], redis.hgetall(_key(owner)))
    if not fields:
        raise NotFound("It has no webhook.", code="no_webhook")
    stored = (body for name, body in fields.items() if name.startswith("delivery:"))
    deliveries = sorted(
        map(StoredDelivery.model_validate_json, stored), key=lambda d: -d.created_at
    )
    webhook = Webhook.model_validate_json(fields["target"])
    return WebhookRecord(webhook, "disabled" in fields, deliveries)


def record_attempt(
    redis: Redis, owner: str, before: WebhookRecord, delivery: StoredDelivery, *, disable: bool
) -> None:
    ended = [each.id for each in before.deliveries if each.state != "pending"]
    dropped = [f"delivery:{id}" for id in ended[KEPT_DELIVERIES - 1 :]]
    arguments = [f"delivery:{delivery.id}", delivery.model_dump_json(), str(int(disable)), *dropped]
    redis.register_script(_RECORD_LUA)(keys=[_key(owner)], args=arguments)


def _key(owner: str) -> str:
    return f"webhook:{owner}"
