import cv2
import numpy as np
import pytest
from skimage import data

import maskwright
from maskwright.common.errors import Conflict, InvalidInput, ModelUnavailable
from maskwright.common.imaging.loading import load_picture
from maskwright.common.messages.windows import WindowCandidates
from maskwright.evaluation.simulation.session_users import WantedObject
from tests.support.talks import SHAPE, blob, candidates_of

BLANK = np.zeros(SHAPE, np.uint8)


def play(session, mask, answers):
    regions = []
    for _ in range(answers):
        regions.append(session.question.region)
        session.answer((regions[-1] & mask).any())
    return np.array(regions)


@pytest.fixture(scope="module")
def coin():
    """One coin among two dozen."""
    image = data.coins()
    return load_picture(image), cv2.circle(np.zeros_like(image), (347, 186), 31, 1, -1) > 0


def test_objects_selects_a_real_object_sooner_than_geometry(coin):
    picture, mask = coin

    def mean_f1(lexicon, runs):
        scores = []
        for seed in range(runs):
            session = maskwright.Session(picture, lexicon, seed=seed, auto_finish=False)
            play(session, mask, 10)
            scores.append(WantedObject(mask).f1(session.mask))
        return np.mean(scores)

    # Geometry's runs lie far apart, at 0.7 ± 0.12.
    assert mean_f1("objects", runs=3) > 0.9 > mean_f1("geometry", runs=8)


def test_objects_undoes_exactly(coin):
    picture, mask = coin
    objects = maskwright.Session(picture, auto_finish=False)
    play(objects, mask, 10)
    region, before = objects.question.region, objects.mask
    objects.answer(not (region & mask).any())
    assert objects.mask.shape == mask.shape
    objects.undo()
    assert np.array_equal(objects.question.region, region)
    assert np.array_equal(objects.mask, before)


@pytest.mark.parametrize("tool", ["grabcut", "sam"])
def test_an_ellipse_can_be_refined(tool):
    mask = np.zeros(SHAPE, bool)
    mask[40:100, 60:150] = True
    noise = np.random.default_rng(0).integers(20, size=SHAPE)
    session = maskwright.Session((40 + 150 * mask + noise).astype(np.uint8), "ellipse-low", 0)
    target = WantedObject(mask)
    while session.question.kind == "order":
        session.answer(target.ellipse((15, 20, 10, 20, 10)) >= session.question.letters)
    assert target.f1(session.refined(tool)) > 0.95 > target.f1(session.mask)


def test_a_seed_fixes_the_session():
    first, again, other = (
        play(maskwright.Session(BLANK, "geometry", seed=seed), blob(), 8) for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_looking_at_the_mask_changes_nothing():
    def proposer(picture, request):
        return candidates_of([blob()]).model_copy(update={"request": request})

    watched, unwatched = (maskwright.Session(BLANK, proposer=proposer) for _ in range(2))
    for _ in range(6):
        assert watched.mask.any()
        assert np.array_equal(play(watched, blob(), 1), play(unwatched, blob(), 1))


def test_the_first_question_needs_no_model_and_a_failed_model_loses_nothing():
    failures = [ModelUnavailable("offline")]

    def proposer(picture, request):
        if failures:
            raise failures.pop()
        return WindowCandidates.of(request, [], [])

    session = maskwright.Session(BLANK, proposer=proposer)
    assert session.question.region.any()
    with pytest.raises(ModelUnavailable):
        session.answer(True)
    session.answer(True)
    assert session.question.number == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"lexicon": "squares"}, "lexicon"),
        ({"error_rate": 0.5}, "error_rate"),
        ({"error_rate": float("nan")}, "error_rate"),
        ({"error_rate": (0.1, -0.1)}, "error_rate"),
        ({"seed": -1}, "seed"),
        ({"alphabet": (2, 2, 2, 2, 2)}, "need the lexicon"),
        ({"lexicon": "ellipse-low", "alphabet": (2, 0, 2, 2, 2)}, "at least 1"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(InvalidInput, match=cause):
        maskwright.Session(BLANK, **options)


@pytest.mark.parametrize(
    "answer",
    [{}, {"answer": 0.8}, {"answer": True, "p_yes": 0.8}, {"p_yes": 1.2}, {"p_yes": float("nan")}],
)
def test_bad_answers_change_nothing(answer):
    session = maskwright.Session(BLANK, "geometry")
    with pytest.raises(InvalidInput):
        session.answer(**answer)
    assert session.question.number == 1


def test_a_finished_session_takes_no_answers():
    session = maskwright.Session(BLANK, "geometry")
    session.accept()
    assert (session.done, session.ending, session.question) == (True, "accepted", None)
    with pytest.raises(Conflict):
        session.answer(True)


def test_undo_with_nothing_to_undo_keeps_the_question():
    session = maskwright.Session(BLANK, "geometry")
    first = session.question
    session.undo()
    assert session.question == first
