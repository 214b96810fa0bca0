"""The segmenter's tasks, served on the `segment` and `refine` queues."""

from ..common.backend import Backend
from ..common.jobs.runner import task
from ..common.jobs.table import Job
from ..common.messages.payloads import (
    CutOut,
    Display,
    FailImage,
    JoinCandidates,
    Predict,
    Propose,
    Segment,
)
from ..common.messages.step import Step
from .cut_outs import cut_out_png
from .proposals.propose import propose as propose_candidates
from .requests import find_candidates
from .stored_pictures import stored_picture


@task
def segment(backend: Backend, job: Job[Segment]) -> Predict:
    candidates = find_candidates(stored_picture(backend, job.step.image), job.step.request)
    key = backend.blobs.put(job.scratch, candidates.model_dump_json().encode())
    return Predict(segment=job.step, candidates=key)


@task
def propose(backend: Backend, job: Job[Propose]) -> JoinCandidates:
    step = job.step
    candidates = propose_candidates(stored_picture(backend, step.image), step.request)
    key = backend.blobs.put(job.owner, candidates.model_dump_json().encode())
    _free_if_deleted(backend, job)
    return JoinCandidates(session=step.session, joined=step.joined, candidates=key)


@task
def display(backend: Backend, job: Job[Display]) -> None:
    stored_picture(backend, job.step.image)


@task
def fail_image(backend: Backend, job: Job[FailImage]) -> None:
    backend.images.annotate(job.step.image, error=job.step.cause)


@task
def cut_out(backend: Backend, job: Job[CutOut]) -> None:
    picture = stored_picture(backend, job.step.image)
    backend.blobs.write(job.step.key, cut_out_png(picture, job.step.mask))
    _free_if_deleted(backend, job)


def _free_if_deleted(backend: Backend, job: Job[Step]) -> None:
    """A blob that was written while its session was being deleted would otherwise stay."""
    if job.guard and not backend.redis.exists(job.guard):
        backend.blobs.delete_owner(job.owner)
