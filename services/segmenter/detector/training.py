"""Fits the shipped rater to proposals on images in which every object is labelled."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls
from sklearn.linear_model import LogisticRegression, RidgeCV

from ...common.arrays import Flags, Floats
from ...common.masks.overlap import mask_overlap
from ...common.messages.objects import Example
from .proposals import Proposals
from .rater import Linear, Rater, alternative_signs, image_signs, mask_signs, object_signs
from .verdicts import judge

ODDS_FREEDOM = 0.3  # scikit-learn's C


def fit_rater(labelled: Sequence[tuple[Proposals, Example]], categories: list[str]) -> Rater:
    verdicts = [judge(proposals, example, categories) for proposals, example in labelled]
    signs, jaccards, alternatives, losses = [], [], [], []
    for (proposals, example), verdict in zip(labelled, verdicts, strict=True):
        for row in np.flatnonzero(verdict.is_real):
            outline, true = proposals.outlines[row], example.objects[verdict.matches[row]].mask
            first, *others = (mask_overlap(mask, true) for mask in outline.masks)
            signs.append(mask_signs(proposals)[row])
            jaccards.append(first)
            alternatives += list(alternative_signs(outline))
            losses += [first - other for other in others]
    quality = _fit(RidgeCV(np.logspace(0, 4, 9)), np.array(signs), np.array(jaccards))
    rater = Rater(
        quality=quality,
        loss=_fit(RidgeCV(), np.array(alternatives), np.array(losses)),
        errors=(0, 0),
        odds=Linear(weights=[]),
        unseen=Linear(weights=[]),
    )

    judged = [(p, v) for (p, _), v in zip(labelled, verdicts, strict=True) if p.outlines]
    rows = np.vstack([object_signs(p, rater.qualities(p))[v.is_judged] for p, v in judged])
    is_real = np.concatenate([v.is_real[v.is_judged] for _, v in judged])
    promised = np.concatenate([rater.qualities(p)[v.is_real] for p, v in judged])
    errors = np.quantile((1 - np.array(jaccards)) / (1 - promised), [0.05, 0.95]).round(3)
    odds = _fit(LogisticRegression(C=ODDS_FREEDOM), rows, is_real)
    rater = rater.model_copy(update={"odds": odds, "errors": tuple(errors.tolist())})

    images = np.array([image_signs(each, rater.log_odds(each)) for each, _ in labelled])
    unseen = _fit_counts(images, np.array([verdict.unseen for verdict in verdicts], float))
    return rater.model_copy(update={"unseen": unseen})


def _fit(model: RidgeCV | LogisticRegression, rows: Floats, targets: Floats | Flags) -> Linear:
    mean, spread = rows.mean(axis=0), rows.std(axis=0) + 1e-9
    model.fit((rows - mean) / spread, targets)
    weights = np.ravel(model.coef_) / spread
    offset = np.ravel(model.intercept_)[0] - weights @ mean
    return Linear(weights=weights.round(5).tolist(), offset=round(offset, 5))


def _fit_counts(rows: Floats, counts: Floats) -> Linear:
    """Poisson regression in which each sign adds objects, by reweighted least squares."""
    expected = np.full(len(counts), counts.mean())
    for _ in range(20):
        scale = 1 / np.sqrt(expected + 0.05)
        weights, _ = nnls(rows * scale[:, None], counts * scale)
        expected = rows @ weights
    weights[0] = max(weights[0], 0.01)  # examples can only multiply the count, so it is never 0
    return Linear(weights=weights.round(5).tolist())
