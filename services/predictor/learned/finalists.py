"""The best few candidates and masks voted from them, described by how they stand to each other."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Singles
from ...common.choices import MOST_CHOICES
from ...common.masks.geometry import Mask
from ...common.masks.overlap import overlaps, shared_areas
from .features import Description

FINALISTS, RIVALS = 5, 12
MAJORITIES = (0.55, 0.33)  # the share of the vote that a pixel needs, for each voted mask
KEEN, OPEN = 3, 1.2  # the powers of a candidate's odds that its vote is in proportion to


@dataclass(frozen=True, eq=False)
class Finalists:
    """`rows` index the candidates that go on. The voted masks, if any, follow them."""

    rows: NDArray[np.intp]
    voters: NDArray[np.intp]
    votes: Singles
    voted: Mask
    features: Singles


def choose_finalists(description: Description, features: Singles, rough: Singles) -> Finalists:
    """`rough` is each candidate's quality, as judged alone from its `features`."""
    best_first = np.argsort(-rough, kind="stable")
    rows = best_first[description.eligible[best_first]][:FINALISTS]
    rivals = np.concatenate([rows, best_first[~np.isin(best_first, rows)]])[:RIVALS]
    masks, qualities = description.masks(rivals), rough[rivals]
    keen, open_minded = chances(qualities, KEEN), chances(qualities, OPEN)

    is_voter = description.eligible[rivals] & (keen > 0.01 * keen.max())
    votes = keen[is_voter] / keen[is_voter].sum()
    voted = vote(masks[is_voter], votes) if len(rows) > 1 and len(votes) else masks[:0]
    typical = np.tile(votes @ np.c_[features, rough][rivals[is_voter]], (len(voted), 1))
    own = np.vstack([np.c_[features, rough][rows], typical])

    shared = shared_areas(np.concatenate([masks, voted]))
    chosen = np.r_[: len(rows), len(masks) : len(shared)]
    alike, areas = overlaps(shared)[chosen, : len(masks)], shared.diagonal() + 1
    others = np.where(chosen[:, None] == np.arange(len(masks)), 0, qualities)
    standing = [
        np.r_[np.zeros(len(rows)), MAJORITIES[: len(voted)]],
        own[:, -1] - qualities.max(),
        alike @ keen,
        alike @ open_minded,
        alike @ keen * (qualities @ keen),
        areas[chosen] / (areas[: len(masks)] @ keen),
        others.max(axis=1),
        np.take_along_axis(alike, others.argmax(axis=1)[:, None], axis=1)[:, 0],
        *((others * (alike < level)).max(axis=1) - own[:, -1] for level in (0.3, 0.6, 0.85)),
    ]
    described = np.hstack([own, np.transpose(standing)], dtype=np.float32)
    return Finalists(rows, rivals[is_voter], votes, voted, described)


def tally(masks: Mask, votes: Singles) -> Singles:
    return np.tensordot(votes, masks.astype(np.float32), axes=1)


def vote(masks: Mask, votes: Singles) -> Mask:
    return np.asarray(tally(masks, votes) >= np.array(MAJORITIES)[:, None, None])


def shortlist(masks: Mask, qualities: Singles) -> list[int]:
    """The first mask, and those that add most to the expected best of four.

    Each mask stands for a guess at the truth, likelier the higher its quality.
    """
    alike = overlaps(shared_areas(masks))
    odds = chances(qualities, OPEN)
    odds /= (alike > 0.85).sum(axis=1).clip(1) ** 0.5  # near-copies are not new guesses
    chosen = [0]
    while len(chosen) < MOST_CHOICES:
        covered = alike[chosen].max(axis=0)
        gains = np.maximum(alike - covered, 0) @ odds * (covered < 0.95)
        if not gains.any():
            break
        chosen.append(int(gains.argmax()))
    return chosen


def chances(qualities: Singles, power: float) -> Singles:
    powers = ((qualities + 1e-3) / (1.001 - qualities)) ** power
    return np.asarray(powers / powers.sum())
