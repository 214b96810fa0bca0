"""An order's trip through the workers: segmenter, predictor, then whoever asked."""

from typing import Any, Literal

from ..backend import Backend
from ..messages.segmentation import Order, Outcome
from .table import Job, Stop

PREDICT = Stop(queue="predict", step="predict")


def order_job(
    job_id: str,
    image_id: str,
    order: Order,
    *,
    queue: Literal["segment", "refine"],
    reply_to: Stop,
    owner: str,
    guard: str | None = None,
    lag_seconds: float = 0,
    **data: Any,
) -> Job:
    """Use the `refine` queue only when a person is waiting. `data` comes back with the outcome."""
    return Job(
        id=job_id,
        route=[Stop(queue=queue, step="segment"), PREDICT, reply_to],
        data={
            "image": image_id,
            "order": order.model_dump(mode="json", exclude_defaults=True),
            "queue": queue,
            **data,
        },
        owner=owner,
        guard=guard,
        lag_seconds=lag_seconds,
    )


def read_outcome(backend: Backend, job: Job) -> Outcome:
    """The outcome of a job without `data["error"]`. It is deleted when the job ends."""
    return Outcome.model_validate_json(backend.blobs.get(job.data["outcome"]))
