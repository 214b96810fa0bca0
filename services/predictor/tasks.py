"""The predictor's task, served on the `predict` queue."""

from ..common.backend import Backend
from ..common.jobs.runner import task
from ..common.jobs.table import Job
from ..common.messages.payloads import Predict
from ..common.messages.segmentation import CandidateSet, Ranking
from ..common.messages.step import Step
from .quality import rank


@task
def predict(backend: Backend, job: Job[Predict]) -> Step:
    blobs, segment = backend.blobs, job.step.segment
    candidates = CandidateSet.model_validate_json(blobs.get(job.step.candidates))
    earlier = Ranking.model_validate_json(blobs.get(segment.earlier)) if segment.earlier else None
    ranking = rank(candidates, backend.settings.model_for(candidates.request.method), earlier)
    key = blobs.put(job.scratch, ranking.model_dump_json().encode())
    if ranking.follow_up:
        return segment.model_copy(update={"request": ranking.follow_up, "earlier": key})
    return segment.recipient.deliver(key)
