"""Figures 3 and 5 of "Pull the Plug?": quality against human effort in its two systems.

Every mask is made once. A budget then only decides whose mask each image gets, so one pass gives
the whole curve. Random choices are given as their exact expectation.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...allocator.model.budgets import Prices
from ...allocator.planning.strategies import worst_first
from ...common.arrays import Floats
from ...common.formats.labelled import Reference, Sample, by_set, draw_per_set
from ...common.imaging.picture import Picture
from ...common.masks.geometry import Box, Shape
from ...common.masks.patch import MaskPatch
from ...common.messages.segmentation import Candidate, CandidateSet, MaskRequest
from ...common.progress import progress
from ...predictor.linear.model import LinearModel, rank_by_shape
from ...predictor.training.linear import TOOLS, at_paper_size, make_examples, refine
from ...segmenter.classic.find import find_classic
from ...segmenter.requests import find_candidates
from ..report import Panel, print_table, save_results
from ..simulation.people import CROWD, CrowdRecord
from .folds import group_folds, held_out_models

Columns = dict[str, list[float]]  # a value for each image
Curves = dict[str, dict[str, Floats]]  # by panel and method: mean quality at 0 to n images' help

RECTANGLE_INSET = 0.05
SHARES = (0, 0.2, 0.4, 0.6, 0.8, 1)


class Case(NamedTuple):
    sample: Sample
    picture: Picture
    reference: Reference
    model: LinearModel  # which has not seen the sample's set, or with one set, its group
    candidates: list[Candidate]  # best predicted first

    def score(self, mask: MaskPatch) -> float:
        return self.reference.jaccard(mask.render())


def report_coarse(samples: Sequence[Sample], images: int, seed: int, out: Path) -> None:
    """People outline the worst starts, and then each tool refines every start."""
    rng, ids = np.random.default_rng(seed), []
    found: Columns = defaultdict(list)
    for case in _cases(samples, images, seed):
        ids.append(f"{case.sample.set}/{case.sample.id}")
        starts = [candidate.mask for candidate in case.candidates]
        actual = [case.score(start) for start in starts]
        outline = MaskPatch.of(CROWD.outline(case.reference.mask, rng))
        found["predicted start"].append(case.candidates[0].quality)
        found["best start"].append(max(actual))
        tried: list[MaskPatch | Box] = [*starts, _inset(case.picture.shape), outline]
        for tool in TOOLS:
            *automatic, rectangle, human = (
                case.score(refine(case.picture, start, tool, find_candidates)) for start in tried
            )
            found[f"{tool} ours"].append(automatic[0])
            found[f"{tool} perfect"].append(automatic[np.argmax(actual)])
            found[f"{tool} chance"].append(float(np.mean(automatic)))
            found[f"{tool} rectangle"].append(rectangle)
            found[f"{tool} human"].append(human)

    rankings = {
        "ours": found["predicted start"],
        "perfect": found["best start"],
        "chance": None,
        "rectangle": None,
    }
    curves: Curves = {
        tool: {
            method: budget_curve(found[f"{tool} {method}"], found[f"{tool} human"], ranking)
            for method, ranking in rankings.items()
        }
        for tool in TOOLS
    }
    _report("coarse", ids, found, curves, ("images outlined (%)", 100), out)


def report_fine(
    samples: Sequence[Sample], crowd: CrowdRecord | None, images: int, seed: int, out: Path
) -> None:
    """Lankton's level set refines every image, and people draw the worst results afresh."""
    rng, ids = np.random.default_rng(seed), []
    found: Columns = defaultdict(list)
    for case in _cases(samples, images, seed):
        ids.append(f"{case.sample.set}/{case.sample.id}")
        hough = next(start for start in case.candidates if start.origin == "hough-5")
        for name, start in (("hough-5", hough), ("best predicted", case.candidates[0])):
            result = refine(case.picture, start.mask, "lankton", find_candidates)
            refined = CandidateSet(
                request=MaskRequest(kind="score"), masks=[result], origins=["lankton"]
            )
            found[f"{name} predicted"].append(rank_by_shape(refined, case.model).best.quality)
            found[name].append(case.score(result))
        found["expert"].append(1.0)
        if crowd:
            drawing = crowd.crowd_worker(rng).draw(case.reference.mask, rng)
            found["crowd"].append(case.reference.jaccard(drawing))

    curves: Curves = {
        f"{start}, {people}": {
            "ours": budget_curve(found[start], found[people], found[f"{start} predicted"]),
            "perfect": budget_curve(found[start], found[people], found[start]),
            "chance": budget_curve(found[start], found[people], None),
        }
        for start in ("hough-5", "best predicted")
        for people in (("expert", "crowd") if crowd else ("expert",))
    }
    _report("fine", ids, found, curves, ("minutes of drawing", len(ids) * Prices().draw / 60), out)


def budget_curve(computer: ArrayLike, human: ArrayLike, ranking: Sequence[float] | None) -> Floats:
    """Mean quality as people take over 0 to n images: the lowest ranked first, or at random."""
    gains = np.subtract(human, computer, dtype=np.float64)
    if ranking is None:
        gains = np.full_like(gains, gains.mean())
    else:
        gains = gains[worst_first(np.asarray(ranking))]
    return np.asarray(np.asarray(computer).mean() + np.cumsum([0, *gains]) / len(gains))


def _cases(samples: Sequence[Sample], images: int, seed: int) -> Iterator[Case]:
    folds = [s.set for s in samples] if len(by_set(samples)) > 1 else group_folds(samples)
    models = dict(
        zip(samples, held_out_models(make_examples(samples, find_candidates), folds), strict=True)
    )
    for sample in progress(list(draw_per_set(samples, images, seed)), "Refining"):
        picture, reference = at_paper_size(sample)
        if reference.mask.any():
            ranking = rank_by_shape(
                find_classic(picture, MaskRequest(method="classic")), models[sample]
            )
            yield Case(sample, picture, reference, models[sample], ranking.ranked)


def _inset(shape: Shape) -> Box:
    inset = RECTANGLE_INSET * min(shape)
    return inset, inset, shape[1] - 2 * inset, shape[0] - 2 * inset


def _report(
    name: str, ids: list[str], found: Columns, curves: Curves, effort: tuple[str, float], out: Path
) -> None:
    shares = np.linspace(0, 1, len(ids) + 1)
    print_table(
        f"The {name} system: mean Jaccard index of {len(ids)} images, by the share given to people",
        ["", "", *(f"{share:.0%}" for share in SHARES), "mean"],
        [
            [panel, method, *np.interp(SHARES, shares, curve), curve.mean()]
            for panel, methods in curves.items()
            for method, curve in methods.items()
        ],
    )
    label, full_effort = effort
    panels = [
        Panel(panel, label, "mean Jaccard index", _against(shares * full_effort, methods))
        for panel, methods in curves.items()
    ]
    save_results(out, name, {"images": ids, "per_image": found, "curves": curves}, panels)


def _against(x: Floats, methods: Mapping[str, Floats]) -> dict[str, tuple[Floats, Floats]]:
    return {method: (x, curve) for method, curve in methods.items()}
