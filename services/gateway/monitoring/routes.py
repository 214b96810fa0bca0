"""Routes for orchestrators and Prometheus."""

from apiflask import APIBlueprint, FileSchema
from flask import Response
from prometheus_client import generate_latest
from pydantic import BaseModel

from ...common.errors import Unavailable
from ...common.jobs.table import QUEUES
from ...common.jobs.worker import presence_key
from ..access.guard import Role, allow
from ..context import backend
from .prometheus import RedisCollector

blueprint = APIBlueprint("operations", __name__)

_NEEDED = [queue for queue in QUEUES if queue != "notify"]  # only webhooks need that one


class Health(BaseModel):
    status: str = "ok"


@blueprint.get("/healthz")
@allow(Role.PUBLIC)
@blueprint.output(Health)
def alive() -> Health:
    """Say that the gateway's process is alive"""
    return Health()


@blueprint.get("/readyz")
@allow(Role.PUBLIC)
@blueprint.output(Health)
def ready() -> Health:
    """Say that Redis and the blob store take writes and that workers are listening"""
    redis = backend().redis
    # Anyone may ask, so the blob store is tried at most once a second.
    if not redis.exists("blobs-ready"):
        backend().blobs.put("health", b"ready")
        redis.set("blobs-ready", 1, ex=1)
    if unserved := [queue for queue in _NEEDED if not redis.exists(presence_key(queue))]:
        raise Unavailable(f"No worker serves: {', '.join(unserved)}.", code="no_worker")
    return Health()


@blueprint.get("/metrics")
@allow(Role.METRICS)
@blueprint.output(FileSchema(), content_type="text/plain")
def metrics() -> Response:
    """Read the whole system's metrics, the same from any gateway"""
    return Response(generate_latest(RedisCollector(backend())), mimetype="text/plain")
