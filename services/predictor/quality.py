"""Rates a set of candidates with the predictor that suits its method."""

from pathlib import Path

from ..common.messages.segmentation import CandidateSet, Ranking
from .learned.model import load_learned_model, rate
from .linear.model import assess_classic


def rank(
    candidates: CandidateSet, model: Path | None = None, earlier: Ranking | None = None
) -> Ranking:
    """Rank candidates, or take those of a follow-up into the `earlier` ranking that asked for it.

    `model` is a file from `maskwright train`. By default it is the one in the package.
    """
    if candidates.request.method == "classic":
        ranking = assess_classic(candidates, model)
    else:
        ranking = rate(candidates, load_learned_model(model))
    return earlier.followed_by(ranking) if earlier else ranking
