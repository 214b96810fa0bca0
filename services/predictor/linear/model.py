"""The paper's quality model: a linear function of nine shape features, here with intervals."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Floats
from ...common.choices import MOST_CHOICES, TaskKind, Tool
from ...common.errors import InvalidInput
from ...common.files import replacing
from ...common.imaging.picture import CLASSIC_SIDE, fit_within
from ...common.masks.geometry import Mask
from ...common.masks.overlap import jaccard
from ...common.messages.segmentation import Candidate, CandidateSet, Ranking
from ...common.values import Value
from ..intervals import ENDS, Intervals
from ..model_files import load_model
from ..shape import FEATURE_NAMES, shape_features
from .regression import Regression

SHIPPED_MODEL = Path(__file__).parents[1] / "models" / "linear.json"
INTERVAL_BINS = 8
THINNEST_IMAGE = 8  # pixels; in a narrower strip every mask looks compact
SAME_MASK = 0.9  # the Jaccard index above which two masks are not worth offering side by side


class Spread(Value):
    """Jaccard indices in brief: their mean and 90% range."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, qualities: Sequence[float]) -> Self:
        low, high = np.quantile(qualities, ENDS)
        return cls(mean=float(np.mean(qualities)), low=low, high=high)


class LinearModel(Value):
    format: Literal["maskwright-linear-1"] = "maskwright-linear-1"
    regression: Regression
    low_ends: Intervals
    high_ends: Intervals
    # What each tool makes of a person's box or outline. That says more than the result's shape.
    after_person: dict[Tool, dict[TaskKind, Spread]] = {}

    @classmethod
    def fit(cls, features: Floats, qualities: Floats, automatic: NDArray[np.bool_]) -> Self:
        """Fit to (n, 9) shape features and their masks' Jaccard indices.

        Only the `automatic` masks set the intervals' low ends. The others were made from the
        reference, and would hide how often a well-shaped mask is of the wrong thing.
        """
        present = features.any(axis=1)
        features, qualities, automatic = features[present], qualities[present], automatic[present]
        if np.count_nonzero(automatic) < INTERVAL_BINS:
            raise InvalidInput("There are too few masks to fit a model. Give more labelled images.")
        regression = Regression.fit(features, qualities)
        predicted = regression.predict(features)
        return cls(
            regression=regression,
            low_ends=Intervals.fit(predicted[automatic], qualities[automatic], INTERVAL_BINS),
            high_ends=Intervals.fit(predicted, qualities, INTERVAL_BINS),
        )

    def predict(self, features: Floats) -> Floats:
        """Predicted Jaccard indices for rows of features. A mask of all or nothing gets 0."""
        coverage = features[:, FEATURE_NAMES.index("coverage")]
        predicted = self.regression.predict(features).clip(0, 1)
        return np.where((coverage > 0) & (coverage < 1), predicted, 0)

    def spread(self, quality: float) -> Spread:
        low, high = self.low_ends.around(quality)[0], self.high_ends.around(quality)[1]
        return Spread(mean=quality, low=low, high=high)

    def save(self, path: Path) -> None:
        with replacing(path) as file:
            file.write(f"{self.model_dump_json(indent=2)}\n".encode())


def load_linear_model(path: Path | None = None) -> LinearModel:
    complaint = "is not a classic quality model. Make one with `maskwright train`."
    return load_model(path or SHIPPED_MODEL, LinearModel.model_validate_json, complaint)


def assess_classic(candidates: CandidateSet, model: Path | None = None) -> Ranking:
    """Rank candidates by their shape alone, with the shipped model or the one in a file."""
    return rank_by_shape(candidates, load_linear_model(model))


def rank_by_shape(candidates: CandidateSet, model: LinearModel) -> Ranking:
    masks = [
        patch.render(fit_within(patch.image_shape, CLASSIC_SIDE)) for patch in candidates.masks
    ]
    qualities = model.predict(np.array([shape_features(mask) for mask in masks]))
    if min(masks[0].shape) < THINNEST_IMAGE:
        qualities = np.zeros_like(qualities)
    best_first = np.argsort(-qualities, kind="stable")
    request = candidates.request
    record = model.after_person.get(request.tool or "grabcut", {})
    known = None
    if request.kind == "refine" and not request.primary and masks[0].any():
        known = record.get("outline" if request.mask else "box")
    ranked = []
    for index in best_first:
        spread = known or model.spread(float(qualities[index]))
        ranked.append(
            Candidate(
                mask=candidates.masks[index],
                origin=candidates.origins[index],
                quality=spread.mean,
                low=spread.low,
                high=spread.high,
            )
        )
    return Ranking(
        ranked=ranked,
        shortlist=_distinct([masks[index] for index in best_first]),
        prospects={kind: spread.mean for kind, spread in record.items()},
    )


def _distinct(masks: Sequence[Mask]) -> list[int]:
    chosen: list[int] = []
    for index, mask in enumerate(masks):
        if len(chosen) == MOST_CHOICES:
            break
        is_new = all(jaccard(mask, masks[other]) <= SAME_MASK for other in chosen)
        if is_new and mask.any() and not mask.all():
            chosen.append(index)
    return chosen
