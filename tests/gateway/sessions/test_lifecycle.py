"""Creating, listing and deleting sessions."""

import pytest

from maskwright.lexicon.model.options import Options
from maskwright.lexicon.store.sessions import SessionRecords
from maskwright.segmenter import tasks as segmenter_tasks
from tests.support.players import (
    never_wait,
    propose_the_object,
)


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
