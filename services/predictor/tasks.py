"""The predictor's tasks, served on the `predict` queue."""

from ..common.backend import Backend
from ..common.errors import each_alone
from ..common.jobs.runner import task
from ..common.jobs.table import Job
from ..common.messages.annotations import Annotations, Results
from ..common.messages.objects import Example
from ..common.messages.payloads import (
    FitAdaptation,
    Predict,
    PredictEach,
    TakeAdaptation,
    TakeResults,
)
from ..common.messages.segmentation import CandidateSet, Ranking
from ..common.messages.step import Step
from .adapted.adaptation import Adaptation
from .problems.within_image import inspect_image
from .quality import adapt, rank


@task
def predict(backend: Backend, job: Job[Predict]) -> Step:
    blobs, segment = backend.blobs, job.step.segment
    candidates = CandidateSet.model_validate_json(blobs.get(job.step.candidates))
    earlier = Ranking.model_validate_json(blobs.get(segment.earlier)) if segment.earlier else None
    learned = blobs.get(segment.adaptation) if segment.adaptation else None
    adaptation = Adaptation.model_validate_json(learned) if learned else None
    model = backend.settings.model_for(candidates.request.method)
    ranking = rank(candidates, model, earlier, adaptation)
    key = blobs.put(job.scratch, ranking.model_dump_json().encode())
    if ranking.follow_up:
        return segment.model_copy(update={"request": ranking.follow_up, "earlier": key})
    return segment.recipient.deliver(key)


@task
def fit_adaptation(backend: Backend, job: Job[FitAdaptation]) -> TakeAdaptation:
    """The stated quality is left to the allocator, which knows which answers are a fair sample."""
    blobs, step = backend.blobs, job.step
    searches = map(CandidateSet.model_validate_json, blobs.get(step.searches).splitlines())
    examples = map(Example.model_validate_json, blobs.get(step.examples).splitlines())
    pairs = zip(searches, (example.objects[0] for example in examples), strict=True)
    learned = adapt(pairs, backend.settings.model_for("neural"), calibrate=False)
    key = (
        blobs.put(job.scratch, learned.model_dump_json().encode())
        if learned.changes_masks
        else None
    )
    return TakeAdaptation(recipient=step.recipient, adaptation=key)


@task
def predict_each(backend: Backend, job: Job[PredictEach]) -> Step:
    """Rank the latest candidates. After the last, hold the image's masks against each other."""
    blobs, segment = backend.blobs, job.step.segment
    found = Results.model_validate_json(blobs.get(job.step.candidates))
    model = backend.settings.model_for(segment.method)
    rankings, errors = each_alone(
        lambda places: [rank(found.candidates[place], model) for place in places],
        list(found.candidates),
    )
    errors |= found.errors
    if segment.left:
        results = Results(rankings=rankings, errors=errors)
        done = [*segment.done, blobs.put(job.scratch, results.model_dump_json().encode())]
        return segment.model_copy(update={"done": done})

    for earlier in map(Results.model_validate_json, map(blobs.get, segment.done)):
        rankings |= earlier.rankings
        errors |= earlier.errors
    annotations = Annotations.model_validate_json(blobs.get(segment.annotations)).items
    places = sorted(rankings)
    findings = inspect_image([annotations[n].claim for n in places], [rankings[n] for n in places])
    by_place = dict(zip(places, findings, strict=True))
    results = Results(rankings=rankings, findings=by_place, errors=errors)
    key = blobs.put(job.scratch, results.model_dump_json().encode())
    return TakeResults(**dict(segment.recipient), results=key)
