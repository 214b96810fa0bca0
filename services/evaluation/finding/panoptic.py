"""Panoptic quality (Kirillov et al., 2019), pooled over images and categories."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ...common.choices import MATCH
from ...common.masks.matching import overlapping, shared_area
from ...common.masks.rle import Crop
from ...common.messages.objects import Found, MarkedObject


class MatchCounts(NamedTuple):
    """One image's counts."""

    found: int
    true: int
    matches: int
    summed_jaccard: float


class Estimate(NamedTuple):
    value: float
    error: float  # the standard error, with images as the units

    def __str__(self) -> str:
        return f"{self.value:.3f} ± {self.error:.3f}"


class Scores(NamedTuple):
    pq: Estimate
    f1: Estimate
    precision: Estimate
    recall: Estimate
    jaccard: Estimate  # of the matches
    images: int
    objects: int  # true ones


def best_masks(found: Found) -> list[MarkedObject]:
    return [
        MarkedObject(category=each.category, mask=each.ranked[0].mask) for each in found.objects
    ]


def match(
    found: Sequence[MarkedObject], true: Sequence[MarkedObject]
) -> dict[int, tuple[int, float]]:
    """For each found object that matches one: the true object's place, and their Jaccard index."""
    pairs = [
        (index, place, other)
        for place, other, index in overlapping(_crops(found), _crops(true))
        if index > MATCH and found[place].category == true[other].category
    ]
    matches: dict[int, tuple[int, float]] = {}
    taken = set()
    for index, place, other in sorted(pairs, reverse=True):  # masks may overlap, so pairs compete
        if place not in matches and other not in taken:
            matches[place] = other, index
            taken.add(other)
    return matches


def tally(
    found: Sequence[MarkedObject], true: Sequence[MarkedObject], crowds: Sequence[MarkedObject] = ()
) -> MatchCounts:
    """An unmatched object that lies mostly in a crowd of its category is not counted."""
    matches = match(found, true)
    excused = sum(
        is_in_crowd(each, crowds) for place, each in enumerate(found) if place not in matches
    )
    summed = sum(index for _, index in matches.values())
    return MatchCounts(len(found) - excused, len(true), len(matches), summed)


def score(tallies: Iterable[MatchCounts]) -> Scores:
    found, true, matches, summed = np.array(list(tallies), float).reshape(-1, 4).T
    return Scores(
        pq=ratio(2 * summed, found + true),
        f1=ratio(2 * matches, found + true),
        precision=ratio(matches, found),
        recall=ratio(matches, true),
        jaccard=ratio(summed, matches),
        images=len(found),
        objects=int(true.sum()),
    )


def ratio(above: np.ndarray, below: np.ndarray) -> Estimate:
    """A ratio of sums, with its error by the delta method."""
    count, total = len(below), below.sum()
    if not total:
        return Estimate(0.0, 0.0)
    value = above.sum() / total
    variance = ((above - value * below) ** 2).sum() * count / max(count - 1, 1)
    return Estimate(float(value), float(np.sqrt(variance) / total))


def _crops(objects: Iterable[MarkedObject]) -> list[Crop]:
    return [Crop(*each.mask.render_part()) for each in objects]


def is_in_crowd(marked: MarkedObject, crowds: Sequence[MarkedObject]) -> bool:
    if not (own := [crowd for crowd in crowds if crowd.category == marked.category]):
        return False
    crop, *regions = _crops([marked, *own])
    return bool(2 * sum(shared_area(crop, each) for each in regions) > crop.mask.sum())
