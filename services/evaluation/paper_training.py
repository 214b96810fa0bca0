"""The paper's training data, eleven scored masks an image, and the model fitted to them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ..common.masks import Mask, resize_mask
from ..common.picture import Picture, shrink
from ..predictor.linear import LinearModel
from ..predictor.regression import Floats
from ..predictor.shape import shape_features
from ..segmenter.classic import SIDE, classic_candidates
from .datasets import Reference, Sample

NUDGE = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))  # three pixels each way


@dataclass(frozen=True, eq=False)
class Example:
    """One image's eleven masks: the eight candidates, then the three made from the reference."""

    sample: Sample
    features: Floats  # (11, 9)
    qualities: Floats  # (11,)


def at_paper_size(sample: Sample) -> tuple[Picture, Reference]:
    picture, full = Picture(shrink(sample.picture().pixels, SIDE)), sample.reference()
    known = resize_mask(full.known, picture.shape)
    return picture, Reference(resize_mask(full.mask, picture.shape) & known, known)


def training_masks(picture: Picture, reference: Reference) -> list[Mask]:
    truth = reference.mask.astype(np.uint8)
    nudged = [cv2.dilate(truth, NUDGE) > 0, cv2.erode(truth, NUDGE) > 0]
    return [*classic_candidates(picture.pixels).values(), reference.mask, *nudged]


def make_example(sample: Sample) -> Example:
    picture, reference = at_paper_size(sample)
    masks = training_masks(picture, reference)
    features = np.array([shape_features(mask) for mask in masks])
    return Example(sample, features, np.array([reference.jaccard(mask) for mask in masks]))


def fit_examples(examples: Sequence[Example]) -> LinearModel:
    return LinearModel.fit(
        np.concatenate([example.features for example in examples]),
        np.concatenate([example.qualities for example in examples]),
    )


def train_classic(samples: Iterable[Sample], out: Path) -> LinearModel:
    """Fit the paper's model to labelled images, and save it as JSON."""
    model = fit_examples([make_example(sample) for sample in samples])
    model.save(out)
    return model
