"""The segmenter's steps, served on the `segment` and `refine` queues."""

from ..common.backend import Backend
from ..common.jobs.runner import step
from ..common.jobs.table import Job
from ..common.masks.patch import MaskPatch
from ..common.messages.segmentation import Order
from ..common.messages.windows import ProposalRequest
from .cut_outs import cut_out_png
from .proposals.propose import propose
from .requests import carry_out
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


@step("propose")
def propose_masks(backend: Backend, job: Job) -> dict[str, str]:
    picture = stored_picture(backend, job.data["image"])
    proposals = propose(picture, ProposalRequest.model_validate(job.data["request"]))
    key = backend.blobs.put(job.owner, proposals.model_dump_json().encode())
    _free_if_deleted(backend, job)
    return {"proposals": key}


@step("cut_out")
def cut_out(backend: Backend, job: Job) -> None:
    if "error" not in job.data:
        mask = MaskPatch.model_validate(job.data["mask"])
        picture = stored_picture(backend, job.data["image"])
        backend.blobs.write(job.data["key"], cut_out_png(picture, mask))
        _free_if_deleted(backend, job)


def _free_if_deleted(backend: Backend, job: Job) -> None:
    """A blob that was written while its session was being deleted would otherwise stay."""
    if job.guard and not backend.redis.exists(job.guard):
        backend.blobs.delete_owner(job.owner)
