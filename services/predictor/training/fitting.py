"""Fits the learned model to candidate sets whose true qualities are known.

Every part is the mean of three, each fitted without a third of the groups. Later parts thus learn
from predictions for images that the earlier ones had not seen, as they will meet them in use.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeVar, get_args

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Singles
from ...common.choices import ACCEPTABLE, TaskKind
from ...common.errors import InvalidInput
from ...common.masks.geometry import Mask
from ..intervals import Intervals
from ..learned.canvas import RIGHT_OBJECT, Drawing, lay_out
from ..learned.familiarity import Familiarity, appearance
from ..learned.features import Description, HintKind
from ..learned.finalists import Finalists, choose_finalists
from ..learned.forest import Forest
from ..learned.model import Judge, LearnedModel, Panel, Ratings, conclude, first_features
from ..learned.perceptron import Hyperparameters, Perceptron
from ..learned.saliency import patch_inputs
from .requests import Framing

Part = TypeVar("Part", Panel, Perceptron)

FOLDS = 3
LEAST_GROUPS = 6
GENERAL_SALIENCY = Hyperparameters(units=16, steps=600, rate=0.005)
SALIENCY = Hyperparameters(units=48, steps=1500, rate=0.005)
FIRST_ROUND = Hyperparameters(units=96, steps=1500, dropout=0.25, ranking=0.08)
FINAL_NETWORK = Hyperparameters(units=48, steps=600, dropout=0.15)
TRACER = Hyperparameters(units=40, steps=2500, dropout=0.02)
TRACED_IMAGES, TRACED_PIXELS = 700, 700
TREES = {"learning_rate": 0.06, "max_features": 0.3, "max_bins": 127, "l2_regularization": 5}
FINAL_TREES = TREES | {"max_iter": 100, "max_depth": 5, "min_samples_leaf": 40}
PROSPECT_TREES = TREES | {"max_iter": 60, "max_depth": 3, "min_samples_leaf": 20}


@dataclass(frozen=True, eq=False)
class Truth:
    """A reference mask at the sizes that a description uses."""

    mask: Mask  # over the view
    known: Mask
    share_in_view: float
    on_patches: Singles | None
    drawing: Drawing | None = None  # finer, for a search

    def jaccards(self, masks: Mask) -> Singles:
        shared, area = (masks & self.mask).sum(axis=(1, 2)), self.mask.sum()
        whole = area / self.share_in_view if self.share_in_view else np.inf
        union = (masks & self.known).sum(axis=(1, 2)) + whole - shared
        return np.asarray(shared / np.maximum(union, 1), np.float32)


@dataclass(frozen=True, eq=False)
class Example:
    description: Description
    qualities: Singles  # each candidate's true Jaccard index
    truth: Truth
    set: str
    group: str  # related images share one
    subject: Hashable  # examples of one object in one picture share one
    task: Literal["box", "outline"] | None = None  # if the request carries an expert's answer
    framing: Framing = "whole"


def fit_model(examples: Sequence[Example]) -> LearnedModel:
    searches = [example for example in examples if example.description.hint_kind == "none"]
    fold_of = _folds(searches, examples)
    general, general_maps = _fit_saliency(examples, fold_of, general=True)
    saliency, maps = _fit_saliency(examples, fold_of, general=False)
    both = {subject: [general_maps[subject], maps[subject]] for subject in maps}

    judges, all_ratings = {}, {}
    for hint_kind in get_args(HintKind):
        if own := [each for each in examples if each.description.hint_kind == hint_kind]:
            judges[hint_kind], all_ratings[hint_kind] = _fit_judge(own, both, fold_of)
    answers = {
        (example.subject, example.task): true[ratings.best_first[0]]
        for results in all_ratings.values()
        for example, ratings, true in results
    }
    for hint_kind, results in all_ratings.items():
        judges[hint_kind] = judges[hint_kind].model_copy(
            update={"prospects": _prospects(results, answers)}
        )
    # A made-up lens is no reason to be sure of a real one.
    pictures = (each.description.patches for each in searches if each.framing != "lens")
    appearances = np.array([appearance(patches) for patches in pictures if patches is not None])
    return LearnedModel(
        general_saliency=general,
        saliency=saliency,
        judges=judges,
        familiarity=Familiarity.fit(appearances),
        tracer=_fit_tracer(all_ratings["none"]),
    )


def check_groups(groups: Iterable[str]) -> None:
    if (count := len(set(groups))) < LEAST_GROUPS:
        raise InvalidInput(
            f"Training needs at least {LEAST_GROUPS} unrelated images whose masks show an object, "
            f"and does well with a few hundred. There are {count}."
        )


def _folds(searches: Sequence[Example], examples: Sequence[Example]) -> dict[str, int]:
    searched = sorted({example.group for example in searches})
    check_groups(searched)
    groups = searched + sorted({example.group for example in examples}.difference(searched))
    return {group: index % FOLDS for index, group in enumerate(groups)}


def _cross_fit(
    fit: Callable[[Sequence[NDArray[Any]], Sequence[Singles]], Part],
    rows: Sequence[NDArray[Any]],
    targets: Sequence[Singles],
    folds: Sequence[int],
) -> tuple[Part, list[Singles]]:
    """Fit to blocks of rows, and predict each block with the member that did not see it."""
    members = []
    for fold in range(FOLDS):
        taught = [index for index, own in enumerate(folds) if own != fold]
        members.append(fit([rows[i] for i in taught], [targets[i] for i in taught]))
    predicted = [members[fold].predict(block) for block, fold in zip(rows, folds, strict=True)]
    return type(members[0]).mean(members), predicted


def _fit_saliency(
    examples: Sequence[Example], fold_of: dict[str, int], general: bool
) -> tuple[Perceptron, dict[Hashable, Singles]]:
    """The head, and its held-out map for each subject."""
    pictures = {
        example.subject: (patches, example.truth.on_patches, fold_of[example.group])
        for example in examples
        if (patches := example.description.patches) is not None
    }
    all_patches, truths, folds = zip(*pictures.values(), strict=True)
    head, maps = _cross_fit(
        partial(Perceptron.fit, hyperparameters=GENERAL_SALIENCY if general else SALIENCY),
        [patch_inputs(patches, general) for patches in all_patches],
        truths,
        folds,
    )
    return head, dict(zip(pictures, maps, strict=True))


Result = tuple[Example, Ratings, Singles]  # with each entry's true quality


def _fit_judge(
    examples: Sequence[Example], maps: dict[Hashable, list[Singles]], fold_of: dict[str, int]
) -> tuple[Judge, list[Result]]:
    folds = [fold_of[example.group] for example in examples]
    descriptions = [example.description for example in examples]
    qualities = [example.qualities for example in examples]
    features = [
        first_features(example.description, maps.get(example.subject, [])) for example in examples
    ]
    first_round, rough = _cross_fit(
        partial(Perceptron.fit, hyperparameters=FIRST_ROUND), features, qualities, folds
    )
    finalists = list(map(choose_finalists, descriptions, features, rough))
    entries = list(map(_true_qualities, examples, finalists))
    final_truths = [
        np.r_[true[chosen.rows], true[len(true) - len(chosen.voted) :]]
        for chosen, true in zip(finalists, entries, strict=True)
    ]
    final_round, final = _cross_fit(
        _fit_panel,
        [chosen.features for chosen in finalists],
        final_truths,
        folds,
    )
    all_ratings = list(map(conclude, descriptions, rough, finalists, final))
    results = list(zip(examples, all_ratings, entries, strict=True))
    judge = Judge(
        first_round=first_round,
        final_round=final_round,
        intervals=_intervals(results),
    )
    return judge, results


def _fit_panel(blocks: Sequence[Singles], targets: Sequence[Singles]) -> Panel:
    return Panel(
        trees=Forest.fit(np.concatenate(blocks), np.concatenate(targets), **FINAL_TREES),
        network=Perceptron.fit(blocks, targets, FINAL_NETWORK),
    )


def _fit_tracer(results: Sequence[Result]) -> Perceptron | None:
    """Learn where the edge runs, from held-out masks that are at least of the right object."""
    rng, blocks = np.random.default_rng(0), list[tuple[Singles, Singles]]()
    for index in rng.permutation(len(results)):
        example, ratings, true = results[index]
        if len(blocks) < TRACED_IMAGES and true[ratings.best_first[0]] > RIGHT_OBJECT:
            canvas = lay_out(example.description, ratings.best_mask, ratings.qualities)
            if canvas and example.truth.drawing:
                rows, inside = canvas.sample(example.truth.drawing, TRACED_PIXELS, rng)
                blocks.append((canvas.features[rows], inside))
    if not sum(len(inside) for _, inside in blocks):
        return None
    return Perceptron.fit([rows for rows, _ in blocks], [inside for _, inside in blocks], TRACER)


def _true_qualities(example: Example, finalists: Finalists) -> Singles:
    return np.concatenate([example.qualities, example.truth.jaccards(finalists.voted)])


def _intervals(results: Sequence[Result]) -> Intervals:
    """Learn from each request's best mask, which matters most, and one other for the low levels."""
    pairs = defaultdict(list)
    for index, (example, ratings, true) in enumerate(results):
        for entry in {ratings.best_first[0], ratings.best_first[index % len(ratings.best_first)]}:
            pairs[example.set].append((ratings.qualities[entry], true[entry]))
    return Intervals.across([np.array(own) for own in pairs.values()])


def _after_pick(ratings: Ratings, true: Singles) -> float:
    offered = true[ratings.best_first[ratings.shortlist]]
    return float(offered.max() if offered.max() >= ACCEPTABLE else offered[0])


def _prospects(
    results: Sequence[Result], answers: dict[tuple[Hashable, Any], float]
) -> dict[TaskKind, Forest]:
    """Learn what an expert's answer would bring, from how it went for the same object."""
    examples: dict[TaskKind, list[tuple[Singles, float]]] = {"pick": [], "box": [], "outline": []}
    for example, ratings, true in results:
        if len(ratings.shortlist) > 1:
            examples["pick"].append((ratings.summary, _after_pick(ratings, true)))
        for task in ("box", "outline"):
            if (example.subject, task) in answers:
                examples[task].append((ratings.summary, answers[example.subject, task]))
    return {
        kind: Forest.fit(
            np.array([x for x, _ in pairs]), np.array([y for _, y in pairs]), **PROSPECT_TREES
        )
        for kind, pairs in examples.items()
        if pairs
    }
