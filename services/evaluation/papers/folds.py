"""Cross-validation of the batch paper's model, by groups of related images."""

from collections.abc import Hashable, Sequence

import numpy as np

from ...common.errors import InvalidInput
from ...common.formats.labelled import Sample
from ...predictor.linear.model import LinearModel
from ...predictor.training.linear import Example, fit_examples

FOLDS = 10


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
