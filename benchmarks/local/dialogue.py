"""What an answer costs the session engine, and what its candidates cost the segmenter."""

from collections.abc import Iterator
from itertools import count

import numpy as np
from skimage import data

from maskwright.common.imaging.picture import Picture
from maskwright.common.messages.windows import WindowRequest, whole_image
from maskwright.lexicon.dialogue.engine import Dialogue
from maskwright.lexicon.model.log import Answer
from maskwright.lexicon.model.options import Options
from maskwright.segmenter.proposals.propose import propose

from ..harness import Row, median_seconds

ANSWERS = 20


def run() -> Iterator[Row]:
    pixels = data.coffee()
    picture, shifts = Picture(pixels), count(1)
    survey = WindowRequest(turn=0, window=whole_image(picture.shape))

    def survey_an_unseen_picture() -> None:
        propose(Picture(np.roll(pixels, next(shifts), axis=1)), survey)

    yield Row("Session: survey a new image", median_seconds(survey_an_unseen_picture, 3))
    boxes = survey.model_copy(update={"boxes": [(170, 15, 245, 280 + 9 * n) for n in range(3)]})
    yield Row("Session: prompt with three boxes", median_seconds(lambda: propose(picture, boxes)))

    target = propose(picture, boxes).masks[0].render()
    played = Dialogue(picture.shape, Options(auto_finish=False))
    for _ in range(ANSWERS):
        if request := played.wanted():
            played.join(propose(picture, request))
        snapshot, question = played.snapshot(), played.question
        region = question.geometry.render(picture.shape)
        played.record(Answer(question=question, yes=bool((region & target).any())))

    def take_over(saved: bytes) -> object:
        parts = played.shape, played.options, played.log, played.candidates
        return Dialogue(*parts, snapshot=saved).estimate

    yield Row(
        f"Session: answer {ANSWERS}, from a snapshot to the next question and the estimate",
        median_seconds(lambda: take_over(snapshot), 21),
        "the same from the log alone",
        median_seconds(lambda: take_over(b"")),
    )
