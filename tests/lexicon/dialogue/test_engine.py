import numpy as np
import pytest
from pydantic import TypeAdapter

from maskwright.common.errors import Conflict
from maskwright.common.messages.windows import SIZE_BANDS, WindowCandidates
from maskwright.lexicon.dialogue import engine
from maskwright.lexicon.dialogue.engine import Dialogue
from maskwright.lexicon.model.log import Answer, Command, Entry, Practice
from maskwright.lexicon.model.questions import Disc, Question
from tests.support.talks import (
    SHAPE,
    blob,
    bracket,
    candidates_of,
    f1,
    reply,
    say,
    start,
    talk,
    user_of,
)

LEXICONS = ["geometry", "ellipse-low"]


def picture_of(dialogue):
    return dialogue.estimate.mask.render().tobytes()


def mean_f1(dialogues, mask):
    return np.mean([f1(dialogue, mask) for dialogue in dialogues])


def test_geometry_finds_an_object():
    dialogues = [start(error_rate=0, seed=seed) for seed in range(4)]
    for dialogue in dialogues:
        talk(dialogue, user_of(blob()), 30)
    assert mean_f1(dialogues, blob()) > 0.85


@pytest.mark.parametrize("lexicon", LEXICONS)
@pytest.mark.parametrize("slip", [0, 3, 9])
def test_a_wrong_answer_is_recovered_from_at_a_declared_rate_of_zero(lexicon, slip):
    dialogue, user = start(lexicon, error_rate=0), user_of(blob())
    talk(dialogue, user, slip)
    say(dialogue, not reply(dialogue, user))
    talk(dialogue, user, 50)
    assert f1(dialogue, blob()) > 0.75


def test_unequal_error_rates_are_estimated():
    dialogues = [start(seed=seed) for seed in range(6)]
    for seed, dialogue in enumerate(dialogues):
        talk(dialogue, user_of(blob(), meant_yes=0.03, meant_no=0.3, seed=seed), 150)
    meant_yes, meant_no = np.mean([dialogue.error_rates for dialogue in dialogues], axis=0)
    assert meant_yes < 0.12 < meant_no  # runs give 0.07 ± 0.02 and 0.2 ± 0.07
    assert mean_f1(dialogues, blob()) > 0.8


def test_practice_moves_the_rates_and_survives_an_undo():
    dialogue = start()
    dialogue.record(Practice(yes_trials=20, yes_errors=6, no_trials=20, no_errors=0))
    dialogue.record(Command(type="undo"))
    meant_yes, meant_no = dialogue.error_rates
    assert meant_yes > 0.2 > 0.1 > meant_no


def test_weak_probabilities_add_up():
    dialogue, user = start(), user_of(blob())
    for _ in range(60):
        say(dialogue, p_yes=0.75 if reply(dialogue, user) else 0.25)
    assert f1(dialogue, blob()) > 0.75


@pytest.mark.parametrize("lexicon", LEXICONS)
def test_no_decision_asks_again_and_changes_nothing(lexicon):
    dialogue = start(lexicon)
    talk(dialogue, user_of(blob()), 4)
    question, before = dialogue.question, picture_of(dialogue)
    say(dialogue, p_yes=0.5)
    assert dialogue.question == question.model_copy(update={"number": question.number + 1})
    assert picture_of(dialogue) == before


@pytest.mark.parametrize("lexicon", LEXICONS)
def test_undo_brings_back_the_question_under_a_higher_number(lexicon):
    dialogue = start(lexicon)
    talk(dialogue, user_of(blob()), 6)
    question, before = dialogue.question, picture_of(dialogue)
    say(dialogue, True)
    say(dialogue, False)
    for _ in range(2):
        dialogue.record(Command(type="undo"))
    assert dialogue.question == question.model_copy(update={"number": 11})
    assert picture_of(dialogue) == before


@pytest.mark.parametrize(
    ("command", "ending"), [("start_over", None), ("accept", "accepted"), ("give_up", "given_up")]
)
def test_commands_can_be_undone(command, ending):
    dialogue = start()
    talk(dialogue, user_of(blob()), 12)
    before = picture_of(dialogue)
    dialogue.record(Command(type=command))
    assert dialogue.ending == ending
    assert (dialogue.question is None) == bool(ending)
    assert picture_of(dialogue) == (before if ending else picture_of(start()))
    dialogue.record(Command(type="undo"))
    assert (dialogue.ending, dialogue.question.number, picture_of(dialogue)) == (None, 15, before)


def test_stale_and_surplus_answers_are_refused(monkeypatch):
    monkeypatch.setattr(engine, "MAX_TURNS", 2)
    dialogue = start()
    [first] = talk(dialogue, user_of(blob()), 1)
    with pytest.raises(Conflict, match="number 2"):
        dialogue.record(Answer(question=first, yes=True))
    say(dialogue, True)
    with pytest.raises(Conflict, match="takes 2 answers"):
        say(dialogue, True)
    assert len(dialogue.log) == 2


