"""The segmenter and the predictor, called as their workers call them, in one process."""

from pathlib import Path

from ..common.orders import Order, Outcome
from ..common.picture import Picture
from ..common.settings import Settings
from ..predictor.quality import assess
from ..segmenter.orders import carry_out


def run_order(picture: Picture, order: Order, model: Path | None = None) -> Outcome:
    model = model or Settings().model_for(order.method)
    outcome = assess(carry_out(picture, order), model)
    while outcome.follow_up:
        outcome = outcome.followed_by(assess(carry_out(picture, outcome.follow_up), model))
    return outcome
