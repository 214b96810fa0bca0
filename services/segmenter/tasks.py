"""The segmenter's steps, served on the `segment` and `refine` queues."""

from ..common.backend import Backend
from ..common.jobs import Job
from ..common.orders import Order
from ..common.steps import step
from .orders import carry_out
from .stored_pictures import stored_picture


@step("segment")
def segment(backend: Backend, job: Job) -> dict[str, str]:
    picture = stored_picture(backend, job.data["image"])
    candidates = carry_out(picture, Order.model_validate(job.data["order"]))
    return {"candidates": backend.blobs.put(job.scratch, candidates.model_dump_json().encode())}


@step("display")
def display(backend: Backend, job: Job) -> None:
    if "error" in job.data:
        backend.images.annotate(job.data["image"], error=job.data["error"])
    else:
        stored_picture(backend, job.data["image"])
