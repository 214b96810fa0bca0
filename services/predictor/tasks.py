"""The predictor's step, served on the `predict` queue."""

from typing import Any

from ..common.backend import Backend
from ..common.jobs.order_jobs import PREDICT, read_outcome
from ..common.jobs.runner import step
from ..common.jobs.table import Job, Stop
from ..common.messages.segmentation import CandidateSet
from .quality import assess


@step("predict")
def predict(backend: Backend, job: Job) -> dict[str, Any]:
    candidates = CandidateSet.model_validate_json(backend.blobs.get(job.data["candidates"]))
    outcome = assess(candidates, backend.settings.model_for(candidates.order.method))
    if "outcome" in job.data:
        outcome = read_outcome(backend, job).followed_by(outcome)
    data: dict[str, Any] = {
        "outcome": backend.blobs.put(job.scratch, outcome.model_dump_json().encode())
    }
    if outcome.follow_up:
        job.route[1:1] = [Stop(queue=job.data["queue"], step="segment"), PREDICT]
        data["order"] = outcome.follow_up.model_dump(mode="json")
    return data
