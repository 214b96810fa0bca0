"""Rates a set of candidates with the predictor that suits its method."""

from pathlib import Path

from ..common.messages.segmentation import CandidateSet, Ranking
from .correction import correct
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
    if "signs" in candidates.evidence and not model:  # a user's own model has the last word
        ranking = correct(candidates, ranking)
    if "appearance" in candidates.evidence:
        ranking = _for_packed(ranking, candidates)
    return earlier.followed_by(ranking) if earlier else ranking


def _for_packed(ranking: Ranking, candidates: CandidateSet) -> Ranking:
    """An image may have thousands, so it keeps only the masks that a person could be offered."""
    ranked = [ranking.ranked[place] for place in sorted(ranking.shortlist)]
    return Ranking(
        ranked=ranked,
        shortlist=list(range(len(ranked))),
        prospects=ranking.prospects,
        appearance=candidates.evidence["appearance"],
    )
