"""The segmenter and the predictor, called as their workers call them, in one process."""

from collections.abc import Sequence
from pathlib import Path

from ..common.imaging.picture import Picture
from ..common.messages.segmentation import MaskRequest, Ranking, Segmenter
from ..common.settings import Settings
from ..predictor.quality import rank
from ..segmenter.requests import find_candidates, find_for_each


def run_request(
    picture: Picture,
    request: MaskRequest,
    model: Path | None = None,
    *,
    segment: Segmenter = find_candidates,
) -> Ranking:
    model = model or Settings().model_for(request.method)
    ranking = rank(segment(picture, request), model)
    while ranking.follow_up:
        ranking = rank(segment(picture, ranking.follow_up), model, ranking)
    return ranking


def run_requests(
    picture: Picture, requests: Sequence[MaskRequest], model: Path | None = None
) -> list[Ranking]:
    """A ranking for each of an image's requests, in their order."""
    settings = Settings()
    return [
        rank(found, model or settings.model_for(found.request.method))
        for found in find_for_each(picture, requests)
    ]
