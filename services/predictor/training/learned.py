"""Trains the learned predictor on what made-up requests find in labelled images."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...common.formats.labelled import Reference, Sample
from ...common.imaging.compressed import SIDE
from ...common.imaging.picture import Picture, fit_within
from ...common.masks.patch import MaskPatch, resize_mask
from ...common.messages.segmentation import CandidateSet, Segmenter
from ...common.progress import progress
from ..learned.canvas import Drawing
from ..learned.features import describe, shares_of_cells, view_of
from .fitting import Example, Truth, check_groups, fit_model
from .requests import (
    Draw,
    TrainingRequest,
    blunders,
    generator_for,
    score_machine_mask,
    training_requests,
)

OBJECTS_PER_IMAGE = 2


def train_neural(samples: Sequence[Sample], out: Path, segment: Segmenter) -> None:
    check_groups(sample.group for sample in samples)
    fit_model(make_examples(samples, segment)).save(out)


def make_examples(samples: Sequence[Sample], segment: Segmenter) -> list[Example]:
    return [
        example
        for sample, primary in progress(choose_objects(samples), "Running the networks")
        for example in examples_from(sample, primary, segment)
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


def examples_from(sample: Sample, primary: bool, segment: Segmenter) -> Iterator[Example]:
    waiting = deque([*training_requests(sample, primary), *blunders(sample, primary)])
    rng = generator_for(sample, Draw.MACHINE)
    patches: dict[Picture, NDArray[np.float16]] = {}  # one copy for each picture
    while waiting:
        trial = waiting.popleft()
        candidates = segment(trial.picture, trial.request)
        if not candidates.evidence:
            continue
        example = _example(sample, trial, candidates)
        if (own := example.description.patches) is not None:
            shared = patches.setdefault(trial.picture, own)
            example = replace(example, description=replace(example.description, patches=shared))
        yield example
        is_search = example.description.hint_kind == "none" and trial.framing == "whole"
        if is_search or (primary and trial.task == "box" and rng.random() < 0.5):
            waiting.append(score_machine_mask(trial, candidates, example.qualities, rng))


def _drawing(reference: Reference) -> Drawing:
    """No finer than the picture that comes with a search."""
    shape = reference.mask.shape
    layers = reference.mask, ~reference.known
    return Drawing(*(MaskPatch.of(resize_mask(x, fit_within(shape, SIDE)), shape) for x in layers))


def _example(sample: Sample, trial: TrainingRequest, candidates: CandidateSet) -> Example:
    description, reference, view = describe(candidates), trial.reference, view_of(candidates)
    left, top, width, height = map(round, view)
    in_view = np.count_nonzero(reference.mask[top : top + height, left : left + width])
    patches = description.patches
    truth = Truth(
        mask=MaskPatch.of(reference.mask).render(description.grid, view),
        known=MaskPatch.of(reference.known).render(description.grid, view),
        share_in_view=in_view / np.count_nonzero(reference.mask),
        on_patches=None if patches is None else shares_of_cells(reference.mask, len(patches)),
        drawing=None if description.picture is None else _drawing(reference),
    )
    qualities = [reference.jaccard(mask.render()) for mask in candidates.masks]
    return Example(
        description,
        np.array(qualities, np.float32),
        truth,
        sample.set,
        sample.group,
        subject=(sample.set, sample.id, trial.framing),
        task=trial.task,
        framing=trial.framing,
    )
