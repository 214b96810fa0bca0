"""The segmenter's tasks, served on the `segment` and `refine` queues."""

from functools import lru_cache, partial

import numpy as np

from ..common.backend import Backend
from ..common.errors import each_alone
from ..common.formats.datasets import pixels
from ..common.imaging.loading import parse_plane
from ..common.jobs.runner import sweep, task
from ..common.jobs.table import Job
from ..common.masks.rle import Crop
from ..common.messages.annotations import ITEMS_AT_ONCE, Annotations, Results
from ..common.messages.objects import Example
from ..common.messages.payloads import (
    CutOut,
    Display,
    FailImage,
    FitAdaptation,
    JoinCandidates,
    LearnFinder,
    LoadFinder,
    Predict,
    PredictEach,
    Propose,
    Search,
    SearchExamples,
    Segment,
    SegmentEach,
    TakeFinder,
    TakeSearch,
)
from ..common.messages.segmentation import CandidateSet, MaskRequest
from ..common.messages.step import Step
from ..common.settings import Settings
from ..common.storage.blobs import BlobStore
from .finding import Finder, learn, look_of
from .finding import load_finder as read_finder
from .networks.cache import feature_cache, keep_features
from .proposals.propose import propose as propose_candidates
from .requests import find_candidates, find_for_each
from .stored_pictures import stored_picture

_FINDERS_KEPT = 4


def warm_up() -> None:
    settings = Settings()
    keep_features(settings.cache_folder if settings.cache_mb else None, settings.cache_mb * 2**20)


@sweep
def trim_cache(backend: Backend, now: float) -> None:
    if feature_cache().is_due(now):
        feature_cache().trim(now)


@task
def segment(backend: Backend, job: Job[Segment]) -> Predict:
    candidates = find_candidates(stored_picture(backend, job.step.image), job.step.request)
    key = backend.blobs.put(job.scratch, candidates.model_dump_json().encode())
    return Predict(segment=job.step, candidates=key)


@task
def segment_each(backend: Backend, job: Job[SegmentEach]) -> PredictEach:
    """A few annotations a step, so that a crowded image neither times out nor holds the queue."""
    step, picture = job.step, stored_picture(backend, job.step.image)
    annotations = Annotations.model_validate_json(backend.blobs.get(step.annotations)).items
    left = step.left if step.recipient.only is None else [step.recipient.only]
    if left is None:
        sound = [place for place, each in enumerate(annotations) if not each.error]
        left = sorted(sound, key=lambda place: -annotations[place].longer_side)

    def find(places: list[int]) -> list[CandidateSet]:
        return find_for_each(picture, [annotations[place].request(step.method) for place in places])

    candidates, errors = each_alone(find, left[:ITEMS_AT_ONCE])
    results = Results(candidates=candidates, errors=errors)
    key = backend.blobs.put(job.scratch, results.model_dump_json().encode())
    return PredictEach(
        segment=step.model_copy(update={"left": left[ITEMS_AT_ONCE:]}), candidates=key
    )


@task
def search(backend: Backend, job: Job[Search]) -> TakeSearch:
    step, picture = job.step, stored_picture(backend, job.step.image)
    found = _finder(backend.blobs, step.finder).find(picture) if step.finder else None
    key = backend.blobs.put(job.scratch, found.model_dump_json().encode()) if found else None
    return TakeSearch(recipient=step.recipient, look=look_of(picture), found=key)


@task
def learn_finder(backend: Backend, job: Job[LearnFinder]) -> TakeFinder:
    step = job.step
    examples = list(map(Example.model_validate_json, backend.blobs.get(step.examples).splitlines()))
    finder = learn(step.wanted, examples, partial(stored_picture, backend))
    key = backend.blobs.put(job.scratch, finder.to_bytes())
    return TakeFinder(recipient=step.recipient, finder=key, wanted=finder.wanted)


@task
def search_examples(backend: Backend, job: Job[SearchExamples]) -> FitAdaptation:
    step = job.step
    examples = map(Example.model_validate_json, backend.blobs.get(step.examples).splitlines())
    found = (
        find_candidates(stored_picture(backend, each.image), MaskRequest()) for each in examples
    )
    lines = "\n".join(candidates.model_dump_json() for candidates in found)
    key = backend.blobs.put(job.scratch, lines.encode())
    return FitAdaptation(recipient=step.recipient, examples=step.examples, searches=key)


@task
def load_finder(backend: Backend, job: Job[LoadFinder]) -> TakeFinder:
    wanted = _finder(backend.blobs, job.step.finder).wanted
    return TakeFinder(recipient=job.step.recipient, finder=job.step.finder, wanted=wanted)


@lru_cache(_FINDERS_KEPT)
def _finder(blobs: BlobStore, key: str) -> Finder:
    return read_finder(blobs.get(key))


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
    record = backend.images.get(job.step.image)
    rgba = np.zeros((1, 1, 4), np.uint8)  # a PNG cannot be empty, though a mask can
    if (crop := Crop(*job.step.mask.render_part()).tight()).mask.size:
        colours = pixels.true_pixels(backend.blobs.get(record.original), parse_plane(record.plane))
        rgba, _, _ = pixels.cut_out(colours, crop)
    backend.blobs.write(job.step.key, pixels.rgba_png(rgba))
    _free_if_deleted(backend, job)


def _free_if_deleted(backend: Backend, job: Job[Step]) -> None:
    """A blob that was written while its session was being deleted would otherwise stay."""
    if job.guard and not backend.redis.exists(job.guard):
        backend.blobs.delete_owner(job.owner)
