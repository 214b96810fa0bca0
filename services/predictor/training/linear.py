"""The paper's training data, eleven scored masks an image, and the model fitted to them."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ...common.arrays import Floats
from ...common.choices import TaskKind, Tool
from ...common.formats.labelled import Reference, Sample, draw_per_set
from ...common.imaging.picture import CLASSIC_SIDE, Picture, shrink
from ...common.masks.distortions import SLIP, rough_box, rough_outline
from ...common.masks.geometry import Box, Mask
from ...common.masks.patch import MaskPatch, resize_mask
from ...common.messages.segmentation import MaskRequest, Segmenter
from ...common.progress import progress
from ..linear.model import LinearModel, Spread
from ..shape import shape_features
from .fitting import check_groups
from .learned import choose_objects

Describer = Callable[[Picture, list[Mask]], Iterable[Floats]]

TOOLS: tuple[Tool, ...] = ("grabcut", "chan-vese", "lankton")
TOOL_TRIALS = 40  # images a set
CANDIDATES = 8
NUDGE = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))  # three pixels each way


@dataclass(frozen=True, eq=False)
class Example:
    """One image's eleven masks: the eight candidates, then the three made from the reference."""

    sample: Sample
    features: Floats  # (11, features)
    qualities: Floats  # (11,)


def at_paper_size(sample: Sample) -> tuple[Picture, Reference]:
    picture, full = Picture(shrink(sample.picture().pixels, CLASSIC_SIDE)), sample.reference()
    known = resize_mask(full.known, picture.shape)
    return picture, Reference(resize_mask(full.mask, picture.shape) & known, known)


def training_masks(picture: Picture, reference: Reference, segment: Segmenter) -> list[Mask]:
    truth = reference.mask.astype(np.uint8)
    nudged = [cv2.dilate(truth, NUDGE) > 0, cv2.erode(truth, NUDGE) > 0]
    found = segment(picture, MaskRequest(method="classic")).masks
    return [*(mask.render() for mask in found), reference.mask, *nudged]


def make_examples(
    samples: Sequence[Sample],
    segment: Segmenter,
    describe: Describer = lambda _, masks: map(shape_features, masks),
) -> list[Example]:
    examples = []
    for sample in progress(samples, "Describing masks"):
        picture, reference = at_paper_size(sample)
        masks = training_masks(picture, reference, segment)
        qualities = np.array([reference.jaccard(mask) for mask in masks])
        examples.append(Example(sample, np.array(list(describe(picture, masks))), qualities))
    return examples


def fit_examples(examples: Sequence[Example]) -> LinearModel:
    return LinearModel.fit(
        np.concatenate([example.features for example in examples]),
        np.concatenate([example.qualities for example in examples]),
        np.concatenate([np.arange(len(example.qualities)) < CANDIDATES for example in examples]),
    )


def refine(picture: Picture, start: MaskPatch | Box, tool: Tool, segment: Segmenter) -> MaskPatch:
    mask, box = (start, None) if isinstance(start, MaskPatch) else (None, start)
    request = MaskRequest(kind="refine", method="classic", tool=tool, mask=mask, box=box)
    return segment(picture, request).masks[0]


def measure_tools(
    samples: Sequence[Sample], segment: Segmenter
) -> dict[Tool, dict[TaskKind, Spread]]:
    """How good each tool's results are, from a simulated crowd's boxes and outlines."""
    rng = np.random.default_rng(0)
    scores: dict[Tool, dict[TaskKind, list[float]]] = {tool: defaultdict(list) for tool in TOOLS}
    for sample in progress(samples, "Running the tools"):
        picture, reference = at_paper_size(sample)
        if not reference.mask.any():
            continue
        starts: dict[TaskKind, MaskPatch | Box] = {
            "box": rough_box(reference.mask, SLIP["crowd"], rng),
            "outline": MaskPatch.of(rough_outline(reference.mask, SLIP["crowd"], rng)),
        }
        for tool, (kind, start) in itertools.product(TOOLS, starts.items()):
            refined = refine(picture, start, tool, segment)
            scores[tool][kind].append(reference.jaccard(refined.render()))
    return {
        tool: {kind: Spread.of(found) for kind, found in kinds.items()}
        for tool, kinds in scores.items()
    }


def train_classic(samples: Sequence[Sample], out: Path, segment: Segmenter) -> LinearModel:
    """Fit the paper's model to the primary objects of labelled images, and save it as JSON."""
    samples = [sample for sample, primary in choose_objects(samples) if primary]
    check_groups(sample.group for sample in samples if sample.reference().mask.any())
    model = fit_examples(make_examples(samples, segment))
    record = measure_tools(list(draw_per_set(samples, TOOL_TRIALS)), segment)
    model = model.model_copy(update={"after_person": record})
    model.save(out)
    return model
