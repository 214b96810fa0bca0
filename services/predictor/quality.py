"""Rates a set of candidates with the predictor that suits its method."""

from pathlib import Path

from ..common.messages.segmentation import CandidateSet, Outcome
from .learned.model import load_learned_model, rate
from .linear.model import assess_classic


def assess(candidates: CandidateSet, model: Path | None = None) -> Outcome:
    """`model` is a file from `maskwright train`. By default it is the one in the package."""
    if candidates.order.method == "classic":
        return assess_classic(candidates, model)
    return rate(candidates, load_learned_model(model))
