"""Corrects the shipped model's quality for a packed request, from signs that it does not read.

That model learned mostly from large, lone objects. It promises too much for the small and crowded
ones of a data set, and it seldom notices that a mask stops short of its object's end.
"""

from pathlib import Path
from typing import Literal

import numpy as np

from ..common.arrays import Singles
from ..common.files import replacing
from ..common.masks.overlap import mask_overlap
from ..common.messages.segmentation import Candidate, CandidateSet, Ranking
from ..common.values import Value
from .intervals import Intervals
from .learned.model import Panel
from .model_files import load_model

SHIPPED_MODEL = Path(__file__).parent / "models" / "correction.json"


class Correction(Value):
    panel: Panel
    intervals: Intervals


class Corrections(Value):
    format: Literal["maskwright-correction-1"] = "maskwright-correction-1"
    by_kind: dict[str, Correction]  # the request's: `find` or `score`

    def save(self, path: Path) -> None:
        with replacing(path) as file:
            file.write(self.model_dump_json().encode())


def correct(candidates: CandidateSet, ranking: Ranking) -> Ranking:
    """The same masks in the same order. Every figure moves with the best mask's quality."""
    model = load_model(SHIPPED_MODEL, Corrections.model_validate_json, "is damaged. Reinstall.")
    correction = model.by_kind[candidates.request.kind]
    before = ranking.best.quality
    after = float(correction.panel.predict(features_of(candidates, ranking)[None])[0])

    def moved(quality: float) -> float:
        return float(np.interp(quality, [0, before, 1], [0, after, 1]))

    def rerated(candidate: Candidate) -> Candidate:
        quality = moved(candidate.quality)
        low, high = correction.intervals.around(quality)
        high = max(high, candidate.high)  # plain objects do better than any in photographs
        return candidate.model_copy(update={"quality": quality, "low": low, "high": high})

    prospects = {kind: moved(quality) for kind, quality in ranking.prospects.items()}
    ranked = [rerated(candidate) for candidate in ranking.ranked]
    return ranking.model_copy(update={"ranked": ranked, "prospects": prospects})


def features_of(candidates: CandidateSet, ranking: Ranking) -> Singles:
    """The signs and measures are the first candidate's: the given mask, or the box filler's."""
    evidence, best = candidates.evidence, ranking.best
    return np.concatenate(
        [
            [best.quality, mask_overlap(best.mask, candidates.masks[0])],
            [np.mean([candidate.quality for candidate in ranking.ranked])],
            evidence["signs"],
            evidence["measures"][0],
            evidence["measures"][min(1, len(candidates.masks) - 1) :].mean(axis=0),
        ],
        dtype=np.float32,
    )
