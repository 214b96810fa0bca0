"""The segmenter and the predictor, called as their workers call them, in one process."""

from collections.abc import Callable
from pathlib import Path

from ..common.orders import CandidateSet, Order, Outcome
from ..common.picture import Picture
from ..common.settings import Settings
from ..predictor.quality import assess
from ..segmenter.orders import carry_out


def run_order(
    picture: Picture,
    order: Order,
    model: Path | None = None,
    *,
    segment: Callable[[Picture, Order], CandidateSet] = carry_out,
) -> Outcome:
    model = model or Settings().model_for(order.method)
    outcome = assess(segment(picture, order), model)
    while outcome.follow_up:
        outcome = outcome.followed_by(assess(segment(picture, outcome.follow_up), model))
    return outcome
