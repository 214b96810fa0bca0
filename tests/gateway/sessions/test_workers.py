"""Sessions take what the workers offer, and go on when their steps fail or repeat."""

import numpy as np
import pytest

from maskwright.common.errors import ModelUnavailable
from maskwright.common.jobs.runner import HANDLERS
from maskwright.common.jobs.worker import presence_key
from maskwright.lexicon import tasks
from maskwright.lexicon.store.sessions import SessionRecords
from maskwright.segmenter import tasks as segmenter_tasks
from maskwright.segmenter.requests import find_candidates
from tests.support.players import (
    f1,
    propose_the_object,
)


def test_questions_never_wait_for_candidates_which_join_without_changing_the_question(
    start, backend, monkeypatch
):
    monkeypatch.setattr(segmenter_tasks, "propose_candidates", propose_the_object)
    backend.redis.set(presence_key("refine"), 1)
    scores = []
    for seed in range(4):
        player = start(lexicon="objects", error_rate=0, seed=seed, auto_finish=False)
        before = player.play(10)
        assert backend.jobs.backlog("refine")[0] == 1
        after = player.work("refine")
        assert (after["question"], after["notices"]) == (before["question"], [])
        scores.append((f1(before), f1(after)))
    without_candidates, with_candidates = np.mean(scores, axis=0)
    assert without_candidates < 0.93 < with_candidates  # runs give 0.75 ± 0.09 and 0.96 ± 0.02


@pytest.mark.parametrize("trouble", [None, "no worker", "no model"])
def test_a_hinted_session_opens_on_the_computers_mask_or_goes_on_without(
    start, backend, monkeypatch, trouble
):
    def find(picture, request):
        if trouble:
            raise ModelUnavailable("There is no model.")
        return find_candidates(picture, request.model_copy(update={"method": "classic"}))

    monkeypatch.setattr(segmenter_tasks, "find_candidates", find)
    monkeypatch.setattr(segmenter_tasks, "propose_candidates", propose_the_object)
    for queue in () if trouble == "no worker" else ("refine", "predict"):
        backend.redis.set(presence_key(queue), 1)
    player = start(lexicon="objects", hint={"point": [108, 46]})
    session = player.session if trouble == "no worker" else player.work("refine", "predict")
    assert (session["state"], session["marked"]) == ("asking", [108, 46, 0, 0])
    assert session["question"]["kind"] == ("region" if trouble else "confirm")
    assert f1(player.play()) > 0.7
    player.client.delete(player.path)
    assert backend.redis.keys(f"session*{player.id}*") == []


def test_a_missing_model_or_worker_is_reported_and_the_session_goes_on(start, backend, monkeypatch):
    def fail(picture, request):
        raise ModelUnavailable("The weights cannot be downloaded.")

    monkeypatch.setattr(segmenter_tasks, "propose_candidates", fail)
    player = start(lexicon="objects")
    assert "No worker" in player.play(1)["notices"][0]
    assert "The weights cannot be downloaded." in player.work("refine")["notices"][0]
    assert player.play()["outcome"] == "confirmed"
    assert backend.jobs.backlog("refine")[0] == 0


def test_a_step_that_cannot_succeed_ends_the_session_with_its_cause(start, monkeypatch):
    def fail(*_):
        raise ModelUnavailable("Out of order.")

    player = start()
    with monkeypatch.context() as patch:
        patch.setattr(tasks, "Dialogue", fail)
        session = player.move("answers", answer=True)
    assert (session["outcome"], "Out of order." in session["notices"][0]) == ("failed", True)
    assert player.move("undo")["state"] == "asking"


def test_steps_that_run_twice_after_a_crash_take_effect_once(start, backend, monkeypatch):
    monkeypatch.setattr(segmenter_tasks, "propose_candidates", propose_the_object)
    backend.redis.set(presence_key("refine"), 1)

    def play():
        player = start(lexicon="objects", tool="grabcut")
        while player.work("refine", "predict")["state"] == "asking":
            player.play(1)
        history = SessionRecords(backend).history(player.id)
        return player.session["estimate"], len(history.turns), len(history.candidate_keys)

    once = play()
    for name in ("think", "join_candidates", "keep_refinement"):
        monkeypatch.setitem(
            HANDLERS, name, lambda *given, run=HANDLERS[name]: run(*given) or run(*given)
        )
    assert play() == once
