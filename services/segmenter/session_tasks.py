"""What the segmenter does for sessions, on the `refine` queue."""

from ..common.backend import Backend
from ..common.jobs import Job
from ..common.masks import MaskPatch
from ..common.proposals import ProposalRequest
from ..common.steps import step
from .cut_outs import cut_out_png
from .proposals import propose
from .stored_pictures import stored_picture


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
