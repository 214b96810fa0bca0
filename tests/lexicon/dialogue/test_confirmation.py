import numpy as np
import pytest

from maskwright.lexicon.dialogue.confirmation import STUCK_RUN
from maskwright.lexicon.model.log import Command
from tests.support.talks import SHAPE, blob, f1, say, start, talk, user_of

LEXICONS = ["geometry", "ellipse-low"]


def offering(lexicon="geometry", error_rate=0):
    dialogue, user = start(lexicon, auto_finish=True, error_rate=error_rate), user_of(blob())
    while dialogue.question.kind != "confirm":
        talk(dialogue, user, 1)
    return dialogue


@pytest.mark.parametrize("lexicon", LEXICONS)
def test_the_mask_that_was_offered_is_the_result(lexicon):
    dialogue = offering(lexicon)
    offered = dialogue.question.geometry.render(SHAPE)
    talk(dialogue, user_of(blob()), 5)
    assert (dialogue.ending, dialogue.progress) == ("confirmed", 1)
    assert np.array_equal(dialogue.estimate.mask.render(), offered)
    dialogue.record(Command(type="undo"))
    assert dialogue.question


@pytest.mark.parametrize(("error_rate", "needed"), [(0, 1), (0.1, 2), (0.2, 3), (0.3, 5)])
def test_a_noisier_device_must_say_yes_more_often(error_rate, needed):
    asked = talk(offering(error_rate=error_rate), user_of(blob()), 20)
    assert [question.kind for question in asked if not question.is_control] == ["confirm"] * needed


def test_a_control_follows_only_if_the_device_has_not_said_no_lately():
    had_control = {}
    for seed in range(8):
        dialogue = start(auto_finish=True, error_rate=0, seed=seed)
        talk(dialogue, user_of(blob()), 60)
        ordinary = [
            e.yes for e in dialogue.log if not (e.question.is_offer or e.question.is_control)
        ]
        assert dialogue.log[-1].question.is_control == all(ordinary[-STUCK_RUN:])
        had_control[seed] = dialogue.log[-1].question.is_control
    assert not all(had_control.values())


def test_the_session_carries_on_after_a_no():
    dialogue = offering()
    say(dialogue, False)
    kinds = [question.kind for question in talk(dialogue, user_of(blob()), 30)]
    assert kinds[:2] == ["region"] * 2
    assert dialogue.ending == "confirmed"


@pytest.mark.parametrize("lexicon", LEXICONS)
@pytest.mark.parametrize("error_rate", [None, 0, 0.2])
def test_a_device_stuck_on_yes_never_confirms(lexicon, error_rate):
    for answers_before_sticking in (0, 5):
        dialogue = start(lexicon, auto_finish=True, error_rate=error_rate)
        talk(dialogue, user_of(blob()), answers_before_sticking)
        talk(dialogue, user_of(blob(), meant_no=1), 50)
        assert not dialogue.ending


def test_an_object_that_fills_the_image_can_be_confirmed():
    everything = np.ones(SHAPE, bool)
    dialogue = start(auto_finish=True, error_rate=0)
    talk(dialogue, user_of(everything), 80)
    assert dialogue.ending == "confirmed"
    assert f1(dialogue, everything) > 0.7


def test_without_auto_finish_nothing_is_offered():
    asked = talk(start(error_rate=0), user_of(blob()), 60)
    assert {question.kind for question in asked} == {"region"}


@pytest.mark.parametrize("target", [(0, 0, 0, 0, 0), (2, 1, 0, 3, 1), (3, 4, 1, 5, 2)])
def test_any_entry_of_a_custom_alphabet_is_reached(target):
    dialogue = start("ellipse-high", auto_finish=True, alphabet=(4, 5, 2, 6, 3))
    for _ in range(40):
        if question := dialogue.question:
            is_order = question.kind == "order"
            say(dialogue, target >= question.letters if is_order else target == question.letters)
    assert (dialogue.ending, dialogue.estimate.letters) == ("confirmed", target)
