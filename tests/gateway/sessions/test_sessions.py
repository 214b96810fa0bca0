"""The session routes on a real Redis, with the workers' steps run in this process."""

import io
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from maskwright.common.errors import ModelUnavailable
from maskwright.common.formats.datasets import pixels
from maskwright.common.jobs.runner import HANDLERS
from maskwright.common.jobs.worker import presence_key
from maskwright.common.masks import rle
from maskwright.evaluation.simulation.session_users import GOOD_ENOUGH
from maskwright.lexicon import tasks
from maskwright.lexicon.dialogue import sessions as rules
from maskwright.lexicon.model.options import Options
from maskwright.lexicon.store.sessions import SessionRecords
from maskwright.segmenter import tasks as segmenter_tasks
from maskwright.segmenter.requests import find_candidates
from maskwright.segmenter.tools.grabcut import reach_of
from tests.support.pictures import encoded
from tests.support.players import (
    OBJECT,
    PIXELS,
    SHAPE,
    Player,
    f1,
    holder_of,
    never_wait,
    propose_the_object,
)
from tests.support.system import run_jobs

# After fewer, an estimate can miss so much of the object that GrabCut learns it as background.
ANSWERS_TO_COVER = 22


@pytest.fixture
def image(client):
    upload = {"file": (io.BytesIO(encoded(PIXELS)), "scene.png")}
    return client.post("/v1/images", data=upload).json["id"]


@pytest.fixture
def start(client, backend, image, monkeypatch):
    never_wait(monkeypatch)
    return lambda **options: Player(client, backend, **{"image": image} | options)


def refusal(reply):
    return reply.status_code, reply.json["error"]["code"]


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
        assert refusal(player.post("answers", **body)) == (409, "stale_question")
    assert refusal(player.post("undo", question=2)) == (409, "stale_question")
    assert player.work() == session


def test_a_question_cannot_be_answered_before_it_is_asked(start):
    player = start()
    player.post("answers", answer=True)
    assert refusal(player.post("answers", question=2, answer=True)) == (409, "stale_question")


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


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"image": "unknown"}, 404),
        ({"image": None}, 422),
        ({"task": "a"}, 422),
        ({"error_rate": 0.5}, 422),
        ({"lexicon": "ellipse-low", "alphabet": [0, 1, 1, 1, 1]}, 422),
        ({"hint": {"point": [900, 5]}}, 422),
        ({"categories": [""]}, 422),
        ({"lexicn": "geometry"}, 422),
    ],
)
def test_a_bad_request_makes_no_session(client, image, body, status):
    assert client.post("/v1/sessions", json={"image": image} | body).status_code == status
    assert client.get("/v1/sessions").json["sessions"] == []


def test_a_null_option_takes_its_default(start, backend):
    player = start(lexicon=None, error_rate=None, auto_finish=None, seed=None, tool=None)
    assert SessionRecords(backend).get(player.id).setup.options == Options()


def test_a_repeated_creation_makes_one_session(client, image, monkeypatch):
    never_wait(monkeypatch)
    options = {"json": {"image": image}, "headers": {"Idempotency-Key": "once"}}
    assert len({client.post("/v1/sessions", **options).json["id"] for _ in range(2)}) == 1


def test_undo_asks_the_same_thing_under_a_new_number(start):
    player = start()
    assert refusal(player.post("undo")) == (409, "nothing_to_undo")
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
    assert refusal(player.post("answers", answer=True)) == (409, "session_done")
    assert refusal(player.client.get(f"{player.path}/mask.png")) == (409, "no_result")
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
    assert refusal(player.post("answers", answer=True)) == (409, "too_long")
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


def test_the_finished_mask_is_refined_stored_and_downloaded(start, backend):
    player = start(auto_finish=False)
    rough = player.play(ANSWERS_TO_COVER)["estimate"]["mask"]
    assert player.move("accept")["estimate"]["mask"] == rough
    assert player.move("accept", tool="grabcut")["state"] == "thinking"
    session = player.work("refine", "predict")
    mask = rle.decode(session["estimate"]["mask"])
    np.testing.assert_array_equal(mask, OBJECT & reach_of(rle.decode(rough)))
    png = Image.open(io.BytesIO(player.client.get(f"{player.path}/mask.png").data))
    np.testing.assert_array_equal(png, mask * 255)

    with ThreadPoolExecutor(1) as pool:
        download = pool.submit(player.client.get, f"{player.path}/cut-out.png")
        while not download.done():
            run_jobs(backend, ["refine"])
            time.sleep(0.01)
    cut_out = np.asarray(Image.open(io.BytesIO(download.result().data)))
    exported, _, _ = pixels.cut_out(PIXELS, rle.Crop(mask, 0, 0).tight())
    np.testing.assert_array_equal(cut_out, exported)
    assert np.count_nonzero(cut_out[..., 3] >= 128) == np.count_nonzero(mask)
    assert not cut_out[cut_out[..., 3] == 0].any()

    assert player.move("undo")["estimate"]["mask"] == rough


