"""How well the finder does from five example images, and whether its own figures hold."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...common.looks import covering
from ...common.messages.objects import Found
from ...segmenter.finding import learn, look_of
from ..report import print_rows, print_table, save_results
from .panoptic import MatchCounts, best_masks, match, score, tally
from .sets import LabelledImage, LabelledSet, load_set

SETS = ("nuclei", "particles", "cells")
EXAMPLES = 5
FOLDS = 4  # of the scored groups; each has examples of its own, from all the other groups


class Outcome(NamedTuple):
    """Of one image."""

    tally: MatchCounts
    chances: list[tuple[float, bool]]  # for each found object: `real`, and whether it is
    outlines: list[tuple[float, float, bool]]  # for each match: stated, true, within the interval
    missed: float
    quality_terms: tuple[float, float]
    is_unlike: bool
    seconds: float


def report(data: Path, out: Path, seed: int) -> None:
    results = {}
    for labelled in (load_set(data, name) for name in SETS):
        for choice, rng in ("covering", None), ("random", np.random.default_rng(seed)):
            results[f"{labelled.name}, {choice}"] = list(_outcomes(labelled, rng))
    scores = {name: score(each.tally for each in own) for name, own in results.items()}
    print_table(
        f"From {EXAMPLES} example images, with no other help",
        ["set, examples", "PQ", "F1", "precision", "recall", "Jaccard", "images", "objects"],
        [[name, *own] for name, own in scores.items()],
    )
    honesty = {name: _honesty(own) for name, own in results.items()}
    print_rows("What the finder states, and the truth", "set, examples", honesty)
    save_results(out, "examples", {n: scores[n]._asdict() | honesty[n] for n in results})


def outcome_of(found: Found, image: LabelledImage, seconds: float = 0) -> Outcome:
    masks = best_masks(found)
    matches = match(masks, image.objects)
    pairs = [(found.objects[place].ranked[0], index) for place, (_, index) in matches.items()]
    return Outcome(
        tally(masks, image.objects, image.crowds),
        [(each.real, place in matches) for place, each in enumerate(found.objects)],
        [(best.quality, index, best.low <= index <= best.high) for best, index in pairs],
        found.missed,
        found.quality_terms,
        found.is_unlike_examples,
        seconds,
    )


def _outcomes(labelled: LabelledSet, rng: np.random.Generator | None) -> Iterator[Outcome]:
    """Of the reported part. Without `rng`, the examples are those that best cover the looks."""
    groups = sorted({image.group for image in labelled.part("reported").images})
    looks = {} if rng else {image: look_of(image.picture()) for image in labelled.images}
    for fold in range(min(FOLDS, len(groups))):
        scored = set(groups[fold::FOLDS])
        pool = [image for image in labelled.images if image.group not in scored]
        places = (
            rng.permutation(len(pool))[:EXAMPLES].tolist()
            if rng
            else covering([looks[image] for image in pool], EXAMPLES)
        )
        finder = learn(labelled.wanted, [pool[p].example() for p in places], labelled.picture_of)
        for image in labelled.images:
            if image.group in scored:
                picture, start = image.picture(), time.process_time()
                found = finder.find(picture)
                yield outcome_of(found, image, time.process_time() - start)


def _honesty(outcomes: Sequence[Outcome]) -> dict[str, object]:
    chances, is_real = np.reshape([pair for o in outcomes for pair in o.chances], (-1, 2)).T
    stated, true, is_within = np.reshape([row for o in outcomes for row in o.outlines], (-1, 3)).T
    missed = sum(each.missed for each in outcomes)
    tenths = (10 * chances).astype(int)
    like, unlike = (score(o.tally for o in outcomes if o.is_unlike == flag) for flag in (0, 1))
    stated_pq = np.divide(*np.sum([each.quality_terms for each in outcomes], axis=0))
    return {
        "PQ": f"{stated_pq:.3f}, {score(each.tally for each in outcomes).pq.value:.3f}",
        "precision": f"{chances.mean():.3f}, {is_real.mean():.3f}",
        "calibration error": float(
            np.abs(np.bincount(tenths, chances - is_real)).sum() / len(tenths)
        ),
        "Jaccard": f"{stated.mean():.3f}, {true.mean():.3f}",
        "in 90% interval": float(is_within.mean()),
        "missed": f"{missed:.0f}, {sum(o.tally.true - o.tally.matches for o in outcomes)}",
        "unlike": unlike.images,
        "PQ like, unlike": f"{like.pq.value:.2f}, {unlike.pq.value:.2f}",
        "CPU s an image": float(np.mean([each.seconds for each in outcomes])),
    }
