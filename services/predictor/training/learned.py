"""Trains the learned predictor: runs made-up orders on labelled images, and fits to the results."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...common.formats.labelled import Sample
from ...common.imaging.picture import Picture
from ...common.masks.patch import MaskPatch
from ...common.messages.segmentation import CandidateSet, Segmenter
from ...common.progress import progress
from ..learned.features import describe, shares_of_cells, view_of
from .fitting import Lesson, Truth, check_groups, fit_model
from .requests import Draw, Exercise, blunders, exercises, generator_for, score_machine_mask

OBJECTS_PER_IMAGE = 2


def train_neural(samples: Sequence[Sample], out: Path, segment: Segmenter) -> None:
    check_groups(sample.group for sample in samples)
    fit_model(make_lessons(samples, segment)).save(out)


def make_lessons(samples: Sequence[Sample], segment: Segmenter) -> list[Lesson]:
    return [
        lesson
        for sample, primary in progress(choose_objects(samples), "Running the networks")
        for lesson in lessons_from(sample, primary, segment)
    ]


def choose_objects(samples: Sequence[Sample]) -> list[tuple[Sample, bool]]:
    """Every one-object sample and a few of each COCO image's, with whether each is primary.

    Given nothing but COCO files, an image's largest object has to stand in for its primary one.
    """
    chosen = [(sample, True) for sample in samples if sample.primary]
    needs_primaries = not chosen
    for _, members in groupby((s for s in samples if not s.primary), attrgetter("group")):
        objects = sorted(members, key=lambda sample: generator_for(sample, Draw.OBJECTS).random())
        if needs_primaries:
            largest = np.argmax([sample.reference().mask.sum() for sample in objects])
            objects.insert(0, objects.pop(largest))
        chosen += [(s, needs_primaries and s is objects[0]) for s in objects[:OBJECTS_PER_IMAGE]]
    return chosen


def lessons_from(sample: Sample, primary: bool, segment: Segmenter) -> Iterator[Lesson]:
    waiting = deque([*exercises(sample, primary), *blunders(sample, primary)])
    rng = generator_for(sample, Draw.MACHINE)
    patches: dict[Picture, NDArray[np.float16]] = {}  # one copy for each picture
    while waiting:
        exercise = waiting.popleft()
        candidates = segment(exercise.picture, exercise.order)
        if not candidates.evidence:
            continue
        lesson = _lesson(sample, exercise, candidates)
        if (own := lesson.description.patches) is not None:
            shared = patches.setdefault(exercise.picture, own)
            lesson = replace(lesson, description=replace(lesson.description, patches=shared))
        yield lesson
        is_search = lesson.description.guide == "none" and not exercise.recropped
        if is_search or (primary and exercise.task == "box" and rng.random() < 0.5):
            waiting.append(score_machine_mask(exercise, candidates, lesson.qualities, rng))


def _lesson(sample: Sample, exercise: Exercise, candidates: CandidateSet) -> Lesson:
    description, reference, view = describe(candidates), exercise.reference, view_of(candidates)
    left, top, width, height = map(round, view)
    in_view = np.count_nonzero(reference.mask[top : top + height, left : left + width])
    patches = description.patches
    truth = Truth(
        mask=MaskPatch.of(reference.mask).render(description.grid, view),
        known=MaskPatch.of(reference.known).render(description.grid, view),
        share_in_view=in_view / np.count_nonzero(reference.mask),
        on_patches=None if patches is None else shares_of_cells(reference.mask, len(patches)),
    )
    qualities = [reference.jaccard(mask.render()) for mask in candidates.masks]
    return Lesson(
        description,
        np.array(qualities, np.float32),
        truth,
        sample.group,
        subject=(sample.set, sample.id, exercise.recropped),
        task=exercise.task,
    )
