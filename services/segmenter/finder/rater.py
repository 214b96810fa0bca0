"""Says how likely each candidate is to be an object and how good its outline is, and chooses.

A shipped network gives a first opinion. The examples shift it, as far as their number warrants.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from ...common.arrays import Flags, Floats, Indices, Singles
from .candidates import SIGNS, SIZE, Candidates

SHIPPED_RATER = Path(__file__).parent / "models" / "rater.npz"

KEPT_FROM = 0.22, 0.45  # the bounds of `Rater.kept_from`
DOUBTFUL_FROM = 0.03
MOST_SHARED = 0.3  # of a candidate's area, with the better ones that were chosen
TERMS = len(SIGNS) + 4

# How firmly each shift is held at nothing, as a precision.
REAL_FIRMNESS, QUALITY_FIRMNESS, CALIBRATION_FIRMNESS = 12.0, 25.0, 4.0
# What full doubt takes off the log odds and a perfect quality, and adds in misses an object.
DOUBTED_ODDS, DOUBTED_QUALITY, DOUBTED_MISSES = 0.7, 0.05, 0.12
TRUSTED_AFTER = 30  # objects; with these, the examples' errors count as much as the shipped ones
INTERVAL = np.array([-1.0, 0.65])  # the usual ends of a 90% interval, as shares of 1 - quality


class Judged(NamedTuple):
    """An example's candidates, from maps that never saw it, and how they turned out."""

    candidates: Candidates
    jaccards: Floats  # with the object that each fits best
    is_known: Flags  # whether the example says if it is real
    exactness: Floats  # the quality of that object's mask, or 0 if it is a finder's own
    is_complete: Flags  # whether it lies in a complete view
    folds: Indices
    object_count: int  # in complete views


class Rating(NamedTuple):
    real: Floats
    quality: Floats
    kept: list[int]  # best first
    missed: float


class Fitted(NamedTuple):
    rater: "Rater"
    f1: float  # in the examples' complete views, drawn towards 0.8 if they hold few objects
    objects: int  # in those views


class Rater(NamedTuple):
    sizes: Floats  # the usual range of the sign "size" among the examples
    real: Floats  # (TERMS,), added to the shipped log odds
    quality: Floats  # (TERMS,), added to the shipped quality's
    calibration: Floats  # an offset and a slope for the log odds of those that are chosen
    interval: Floats
    missing: Floats  # one number: true misses for each that the chances imply
    doubt: Floats  # one number, which is added to every image's unfamiliarity
    kept_from: Floats  # one chance: half the F1, above which an object raises panoptic quality

    def rate(self, candidates: Candidates, unfamiliarity: float = 0) -> Rating:
        """The less like the examples an image is, the less is promised of it."""
        odds, quality = self.opinions(candidates.signs)
        chosen = np.array(choose(candidates, expit(odds), quality), int)
        odds, doubt = (
            self.calibration[0] + self.calibration[1] * odds,
            unfamiliarity + self.doubt[0],
        )
        is_kept = expit(odds[chosen]) >= self.kept_from[0]
        real = expit(odds - DOUBTED_ODDS * doubt)
        quality = quality - DOUBTED_QUALITY * doubt * (2 * quality - 1)
        missed = self.missing[0] * _implied_misses(expit(odds[chosen]), is_kept)
        missed += (expit(odds) - real + DOUBTED_MISSES * doubt * real)[chosen[is_kept]].sum()
        return Rating(real, quality, chosen[is_kept].tolist(), float(missed))

    def opinions(self, signs: Singles) -> tuple[Floats, Floats]:
        terms, first = _terms(signs, self.sizes)
        return first[0] + terms[0] @ self.real, (1 + expit(first[1] + terms[1] @ self.quality)) / 2

    def ends(self, quality: float) -> tuple[float, float]:
        low, high = np.clip(quality + self.interval * (1 - quality), 0.5, 1).tolist()
        return min(low, quality), max(high, quality)


def choose(candidates: Candidates, real: Floats, quality: Floats) -> list[int]:
    """Best first, passing over a candidate that shares much of its area with chosen ones."""
    areas = np.exp(2 * candidates.signs[:, SIZE]).tolist()
    chosen: dict[int, None] = {}
    for place in np.argsort(-real * quality**2).tolist():
        shared = {
            other: index * (areas[place] + areas[other]) / (1 + index)
            for other, index in candidates.overlaps[place].items()
            if other in chosen
        }
        is_free = sum(shared.values()) <= MOST_SHARED * areas[place]
        if real[place] >= DOUBTFUL_FROM and is_free:
            chosen[place] = None
    return list(chosen)


