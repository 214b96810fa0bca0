"""Fits the corrections for packed requests."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...common.arrays import Singles
from ..correction import Correction, Corrections
from ..intervals import Intervals
from ..learned.forest import Forest
from ..learned.model import Panel
from ..learned.perceptron import Hyperparameters, Perceptron

FOLDS, INTERVAL_BINS = 4, 8
NETWORK = Hyperparameters(units=32, steps=600, dropout=0.1)
TREES = {
    "learning_rate": 0.05,
    "max_iter": 120,
    "max_depth": 4,
    "max_features": 0.3,
    "max_bins": 63,
    "min_samples_leaf": 20,
}


class Example(NamedTuple):
    kind: str
    photo: str
    features: Singles
    truth: float


def fit_corrections(examples: Sequence[Example]) -> Corrections:
    kinds = sorted({example.kind for example in examples})
    return Corrections(by_kind={k: _fit([e for e in examples if e.kind == k]) for k in kinds})


def held_out_predictions(examples: Sequence[Example]) -> Singles:
    """Each from a panel that saw nothing of the example's photo."""
    folds = np.array([zlib.crc32(example.photo.encode()) % FOLDS for example in examples])
    features, truths = _columns(examples)
    predicted = np.zeros_like(truths)
    for is_held in (folds == fold for fold in np.unique(folds)):
        predicted[is_held] = _panel(features[~is_held], truths[~is_held]).predict(features[is_held])
    return predicted


def _fit(examples: Sequence[Example]) -> Correction:
    features, truths = _columns(examples)
    intervals = Intervals.fit(held_out_predictions(examples), truths, INTERVAL_BINS)
    return Correction(panel=_panel(features, truths), intervals=intervals)


def _panel(features: Singles, truths: Singles) -> Panel:
    return Panel(
        trees=Forest.fit(features, truths, **TREES),
        network=Perceptron.fit([features], [truths], NETWORK),
    )


def _columns(examples: Sequence[Example]) -> tuple[Singles, Singles]:
    features = np.array([example.features for example in examples])
    return features, np.array([example.truth for example in examples], np.float32)