@pytest.mark.parametrize("lexicon", LEXICONS)
def test_the_log_alone_rebuilds_a_session_whatever_the_snapshot(lexicon):
    dialogue, other = start(lexicon, seed=3), start(lexicon, seed=3)
    talk(dialogue, user_of(blob()), 5)
    behind = dialogue.snapshot()
    talk(dialogue, user_of(blob()), 5)
    talk(other, user_of(bracket()), 7)
    log = [TypeAdapter(Entry).validate_json(entry.model_dump_json()) for entry in dialogue.log]
    for snapshot in (b"", b"junk", behind, other.snapshot(), dialogue.snapshot()):
        rebuilt = Dialogue(SHAPE, dialogue.options, log, snapshot=snapshot)
        assert rebuilt.question == dialogue.question
        assert picture_of(rebuilt) == picture_of(dialogue)


@pytest.fixture
def candidates():
    density = np.full((SIZE_BANDS, 8, 8), 0.002, np.float32)
    return candidates_of([blob(), bracket()], density=density)


def test_late_candidates_improve_the_estimate(candidates):
    dialogues = [start("objects", error_rate=0, seed=seed) for seed in range(6)]
    for dialogue in dialogues:
        talk(dialogue, user_of(bracket()), 9)
    before = mean_f1(dialogues, bracket())
    for dialogue in dialogues:
        dialogue.join(candidates)
    assert mean_f1(dialogues, bracket()) > 0.85 > before


def test_late_candidates_join_once_and_leave_the_question(candidates):
    dialogue = start("objects", error_rate=0)
    assert dialogue.wanted().boxes == []
    talk(dialogue, user_of(bracket()), 9)
    question = dialogue.question
    dialogue.join(candidates)
    dialogue.join(candidates)
    assert (dialogue.question, len(dialogue.candidates)) == (question, 1)

    stored = [WindowCandidates.model_validate_json(candidates.model_dump_json())]
    pending = Question.model_validate_json(question.model_dump_json())
    rebuilt = Dialogue(SHAPE, dialogue.options, dialogue.log, stored, pending)
    assert (rebuilt.question, picture_of(rebuilt)) == (question, picture_of(dialogue))


def test_an_object_that_the_pool_lacks_is_prompted_for_until_nothing_is_new():
    dialogues = [start("objects", error_rate=0, seed=seed) for seed in range(3)]
    for dialogue in dialogues:
        dialogue.join(candidates_of([bracket(), blob(40, 30)]))
        talk(dialogue, user_of(blob()), 25)
    assert mean_f1(dialogues, blob()) > 0.8
    boxes = np.array([dialogue.wanted().boxes[0] for dialogue in dialogues])
    misses = np.abs(boxes[:, :2] + boxes[:, 2:] / 2 - (150, 50))
    assert misses.mean(axis=0).max() < 6
    for dialogue in dialogues:
        while request := dialogue.wanted():
            dialogue.join(WindowCandidates.of(request, [], []))
        assert len(dialogue.candidates) < 10


def test_a_small_object_is_looked_at_in_a_zoomed_window():
    target = np.zeros((600, 900), bool)
    target[400:420, 700:730] = True
    dialogue = start("objects", error_rate=0, shape=target.shape)
    dialogue.join(WindowCandidates.of(dialogue.wanted(), [], []))
    talk(dialogue, user_of(target), 25)
    x, y, width, height = dialogue.wanted().window
    assert width <= 300
    assert target[y : y + height, x : x + width].sum() == target.sum()
    assert dialogue.question.view[2] < 300


def test_spare_time_goes_on_surveying_zoomed_windows():
    dialogue = start("objects", shape=(600, 900))
    while request := dialogue.wanted():
        dialogue.join(WindowCandidates.of(request, [], []))
    windows = []
    while request := dialogue.wanted(spare_time=True):
        windows.append(request.window)
        dialogue.join(WindowCandidates.of(request, [], []))
    assert 1 <= len(windows) == len(set(windows)) <= 9
    assert {window[2:] for window in windows} == {(300, 300)}


def test_only_objects_wants_the_model():
    assert [start(lexicon).wanted() for lexicon in LEXICONS] == [None, None]


@pytest.mark.parametrize("mask", [blob(), blob(3, 146, 2, 2), np.ones(SHAPE, bool), bracket()])
def test_every_highlighted_area_can_be_seen(mask):
    for question in talk(start(), user_of(mask, 0.1, 0.1), 40):
        x, y, width, height = map(int, question.view)
        assert 0 <= x < x + width <= SHAPE[1]
        assert 0 <= y < y + height <= SHAPE[0]
        shown = question.geometry.render(SHAPE)[y : y + height, x : x + width]
        assert shown.any()
        assert not shown.all()
        if isinstance(question.geometry, Disc):
            assert question.geometry.radius >= 0.0099 * width


@pytest.mark.parametrize("lexicon", LEXICONS)
@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (1, 400), (5000, 3)])
def test_odd_shapes_and_senseless_answers_are_survived(lexicon, shape):
    dialogue = start(lexicon, auto_finish=True, shape=shape)
    for yes in np.random.default_rng(0).random(30) < 0.5:
        if dialogue.question:
            say(dialogue, bool(yes))
    assert dialogue.estimate.mask.render().shape == shape
    assert 0 <= dialogue.estimate.confidence <= 1