def fit_rater(examples: Sequence[Judged], object_sizes: Floats, doubt: float = 0) -> Fitted:
    """`object_sizes` are those of the examples' objects, as the sign "size" gives them."""
    sizes = np.quantile(object_sizes, [0.02, 0.98]) if len(object_sizes) else np.array([0, 9.0])
    rater = Rater(
        sizes=sizes,
        real=np.zeros(TERMS),
        quality=np.zeros(TERMS),
        calibration=np.array([0, 1.0]),
        interval=INTERVAL,
        missing=np.ones(1),
        doubt=np.array([doubt], float),
        kept_from=np.array([0.4]),
    )
    if not examples:
        return Fitted(rater, 2 * float(rater.kept_from[0]), 0)
    signs = np.concatenate([each.candidates.signs for each in examples])
    jaccards, is_known, exactness, is_complete, folds = (
        np.concatenate([each[field] for each in examples]) for field in range(1, 6)
    )
    is_real = jaccards > 0.5
    # Near copies of one mask share one say.
    say = is_known / np.array(
        [
            1 + sum(index > 0.6 for index in met.values())
            for e in examples
            for met in e.candidates.overlaps
        ]
    )
    terms, first = _terms(signs, sizes)

    def shifted(weights: Floats) -> Rater:
        firmness = np.r_[0.2, 1, np.ones(TERMS - 2)]
        exact = (
            6 * weights * is_real * exactness**2 * np.clip(say * 2, 0, 1) / np.maximum(say, 1e-9)
        )
        return rater._replace(
            real=_logistic(terms[0], first[0], is_real, weights, firmness * REAL_FIRMNESS),
            quality=_logistic(
                terms[1],
                first[1],
                np.clip(2 * jaccards - 1, 0, 1),
                exact,
                firmness * QUALITY_FIRMNESS,
            ),
        )

    odds, quality = np.zeros((2, len(signs)))
    for fold in np.unique(folds):
        own = folds == fold
        odds[own], quality[own] = shifted(say * ~own).opinions(signs[own])
    is_chosen = np.zeros(len(signs), bool)
    starts = np.cumsum([0, *(len(each.jaccards) for each in examples)])
    for each, start, stop in zip(examples, starts, starts[1:], strict=False):
        chosen = choose(each.candidates, expit(odds[start:stop]), quality[start:stop])
        is_chosen[start + np.array(chosen, int)] = True

    plain = np.column_stack([np.ones(len(odds)), odds])
    firmness = CALIBRATION_FIRMNESS * np.array([1, 8])
    calibration = _logistic(plain, odds, is_real, is_chosen * is_known * 1.0, firmness)
    calibration[1] += 1
    real = expit(plain @ calibration)
    counted = is_chosen & is_complete
    objects, likely = sum(each.object_count for each in examples), counted & (real >= 0.3)
    f1 = 2 * ((likely & is_real).sum() + 8) / (likely.sum() + objects + 20)
    kept_from = np.clip(f1 / 2, *KEPT_FROM)
    misses = objects - (counted & is_real & (real >= kept_from)).sum()
    missing = (max(misses, 0) + 8) / (
        _implied_misses(real[counted], real[counted] >= kept_from) + 8
    )
    measured = is_chosen & is_real & (exactness > 0)
    errors = ((jaccards - quality) / (1 - quality))[measured]
    trust = len(errors) / (len(errors) + TRUSTED_AFTER)
    interval = INTERVAL + trust * (np.quantile(errors, [0.05, 0.95]) - INTERVAL if trust else 0)
    rater = shifted(say)._replace(
        calibration=calibration,
        interval=interval,
        missing=np.array([missing]),
        kept_from=np.array([kept_from]),
    )
    return Fitted(rater, float(f1), objects)


def _implied_misses(real: Floats, is_kept: Flags) -> float:
    """A kept mask that is wrong mostly hides an object, and a dropped one may be right."""
    return float(np.where(is_kept, 1.02 - real, real).sum())


def _terms(signs: Singles, sizes: Floats) -> tuple[list[Floats], Floats]:
    """What the examples may weigh, and the shipped log odds: for being real, and for quality."""
    model = _shipped()
    x = standard = np.clip((signs - model["mean"]) / model["spread"], -4, 4)
    for layer in range(2):
        x = np.maximum(x @ model[f"weight{layer}"] + model[f"bias{layer}"], 0)
    first = (x @ model["weight2"] + model["bias2"]).T.astype(np.float64)
    beyond = np.column_stack([signs[:, SIZE] - sizes[1], sizes[0] - signs[:, SIZE]])
    shared = standard, np.clip(4 * beyond + 0.5, 0, 4)
    return [np.column_stack([np.ones(len(signs)), odds, *shared]) for odds in first], first


def _logistic(
    terms: Floats, offsets: Floats, targets: Floats | Flags, weights: Floats, firmness: Floats
) -> Floats:
    """Logistic regression on top of `offsets`, with a normal prior on each weight."""
    used = weights > 0
    terms, offsets, targets, weights = terms[used], offsets[used], targets[used], weights[used]

    def loss(shifts: Floats) -> tuple[float, Floats]:
        odds = offsets + terms @ shifts
        value = weights @ (np.logaddexp(0, odds) - targets * odds) + firmness @ shifts**2 / 2
        return float(value), terms.T @ (weights * (expit(odds) - targets)) + firmness * shifts

    return np.asarray(minimize(loss, np.zeros(len(firmness)), jac=True, method="L-BFGS-B").x)


@cache
def _shipped() -> dict[str, Singles]:
    with np.load(SHIPPED_RATER) as stored:
        return dict(stored)
