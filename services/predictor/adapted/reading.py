"""What the learned model makes of a search, before any example has a say."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...common.arrays import Singles
from ...common.masks.geometry import Mask
from ...common.messages.segmentation import CandidateSet
from ..learned.features import Description, describe, shares_of_cells
from ..learned.finalists import Finalists
from ..learned.model import LearnedModel, Ratings, deliberate, first_features, saliency_maps


@dataclass(frozen=True, eq=False)
class Reading:
    """Entries are the candidates, then the voted masks."""

    candidates: CandidateSet
    description: Description
    finalists: Finalists
    ratings: Ratings
    maps: list[Singles]  # of the primary object, over DINOv2's patches
    masks: Mask  # each entry's, on the description's grid
    covers: Singles  # how much of each patch each entry covers
    features: Singles  # each entry's, less their mean over the image

    @classmethod
    def of(cls, candidates: CandidateSet, model: LearnedModel) -> Self:
        description = describe(candidates)
        finalists, ratings = deliberate(description, model)
        maps = saliency_maps(description, model)
        own = first_features(description, maps)
        typical = np.tile(finalists.votes @ own[finalists.voters], (len(finalists.voted), 1))
        features = np.vstack([own, typical])
        masks = np.concatenate([description.masks(np.arange(len(own))), finalists.voted])
        covers = np.array([shares_of_cells(mask, len(maps[0])) for mask in masks])
        features -= features.mean(axis=0)
        return cls(candidates, description, finalists, ratings, maps, masks, covers, features)


def is_readable(candidates: CandidateSet) -> bool:
    """Only a neural search is, and not that of a blank picture."""
    return "picture" in candidates.evidence
