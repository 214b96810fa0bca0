"""The segmenter and the predictor, called as their workers call them, in one process."""

from pathlib import Path

from ..common.imaging.picture import Picture
from ..common.messages.segmentation import Order, Outcome, Segmenter
from ..common.settings import Settings
from ..predictor.quality import assess
from ..segmenter.requests import carry_out


def run_order(
    picture: Picture,
    order: Order,
    model: Path | None = None,
    *,
    segment: Segmenter = carry_out,
) -> Outcome:
    model = model or Settings().model_for(order.method)
    outcome = assess(segment(picture, order), model)
    while outcome.follow_up:
        outcome = outcome.followed_by(assess(segment(picture, outcome.follow_up), model))
    return outcome
