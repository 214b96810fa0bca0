"""Hints, suggested masks and the answers to offers, as a dialogue uses them."""

import numpy as np
import pytest

from maskwright.common.masks.geometry import bounding_box
from maskwright.common.masks.hints import Hint
from maskwright.common.masks.patch import MaskPatch
from maskwright.common.messages.windows import WindowCandidates, suggestions_of
from maskwright.lexicon.dialogue.engine import Dialogue
from maskwright.lexicon.model.beliefs import Known
from maskwright.lexicon.model.options import Options
from maskwright.lexicon.regions.candidates import CandidatePool
from tests.support.talks import SHAPE, blob, bracket, candidates_of, f1, say, start, talk, user_of

BOX, POINT = Hint(box=bounding_box(blob())), Hint(point=(155, 50))


def suggesting(*masks, **options):
    rated = [(MaskPatch.of(mask), 0.8 - 0.05 * rank) for rank, mask in enumerate(masks)]
    options = Options(**{"lexicon": "geometry", "error_rate": 0} | options)
    return Dialogue(SHAPE, options, suggestions=suggestions_of(rated))


@pytest.mark.parametrize(
    ("lexicon", "hint", "answers"),
    [("geometry", BOX, 2), ("geometry", POINT, 7), ("ellipse-low", BOX, 9)],
)
def test_a_hint_saves_answers(lexicon, hint, answers):
    def mean_f1(**known):
        dialogues = [start(lexicon, error_rate=0, seed=seed, **known) for seed in range(5)]
        for dialogue in dialogues:
            talk(dialogue, user_of(blob()), answers)
        return np.mean([f1(dialogue, blob()) for dialogue in dialogues])

    assert mean_f1(hint=hint) > mean_f1() + 0.1


def test_answers_outvote_a_hint_at_the_wrong_place():
    elsewhere = blob(90, 90)
    dialogues = [start(error_rate=0, seed=seed, hint=BOX) for seed in range(3)]
    for dialogue in dialogues:
        talk(dialogue, user_of(elsewhere), 50)
    assert np.mean([f1(dialogue, elsewhere) for dialogue in dialogues]) > 0.7


@pytest.mark.parametrize("hint", [Hint(box=bounding_box(bracket())), Hint(point=(35, 120))])
def test_a_hint_chooses_among_the_proposed_masks(hint):
    dialogue = start("objects", hint=hint)
    dialogue.join(candidates_of([blob(), bracket()]))
    assert f1(dialogue, bracket()) > 0.85


def detecting(mask, among=()):
    """A survey that finds the masks `among`, and a detector's box round `mask`."""
    x, y, width, height = bounding_box(mask)
    boxes = np.array([[x, y, x + width, y + height, 0.95]], np.float32)
    return candidates_of(list(among)).model_copy(update={"detections": boxes})


@pytest.mark.parametrize("detected", [blob, bracket])
def test_a_detectors_box_favours_the_mask_that_fits_it_though_that_comes_later(detected):
    later = candidates_of([blob(), bracket()])
    pool = CandidatePool([detecting(detected()), later], Known(), unproposed=1).as_proposed
    plain = CandidatePool([later], Known(), unproposed=1).as_proposed
    own, other = (0, 1) if detected is blob else (1, 0)
    assert pool.prior[own] > 5 * plain.prior[own]
    assert pool.prior[other] == pytest.approx(plain.prior[other], rel=0.01)


def test_an_object_that_the_detector_does_not_know_can_still_be_selected():
    dialogues = [start("objects", error_rate=0, seed=seed, auto_finish=False) for seed in range(3)]
    for dialogue in dialogues:
        dialogue.join(detecting(blob(), among=[blob(), bracket()]))
        talk(dialogue, user_of(bracket()), 8)
    assert np.mean([f1(dialogue, bracket()) for dialogue in dialogues]) > 0.85


def test_the_best_suggestion_is_offered_first_and_confirmed_as_it_is():
    dialogue = suggesting(bracket(), blob())
    asked = talk(dialogue, user_of(bracket()), 9)
    assert [(q.kind, q.is_control) for q in asked] == [("confirm", False), ("region", True)]
    np.testing.assert_array_equal(dialogue.estimate.mask.render(), bracket())


def test_refusing_an_offer_moves_the_estimate_to_its_rival():
    dialogue = suggesting(bracket(), blob())
    say(dialogue, False)
    assert f1(dialogue, blob()) > 0.85


def test_a_device_stuck_on_yes_does_not_confirm_a_suggestion():
    dialogue = suggesting(bracket())
    talk(dialogue, user_of(blob(), meant_no=1), 40)
    assert not dialogue.ending


def test_answers_that_contradict_the_likeliest_mask_become_clicks():
    wanted, clicks = blob(), []
    x, y, width, height = bounding_box(wanted)
    too_large = wanted.copy()
    too_large[y + height // 4 : y + 3 * height // 4, x + width // 2 : x + width + 8] = True
    for seed in range(5):
        dialogue = suggesting(too_large, lexicon="objects", hint=BOX, auto_finish=False, seed=seed)
        for _ in range(8):
            talk(dialogue, user_of(wanted), 1)
            while request := dialogue.wanted():
                clicks += request.clicks
                dialogue.join(WindowCandidates.of(request, [MaskPatch.of(too_large)], [0.9]))
    off = [(int(y), int(x)) for x, y, on in clicks if not on]
    assert off
    assert all(too_large[at] and not wanted[at] for at in off)


def test_a_device_that_is_stuck_on_no_does_not_say_that_there_is_no_object():
    dialogue = start(category="cat")
    kinds = []
    for _ in range(20):
        kinds.append(dialogue.question.kind)
        say(dialogue, False)
    assert "judge" in kinds
    assert not dialogue.ending
