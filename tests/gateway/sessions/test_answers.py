"""A session's moves: answering, undoing, practising and starting over."""

import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from maskwright.evaluation.simulation.session_users import GOOD_ENOUGH
from maskwright.lexicon.dialogue import sessions as rules
from maskwright.lexicon.store.sessions import SessionRecords
from tests.support.batch_rig import error_of
from tests.support.pictures import encoded
from tests.support.players import (
    f1,
)


def test_a_truthful_person_confirms_their_object(start):
    session = start().play()
    assert (session["state"], session["outcome"], session["question"]) == (
        "done",
        "confirmed",
        None,
    )
    assert f1(session) >= GOOD_ENOUGH


def test_a_large_images_ellipse_is_offered_just_as_it_is_kept(start, client):
    upload = {"file": (io.BytesIO(encoded(np.zeros((900, 1500), np.uint8))), "large.png")}
    image = client.post("/v1/images", data=upload).json["id"]
    player = start(image=image, lexicon="ellipse-low", alphabet=[2, 1, 1, 1, 1], error_rate=0)
    while (question := player.session["question"])["kind"] != "confirm":
        player.move("answers", answer=False)
    assert player.move("answers", answer=True)["estimate"]["mask"] == question["region"]


def test_an_answer_is_stored_before_any_worker_has_seen_it(start, backend):
    player = start()
    reply = player.post("answers", answer=True)
    assert (reply.status_code, reply.json["state"]) == (202, "thinking")
    (turn,) = SessionRecords(backend).history(player.id).turns
    assert (turn.entry.yes, turn.entry.question.number) == (True, 1)
    assert player.work()["question"]["number"] == 2


def test_a_repeat_counts_once_however_late_and_a_contradiction_is_refused(start):
    player = start()
    player.move("answers", answer=True)
    session = player.move("answers", p_yes=0.8)
    assert player.post("answers", question=1, answer=True).json == session
    assert player.post("answers", question=2, p_yes=0.8).json == session
    for body in ({"question": 1, "answer": False}, {"question": 4, "answer": True}):
        assert error_of(player.post("answers", **body)) == (409, "stale_question")
    assert error_of(player.post("undo", question=2)) == (409, "stale_question")
    assert player.work() == session


def test_a_question_cannot_be_answered_before_it_is_asked(start):
    player = start()
    player.post("answers", answer=True)
    assert error_of(player.post("answers", question=2, answer=True)) == (409, "stale_question")


def test_of_simultaneous_answers_exactly_one_kind_wins(start, app, backend):
    player = start()

    def send(answer):
        body, token = {"question": 1, "answer": answer}, player.link["token"]
        headers = {"Authorization": f"Bearer {token}"}
        return (
            app.test_client().post(f"{player.path}/answers", json=body, headers=headers).status_code
        )

    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(send, [True, False] * 8))
    (turn,) = SessionRecords(backend).history(player.id).turns
    assert statuses == ([202, 409] if turn.entry.yes else [409, 202]) * 8


@pytest.mark.parametrize(
    "body",
    [{}, {"answer": "yes"}, {"answer": True, "p_yes": 1}, {"p_yes": 1.1}, {"p_yes": float("nan")}],
)
def test_a_malformed_answer_changes_nothing(start, body):
    player = start()
    before = player.session
    assert player.post("answers", **body).status_code == 422
    assert player.work() == before


def test_undo_asks_the_same_thing_under_a_new_number(start):
    player = start()
    assert error_of(player.post("undo")) == (409, "nothing_to_undo")
    before = player.play(3)
    player.play(1)
    after = player.move("undo")
    assert after["question"] == before["question"] | {"number": 6}
    assert after["estimate"] == before["estimate"]


def test_undoing_a_confirmation_goes_back_to_choosing(start):
    player = start()
    confirmed = player.play()
    session = player.move("undo")
    assert session["answers"] < confirmed["answers"]
    for _ in range(3):
        session = player.play(1)
        assert (session["state"], session["question"]["kind"]) == ("asking", "region")
    assert player.play()["outcome"] == "confirmed"


def test_starting_over_and_giving_up_can_be_undone(start):
    player = start()
    player.play(4)
    assert player.move("start-over")["answers"] == 0
    assert player.move("undo")["answers"] == 4
    assert player.move("give-up")["outcome"] == "given_up"
    assert error_of(player.post("answers", answer=True)) == (409, "session_done")
    assert error_of(player.client.get(f"{player.path}/mask.png")) == (409, "no_result")
    assert player.move("undo")["state"] == "asking"


def test_the_log_alone_rebuilds_a_session(start, backend):
    kept, rebuilt = start(), start()
    for _ in range(6):
        assert kept.play(1)["question"] == rebuilt.play(1)["question"]
        assert backend.redis.delete(f"session-snapshot:{rebuilt.id}")


def test_a_session_that_is_too_long_can_only_be_finished(start, monkeypatch):
    monkeypatch.setattr(rules, "MAX_TURNS", 2)
    player = start()
    player.play(2)
    assert error_of(player.post("answers", answer=True)) == (409, "too_long")
    assert player.move("accept")["outcome"] == "accepted"


def test_practice_measures_each_signal_and_leaves_the_answers_alone(start):
    player = start()
    player.play(2)
    session = player.move("practice", trials=20)
    assert player.move("answers", p_yes=0.5)["question"]["practice"]["trial"] == 1
    slips = 3
    while cue := session["question"]["practice"]:
        is_slip = not cue["wanted"] and (slips := slips - 1) >= 0
        session = player.move("answers", answer=cue["wanted"] or is_slip)
    meant_yes, meant_no = session["error_rates"]
    assert meant_yes < 0.15 < meant_no
    assert (session["turn"], session["answers"]) == (25, 2)