def test_finishing_with_grabcut_needs_no_neural_model(start, monkeypatch):
    def missing(*_, **__):
        raise ModelUnavailable("There is no model.")

    monkeypatch.setattr("maskwright.segmenter.neural.find_neural", missing)
    player = start(tool="grabcut", auto_finish=False)
    rough = player.play(ANSWERS_TO_COVER)
    player.move("accept")
    session = player.work("refine", "predict")
    assert session["notices"] == []
    assert f1(session) > f1(rough)


def test_a_failed_refinement_keeps_the_estimate_and_says_why(start, backend, image):
    player = start(tool="grabcut", auto_finish=False)
    rough = player.play(8)["estimate"]["mask"]
    backend.blobs.delete(backend.images.get(image).original)
    player.move("accept")
    session = player.work("refine", "predict")
    assert (session["outcome"], session["estimate"]["mask"]) == ("accepted", rough)
    assert "refining it failed" in session["notices"][0]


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


def test_finished_objects_are_kept_by_category_and_exported(start):
    player = start(categories=["cup", "plate"])
    assert refusal(player.post("next-object")) == (409, "no_result")
    first = player.play()["estimate"]["mask"]
    session = player.move("next-object", category="plate")
    assert (session["state"], session["answers"]) == ("asking", 0)
    assert session["objects"] == [{"category": "plate", "mask": first}]
    second = player.move("accept")["estimate"]["mask"]
    coco = player.client.get(f"{player.path}/export").json
    names = {category["id"]: category["name"] for category in coco["categories"]}
    exported = [(names[each["category_id"]], each["segmentation"]) for each in coco["annotations"]]
    assert exported == [("plate", first), ("object", second)]
    player.move("undo")
    assert player.move("undo")["estimate"]["mask"] == first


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


def test_deleting_frees_the_blobs_the_keys_and_the_image(start, backend, image, monkeypatch):
    monkeypatch.setattr(segmenter_tasks, "propose_candidates", propose_the_object)
    player = start(lexicon="objects")
    player.work("refine")
    player.play(6)
    assert any(player.id in key for key in backend.blobs.keys())  # noqa: SIM118
    assert player.client.delete(f"/v1/images/{image}").status_code == 409

    assert player.client.delete(player.path).status_code == 204
    assert player.client.delete(f"/v1/images/{image}").status_code == 204
    assert player.work("refine")["error"]["code"] == "unknown_session"
    assert (backend.blobs.keys(), backend.redis.keys(f"*{player.id}*")) == ([], [])
    assert sum(SessionRecords(backend).count_by_state().values()) == 0


def test_an_image_can_go_with_the_last_session_that_uses_it(start, client, backend, image):
    first, second = start(), start()
    client.delete(f"{first.path}?images=true")
    assert client.get(f"/v1/images/{image}").status_code == 200
    client.delete(f"{second.path}?images=true")
    assert (client.get("/v1/images").json["images"], backend.blobs.keys()) == ([], [])


def test_sessions_are_listed_and_counted(start, client, backend):
    players = [start() for _ in range(3)]
    players[0].move("give-up")
    players[1].post("answers", answer=True)
    assert SessionRecords(backend).count_by_state() == {"asking": 1, "thinking": 1, "done": 1}
    first = client.get("/v1/sessions?limit=2").json
    second = client.get(f"/v1/sessions?limit=2&cursor={first['next']}").json
    listed = [session["id"] for session in first["sessions"] + second["sessions"]]
    assert (listed, second["next"]) == ([player.id for player in players[::-1]], None)


def test_a_link_opens_only_its_session_until_it_expires(start, app, monkeypatch):
    mine, other = start(), start()
    link = mine.client.post(f"{mine.path}/links", json={"expires_in_seconds": 60}).json
    assert link["url"].endswith(f"/sessions/{mine.id}#{link['token']}")
    visitor = holder_of(app, link)
    assert visitor.get(mine.path).json["image"]["height"] == SHAPE[0]
    assert visitor.get(other.path).status_code == 403
    assert visitor.delete(mine.path).status_code == 403
    assert visitor.post(f"{mine.path}/links", json={}).status_code == 403
    monkeypatch.setattr(time, "time", lambda: link["expires_at"] + 1)
    assert refusal(visitor.get(mine.path)) == (401, "link_expired")


def test_revoking_closes_the_links_made_so_far_and_no_others(start, app, client):
    mine, other = start(), start()
    visitor = holder_of(app, mine.link)
    assert visitor.delete(f"{mine.path}/links").status_code == 403
    assert client.delete(f"{mine.path}/links").status_code == 204
    assert refusal(visitor.get(mine.path)) == (403, "link_revoked")
    assert visitor.post(f"{mine.path}/give-up", json={"question": 1}).status_code == 403
    renewed = client.post(f"{mine.path}/links", json={}).json
    assert holder_of(app, renewed).get(mine.path).json["turn"] == 1
    assert holder_of(app, other.link).get(other.path).status_code == 200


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
