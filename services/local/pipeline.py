"""The segmenter and the predictor, called as their workers call them, in one process."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ..common.errors import own_cause
from ..common.imaging.picture import Picture
from ..common.messages.segmentation import CandidateSet, MaskRequest, Ranking, Segmenter
from ..common.settings import Settings
from ..predictor.adapted.adaptation import Adaptation
from ..predictor.quality import rank
from ..segmenter.requests import find_candidates, find_for_each


def run_request(
    picture: Picture,
    request: MaskRequest,
    model: Path | None = None,
    *,
    segment: Segmenter = find_candidates,
    adaptation: Adaptation | None = None,
) -> Ranking:
    model = model or Settings().model_for(request.method)
    ranking = rank(segment(picture, request), model, adaptation=adaptation)
    return followed_up(picture, ranking, model, segment)


def run_requests(
    picture: Picture,
    requests: Sequence[MaskRequest],
    model: Path | None = None,
    *,
    segment: Callable[[Picture, Sequence[MaskRequest]], list[CandidateSet]] = find_for_each,
) -> list[Ranking]:
    """A ranking for each of an image's requests, in their order."""
    settings = Settings()
    rankings = []
    for found in segment(picture, requests):
        own = model or settings.model_for(found.request.method)
        rankings.append(followed_up(picture, rank(found, own), own, find_candidates))
    return rankings


def followed_up(
    picture: Picture, ranking: Ranking, model: Path | None, segment: Segmenter
) -> Ranking:
    while ranking.follow_up:
        try:
            ranking = rank(segment(picture, ranking.follow_up), model, ranking)
        except Exception as error:
            own_cause(error)  # a follow-up only sharpens, so without it the first mask stands
            return ranking.model_copy(update={"follow_up": None})
    return ranking
