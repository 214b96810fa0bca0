"""Rates a set of candidates with the predictor that suits its method."""

from pathlib import Path

from ..common.orders import CandidateSet, Outcome, RatedMask


def assess(candidates: CandidateSet, model: Path | None = None) -> Outcome:
    if candidates.order.method == "classic" or "score" not in candidates.evidence:
        from .linear import assess_classic

        return assess_classic(candidates, model)
    scores = candidates.evidence["score"].tolist()
    rated = [
        RatedMask(mask=mask, origin="sam", quality=q, low=q * q, high=q**0.5)
        for mask, q in zip(candidates.masks, scores, strict=True)
    ]
    rated.sort(key=lambda mask: -mask.quality)
    best = rated[0].quality
    prospects = {
        "pick": best + 0.3 * (1 - best),
        "box": max(best, 0.87),
        "outline": max(best, 0.92),
    }
    return Outcome(ranked=rated, shortlist=list(range(len(rated))), prospects=prospects)
