"""Measures the masks that the neural method finds, and how well it predicts their quality."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ...common.formats.labelled import Reference, Sample, by_set
from ...common.masks.geometry import Mask
from ...common.masks.overlap import jaccard
from ...common.masks.patch import MaskPatch
from ...common.messages.segmentation import MaskRequest, Ranking
from ...common.progress import progress
from ...predictor.training.requests import Draw, Framing, generator_for, searches
from ..held_out import HeldOut, Split
from ..papers.predictor import agreement
from ..papers.systems import budget_curve
from ..report import Panel, mean_and_error, print_rows, save_results
from ..simulation.people import CrowdRecord

DAMAGED_SHARE = 0.2
BOUNDARY_WIDTH = 0.02  # of the image's diagonal (Cheng et al., CVPR 2021)
POOLED = "pooled"


@dataclass(frozen=True)
class Found:
    """One image's candidates, best first."""

    set: str
    predicted: list[float]
    actual: list[float]
    best_of_four: float
    boundary: float
    covered: bool  # whether the chosen mask's interval held its true quality
    width: float


@dataclass(frozen=True)
class Scored:
    set: str
    damaged: bool
    predicted: float
    actual: float


def report_quality(held_out: HeldOut, crowd: CrowdRecord | None, out: Path) -> None:
    """Without a crowd's record there are no damaged masks, so `score` is left out."""
    samples = [sample for sample in held_out.samples if sample.reference().mask.any()]
    trials: dict[str, tuple[Split, Framing]] = {
        "grouped folds": ("groups", "whole"),
        "grouped folds, off-centre crops": ("groups", "off-centre"),
    }
    if len(by_set(samples)) > 1:
        trials["each set left out"] = "sets", "whole"
    results: dict[str, Any] = {}
    panels = []
    for name, (split, framing) in trials.items():
        found = find_all(held_out, progress(samples, name), split, framing)
        if not found:
            continue
        results[name] = _tabulate(f"With no people: {name}", found, _summarise_found)
        results[name]["images"] = [asdict(image) for image in found]
        series = {
            group: ([f.predicted[0] for f in members], [f.actual[0] for f in members])
            for group, members in _by_set(found).items()
            if group != POOLED
        }
        panels.append(Panel(name, "predicted Jaccard", "true Jaccard", series, scatter=True))
        if crowd and framing == "whole":
            scored = _score(held_out, samples, split, crowd)
            results[f"score, {name}"] = _tabulate(f"score: {name}", scored, _summarise_scored)
    save_results(out, "quality", results, panels)


def worst_first_share(predicted: Sequence[float], actual: Sequence[float]) -> float:
    """Worst-first's gain over chance, over all budgets, as a share of a perfect ranking's."""
    chance, ours, perfect = (
        budget_curve(actual, 1, ranking).mean() for ranking in (None, predicted, actual)
    )
    return float((ours - chance) / (perfect - chance)) if np.ptp(actual) else 0.0


def boundary_jaccard(mask: Mask, reference: Reference) -> float:
    """The Jaccard index of the bands just inside the two outlines."""
    width = max(1, round(BOUNDARY_WIDTH * math.hypot(*mask.shape)))
    found, true = (
        whole & ~cv2.erode(whole.view(np.uint8), None, iterations=width, borderValue=0).view(bool)
        for whole in (mask & reference.known, reference.mask)
    )
    return jaccard(found, true)


def find_all(
    held_out: HeldOut, samples: Iterable[Sample], split: Split, framing: Framing
) -> list[Found]:
    """Only some samples are ever framed off-centre or through a lens."""
    return [
        _found(sample, trial.reference, held_out.run(sample, trial.request, split, trial.picture))
        for sample in samples
        for trial in searches(sample, sample.picture(), sample.reference())
        if trial.framing == framing
    ]


def _found(sample: Sample, reference: Reference, ranking: Ranking) -> Found:
    actual = [reference.jaccard(candidate.mask.render()) for candidate in ranking.ranked]
    best = ranking.best
    return Found(
        sample.set,
        [candidate.quality for candidate in ranking.ranked],
        actual,
        best_of_four=max(actual[place] for place in ranking.shortlist or [0]),
        boundary=boundary_jaccard(best.mask.render(), reference),
        covered=best.low <= actual[0] <= best.high,
        width=best.high - best.low,
    )


def _score(
    held_out: HeldOut, samples: Sequence[Sample], split: Split, crowd: CrowdRecord
) -> list[Scored]:
    """Score the references, with a fifth of each set's damaged."""
    damaged = {
        sample
        for members in by_set(samples).values()
        for sample in sorted(members, key=lambda s: generator_for(s, Draw.VICTIMS).random())[
            : round(DAMAGED_SHARE * len(members))
        ]
    }
    scored = []
    for sample in progress(samples, "Scoring references"):
        reference = sample.reference()
        mask = reference.mask
        if sample in damaged:
            mask = crowd.damage(mask, generator_for(sample, Draw.DAMAGE))
        ranking = held_out.run(sample, MaskRequest(kind="score", mask=MaskPatch.of(mask)), split)
        scored.append(
            Scored(sample.set, sample in damaged, ranking.best.quality, reference.jaccard(mask))
        )
    return scored


def _summarise_found(found: Sequence[Found]) -> dict[str, float]:
    predicted, actual = [f.predicted[0] for f in found], [f.actual[0] for f in found]
    mean, error = mean_and_error(actual)
    cc, mae = _agreement(predicted, actual)
    all_cc, all_mae = _agreement(
        np.concatenate([f.predicted for f in found]), np.concatenate([f.actual for f in found])
    )
    return {
        "Jaccard": mean,
        "s.e.": error,
        "predicted": float(np.mean(predicted)),
        "best of 4": float(np.mean([f.best_of_four for f in found])),
        "best": float(np.mean([max(f.actual) for f in found])),
        "boundary": float(np.mean([f.boundary for f in found])),
        "CC": cc,
        "MAE": mae,
        "CC, all": all_cc,
        "MAE, all": all_mae,
        "worst-first": worst_first_share(predicted, actual),
        "covered": float(np.mean([f.covered for f in found])),
        "width": float(np.mean([f.width for f in found])),
    }


def _summarise_scored(scored: Sequence[Scored]) -> dict[str, float]:
    count = sum(mask.damaged for mask in scored)
    worst = sorted(scored, key=lambda mask: mask.predicted)[:count]
    cc, mae = _agreement([mask.predicted for mask in scored], [mask.actual for mask in scored])
    caught = sum(mask.damaged for mask in worst) / max(count, 1)
    return {"damaged in worst fifth": caught, "CC": cc, "MAE": mae}


def _agreement(predicted: ArrayLike, actual: ArrayLike) -> tuple[float, float]:
    return agreement(np.asarray(predicted), np.asarray(actual))


def _by_set(results: Sequence[Any]) -> dict[str, list[Any]]:
    names = dict.fromkeys(result.set for result in results)
    return {name: [r for r in results if r.set == name] for name in names} | {POOLED: [*results]}


def _tabulate(title: str, results: Sequence[Any], summarise: Any) -> dict[str, Any]:
    rows = {name: {"n": len(own)} | summarise(own) for name, own in _by_set(results).items()}
    print_rows(title, "set", rows)
    return rows
