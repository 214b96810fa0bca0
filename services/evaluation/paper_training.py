"""The paper's training data, eleven scored masks an image, and the model fitted to them."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ..common.choices import TaskKind, Tool
from ..common.errors import InvalidInput
from ..common.masks import Box, Mask, MaskPatch, resize_mask
from ..common.orders import Order
from ..common.picture import Picture, shrink
from ..predictor.fitting import check_groups
from ..predictor.linear import LinearModel, Spread
from ..predictor.regression import Floats
from ..predictor.shape import shape_features
from ..segmenter.classic import SIDE, classic_candidates
from ..segmenter.classic_orders import refine_classic
from .datasets import Reference, Sample, draw_per_set
from .people import Person
from .quality_training import choose_objects
from .report import progress

Describer = Callable[[Picture, list[Mask]], Iterable[Floats]]

TOOLS: tuple[Tool, ...] = ("grabcut", "chan-vese", "lankton")
TOOL_TRIALS = 40  # images a set
FOLDS = 10
CANDIDATES = 8
SKETCHER = Person("crowd", np.ones(1))  # only asked for boxes and outlines
NUDGE = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))  # three pixels each way


@dataclass(frozen=True, eq=False)
class Example:
    """One image's eleven masks: the eight candidates, then the three made from the reference."""

    sample: Sample
    features: Floats  # (11, features)
    qualities: Floats  # (11,)


def at_paper_size(sample: Sample) -> tuple[Picture, Reference]:
    picture, full = Picture(shrink(sample.picture().pixels, SIDE)), sample.reference()
    known = resize_mask(full.known, picture.shape)
    return picture, Reference(resize_mask(full.mask, picture.shape) & known, known)


def training_masks(picture: Picture, reference: Reference) -> list[Mask]:
    truth = reference.mask.astype(np.uint8)
    nudged = [cv2.dilate(truth, NUDGE) > 0, cv2.erode(truth, NUDGE) > 0]
    return [*classic_candidates(picture.pixels).values(), reference.mask, *nudged]


def make_examples(
    samples: Sequence[Sample], describe: Describer = lambda _, masks: map(shape_features, masks)
) -> list[Example]:
    examples = []
    for sample in progress(samples, "Describing masks"):
        picture, reference = at_paper_size(sample)
        masks = training_masks(picture, reference)
        qualities = np.array([reference.jaccard(mask) for mask in masks])
        examples.append(Example(sample, np.array(list(describe(picture, masks))), qualities))
    return examples


def fit_examples(examples: Sequence[Example]) -> LinearModel:
    return LinearModel.fit(
        np.concatenate([example.features for example in examples]),
        np.concatenate([example.qualities for example in examples]),
        np.concatenate([np.arange(len(example.qualities)) < CANDIDATES for example in examples]),
    )


def group_folds(samples: Sequence[Sample]) -> list[int]:
    """A seeded fold number for each sample. Related images share one."""
    groups = sorted({sample.group for sample in samples})
    if len(groups) < 2:
        raise InvalidInput("An evaluation needs at least two unrelated labelled images.")
    fold = dict(zip(groups, np.random.default_rng(0).permutation(len(groups)) % FOLDS, strict=True))
    return [int(fold[sample.group]) for sample in samples]


def held_out_models(examples: Sequence[Example], folds: Sequence[Hashable]) -> list[LinearModel]:
    """For each example, the model fitted to every fold but its own."""
    models = {
        fold: fit_examples([e for e, own in zip(examples, folds, strict=True) if own != fold])
        for fold in set(folds)
    }
    return [models[fold] for fold in folds]


def refine(picture: Picture, start: MaskPatch | Box, tool: Tool) -> MaskPatch:
    mask, box = (start, None) if isinstance(start, MaskPatch) else (None, start)
    return refine_classic(picture, Order(kind="refine", tool=tool, mask=mask, box=box))


def measure_tools(samples: Sequence[Sample]) -> dict[Tool, dict[TaskKind, Spread]]:
    """How good each tool's results are, from a simulated crowd's boxes and outlines."""
    rng = np.random.default_rng(0)
    scores: dict[Tool, dict[TaskKind, list[float]]] = {tool: defaultdict(list) for tool in TOOLS}
    for sample in progress(samples, "Running the tools"):
        picture, reference = at_paper_size(sample)
        if not reference.mask.any():
            continue
        starts: dict[TaskKind, MaskPatch | Box] = {
            "box": SKETCHER.box(reference.mask, rng),
            "outline": MaskPatch.of(SKETCHER.outline(reference.mask, rng)),
        }
        for tool, (kind, start) in itertools.product(TOOLS, starts.items()):
            scores[tool][kind].append(reference.jaccard(refine(picture, start, tool).render()))
    return {
        tool: {kind: Spread.of(found) for kind, found in kinds.items()}
        for tool, kinds in scores.items()
    }


def train_classic(samples: Sequence[Sample], out: Path) -> LinearModel:
    """Fit the paper's model to the primary objects of labelled images, and save it as JSON."""
    samples = [sample for sample, primary in choose_objects(samples) if primary]
    check_groups(sample.group for sample in samples if sample.reference().mask.any())
    model = fit_examples(make_examples(samples))
    record = measure_tools(list(draw_per_set(samples, TOOL_TRIALS)))
    model = model.model_copy(update={"after_person": record})
    model.save(out)
    return model
