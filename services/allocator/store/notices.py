"""The notices that no plan brings, and how a batch's webhook comes to hear of them."""

from typing import cast

from ...common.backend import Backend
from ...common.webhooks.records import to_tell
from ..model.batches import Batch
from ..model.news import news_of_notices
from ..model.plan import Notice
from .scripts import Scripts, batch_key

_LOOKED_AT = 10  # running batches a sweep, at random, and as many of the newest


def delays(backend: Backend, batch: Batch) -> list[Notice]:
    is_waiting = batch.pending or batch.searching or batch.refitting
    if is_waiting and not batch.cancelled and (cause := backend.jobs.delay("segment")):
        message = f"The computer's work is delayed, and will go on by itself. {cause}"
        return [Notice(code="model_unavailable", message=message)]
    return []


def tell_of_stuck_batches(backend: Backend) -> None:
    """A batch that is stuck is not planned, so nothing else would tell its webhook."""
    redis = backend.redis
    running = cast(list[str], redis.srandmember("batches:running", _LOOKED_AT))
    newest = cast(list[str], redis.zrange("batches", -_LOOKED_AT, -1))
    for key in map(batch_key, {*running, *newest}):
        if redis.hexists(key, "has_webhook") and (fields := redis.hgetall(key)):
            batch = Batch.model_validate(fields)
            own = [notice for notice in batch.notices if notice not in batch.headline.notices]
            events = news_of_notices(batch, own + delays(backend, batch))
            if news := to_tell(key, batch.created_at, events):
                Scripts(backend).run("tell_webhook", batch=batch.id, news=news)
