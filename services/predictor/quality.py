"""Rates a set of candidates with the predictor that suits its method."""

from collections.abc import Iterable
from pathlib import Path

from ..common.messages.objects import MarkedObject
from ..common.messages.segmentation import CandidateSet, Ranking
from .adapted.adaptation import Adaptation
from .adapted.fitting import Shown, fit_adaptation
from .adapted.reading import Reading, is_readable
from .correction import correct
from .learned.model import load_learned_model, rate
from .linear.model import assess_classic


def rank(
    candidates: CandidateSet,
    model: Path | None = None,
    earlier: Ranking | None = None,
    adaptation: Adaptation | None = None,
) -> Ranking:
    """Rank candidates, or take those of a follow-up into the `earlier` ranking that asked for it.

    `model` is a file from `maskwright train`. By default it is the one in the package.
    An `adaptation` of it applies to searches only.
    """
    if candidates.request.method == "classic":
        ranking = assess_classic(candidates, model)
    elif adaptation and is_readable(candidates):
        learned = load_learned_model(model)
        ranking = adaptation.rank(Reading.of(candidates, learned), learned)
    else:
        ranking = rate(candidates, load_learned_model(model))
    if "signs" in candidates.evidence and not model:  # a user's own model has the last word
        ranking = correct(candidates, ranking)
    if "appearance" in candidates.evidence:
        ranking = _for_packed(ranking, candidates)
    return earlier.followed_by(ranking) if earlier else ranking


def adapt(
    examples: Iterable[tuple[CandidateSet, MarkedObject]],
    model: Path | None = None,
    *,
    calibrate: bool = True,
) -> Adaptation:
    """Learn from searches, each with the object that it should have found.

    `calibrate` also corrects the stated quality, which needs examples that are a fair sample.
    """
    learned = load_learned_model(model)
    shown = [
        Shown(Reading.of(candidates, learned), wanted.mask, is_drawn=not wanted.by_computer)
        for candidates, wanted in examples
        if is_readable(candidates)
    ]
    return fit_adaptation(shown, learned, calibrate=calibrate)


def _for_packed(ranking: Ranking, candidates: CandidateSet) -> Ranking:
    """An image may have thousands, so it keeps only the masks that a person could be offered."""
    ranked = [ranking.ranked[place] for place in sorted(ranking.shortlist)]
    return Ranking(
        ranked=ranked,
        shortlist=list(range(len(ranked))),
        prospects=ranking.prospects,
        appearance=candidates.evidence["appearance"],
    )
