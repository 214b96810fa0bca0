"""Sessions that answer leased tasks."""

import io
import json
import time

import numpy as np
import pytest

from maskwright.common.imaging.crops import filled_box
from maskwright.common.jobs.runner import SWEEPS
from maskwright.common.masks import rle
from maskwright.common.masks.geometry import bounding_box
from maskwright.lexicon.store.sessions import SessionRecords
from maskwright.segmenter import tasks as segmenter_tasks
from maskwright.segmenter.tools.grabcut import reach_of
from tests.support.batch_rig import error_of
from tests.support.pictures import encoded
from tests.support.players import (
    OBJECT,
    PIXELS,
    SHAPE,
    Player,
    holder_of,
    never_wait,
    propose_the_object,
)
from tests.support.system import run_jobs


class Crowd:
    """A batch of one image, whose tasks are leased through a crowd link."""

    def __init__(self, app, client, backend):
        self.client, self.backend = client, backend
        upload = {"file": (io.BytesIO(encoded(PIXELS)), "scene.png")}
        self.image = client.post("/v1/images", data=upload).json["id"]
        wanted = {"images": [self.image], "budget": {"seconds": 0}, "method": "classic"}
        batch = client.post("/v1/batches", json=wanted).json
        self.path = f"/v1/batches/{batch['id']}"
        run_jobs(backend)
        self.link = client.post(f"{self.path}/links", json={}).json
        self.visitor = holder_of(app, self.link)

    def send(self, kind):
        sent = self.client.post(f"{self.path}/items/{self.image}/send", json={"kind": kind})
        assert sent.status_code < 300, sent.json
        self.client.post(f"{self.path}/budget", json={"seconds": 54})
        run_jobs(self.backend)
        return self.lease("ana", kind)

    def lease(self, worker, kind="draw"):
        task = self.visitor.post("/v1/tasks/lease", json={"worker": worker, "kinds": [kind]}).json
        return {"task": task["id"], "lease": task["lease"]}

    @property
    def item(self):
        run_jobs(self.backend)
        return self.client.get(f"{self.path}/items").json["items"][0]

    def expire_leases(self):
        self.backend.redis.zadd(
            "leases", dict.fromkeys(self.backend.redis.zrange("leases", 0, -1), 0)
        )
        for sweep in SWEEPS:
            sweep(self.backend, time.time())


@pytest.fixture
def crowd(app, client, backend, monkeypatch):
    never_wait(monkeypatch)
    return Crowd(app, client, backend)


@pytest.mark.parametrize("has_own_session", [False, True])
def test_a_tasks_session_does_not_keep_a_deleted_batchs_image(
    crowd, client, backend, has_own_session
):
    player = Player(crowd.visitor, backend, **crowd.send("draw"))
    own = [Player(client, backend, image=crowd.image).id] if has_own_session else []
    client.delete(f"{crowd.path}?images=true")
    run_jobs(backend)
    assert [each["id"] for each in client.get("/v1/sessions").json["sessions"]] == own
    assert not list(backend.blobs.keys(f"sessions/{player.id}"))
    assert bool(list(backend.blobs.keys("images"))) == has_own_session


def test_a_drawing_reaches_its_task_once_even_if_the_session_is_deleted_first(
    crowd, client, backend
):
    player = Player(client, backend, **crowd.send("draw"))
    session = player.play()
    assert (session["task"]["status"], session["can_undo"]) == ("sending", False)
    assert player.post("undo").status_code == 409
    client.delete(player.path)
    assert (crowd.item["source"], crowd.item["mask"]) == ("draw", session["estimate"]["mask"])
    assert client.get(crowd.path).json["spent_seconds"] == 54
    assert not [key for key in backend.blobs.keys() if player.id in key]  # noqa: SIM118


@pytest.mark.parametrize("kind", ["box", "outline"])
def test_a_box_or_an_outline_is_answered_and_refined(crowd, client, backend, kind):
    player = Player(client, backend, **crowd.send(kind), auto_finish=False)
    player.play(30)
    selected = rle.decode(player.move("accept")["estimate"]["mask"])
    assert player.work("allocate")["task"]["status"] == "accepted"
    assert crowd.item["source"] == kind
    boxed = filled_box(bounding_box(selected), SHAPE).render()
    within_reach = boxed if kind == "box" else reach_of(selected)
    np.testing.assert_array_equal(rle.decode(crowd.item["mask"]), OBJECT & within_reach)


def test_a_crowd_link_starts_one_session_for_its_lease_and_none_for_an_image(crowd):
    held = crowd.send("draw")
    first, second = (crowd.visitor.post("/v1/sessions", json=held).json for _ in range(2))
    assert first["id"] == second["id"]
    assert [row["worker"] for row in crowd.client.get("/v1/sessions").json["sessions"]] == ["ana"]
    assert crowd.visitor.post("/v1/sessions", json=held | {"lease": "other"}).status_code == 409
    assert crowd.visitor.post("/v1/sessions", json={"image": crowd.image}).status_code == 403


def test_a_move_renews_the_lease_and_giving_up_releases_it(crowd, client, backend):
    held = crowd.send("draw")
    player = Player(client, backend, **held)
    before = backend.redis.zscore("leases", held["task"])
    player.play(1)
    assert backend.redis.zscore("leases", held["task"]) > before
    assert player.move("give-up")["task"]["status"] == "released"
    assert crowd.lease("ben")["task"] == held["task"]


def test_work_on_a_task_that_went_to_someone_else_is_kept_as_late(crowd, client, backend):
    player = Player(client, backend, **crowd.send("draw"))
    crowd.expire_leases()
    crowd.lease("ben")
    assert player.play(1)["task"]["status"] == "lost"
    player.play()
    assert player.work("allocate")["task"]["status"] == "late"
    assert crowd.item["source"] == "auto"


@pytest.mark.parametrize("ending", ["revoked", "batch deleted", "expired"])
def test_a_session_link_closes_with_the_crowd_link_that_it_came_through(
    crowd, app, client, backend, ending
):
    player = Player(crowd.visitor, backend, **crowd.send("draw"))
    visitor = holder_of(app, player.link)
    assert visitor.get(player.path).json["state"] == "asking"
    if ending == "expired":
        backend.redis.hset(f"link:{crowd.link['id']}", "created_at", 0)
    else:
        client.delete(crowd.path + (f"/links/{crowd.link['id']}" if ending == "revoked" else ""))

    replies = [visitor.get(player.path + part) for part in ("", "/mask.png", "/cut-out.png")]
    replies.append(visitor.post(f"{player.path}/answers", json={"question": 1, "answer": True}))
    refusal = (401, "link_expired") if ending == "expired" else (403, "link_revoked")
    assert [error_of(reply) for reply in replies] == [refusal] * 4
    assert client.get(player.path).json["turn"] == 1


def test_a_revoked_link_delivers_nothing(crowd, client, backend):
    player = Player(client, backend, **crowd.send("draw"))
    client.delete(f"{crowd.path}/links/{crowd.link['id']}")
    player.play()
    assert player.work("allocate")["task"]["status"] == "gone"
    assert crowd.item["source"] == "auto"


def test_a_session_link_closes_with_the_crowd_token_that_made_it(crowd, app, client, backend):
    token = client.post("/v1/tokens", json={"name": "platform", "role": "crowd"}).json
    link = holder_of(app, token).post("/v1/sessions", json=crowd.send("draw")).json
    run_jobs(backend, ["lexicon"])
    visitor, path = holder_of(app, link["link"]), f"/v1/sessions/{link['id']}"
    assert visitor.get(path).json["state"] == "asking"
    client.delete(f"/v1/tokens/{token['id']}")
    for reply in (visitor.get(path), visitor.post(f"{path}/accept", json={"question": 1})):
        assert error_of(reply) == (403, "link_revoked")
    assert (crowd.item["source"], client.get(crowd.path).json["spent_seconds"]) == ("auto", 0)


@pytest.mark.parametrize("asked", ["at the start", "on accepting"])
def test_a_tools_mask_is_shown_before_it_is_sent(crowd, client, backend, asked):
    usual = {"tool": "grabcut"} if asked == "at the start" else {}
    player = Player(client, backend, **crowd.send("draw"), **usual)
    if usual:
        player.play()
    else:
        player.play(1)
        player.move("accept", tool="grabcut")
    session = player.work("refine", "predict", "allocate")
    assert (session["question"]["kind"], session["task"]["status"]) == ("confirm", "leased")
    shown = session["question"]["region"]
    assert session["estimate"]["mask"] == shown
    while (question := player.session["question"]) is not None:
        player.move("answers", answer=question["region"] == shown)
    assert crowd.item["mask"] == shown


def test_a_tools_mask_that_is_refused_is_not_sent(crowd, client, backend):
    player = Player(client, backend, **crowd.send("draw"))
    player.move("accept", tool="grabcut")
    shown = player.work("refine", "predict")["question"]["region"]
    while player.session["question"]["region"] == shown:
        player.move("answers", answer=False)
    assert (player.session["task"]["status"], crowd.item["source"]) == ("leased", "auto")


def test_masks_that_arrive_late_do_not_change_what_accepting_sends(
    crowd, client, backend, monkeypatch
):
    monkeypatch.setattr(segmenter_tasks, "propose_candidates", propose_the_object)
    player = Player(client, backend, **crowd.send("draw"), lexicon="objects", auto_finish=False)
    shown = player.play(6)["estimate"]["mask"]
    player.work("refine")
    assert SessionRecords(backend).history(player.id).candidate_keys
    player.move("accept")
    assert crowd.item["mask"] == shown


@pytest.mark.parametrize("kind", ["box", "draw"])
def test_a_task_opens_by_offering_the_batchs_mask(crowd, client, backend, kind):
    player = Player(client, backend, **crowd.send(kind), error_rate=0)
    question = player.session["question"]
    assert (question["kind"], question["region"]) == ("confirm", crowd.item["mask"])
    assert player.move("answers", answer=True)["question"]["kind"] == "region"
    assert player.move("answers", answer=False)["task"]["status"] == "sending"
    assert player.post("next-object").status_code == 409
    run_jobs(backend)
    assert crowd.item["source"] == {"draw": "pick"}.get(kind, kind)  # unchanged, it is an approval


@pytest.mark.parametrize(("field", "value"), [("purpose", "audit"), ("origin", "gold")])
def test_no_mask_is_suggested_to_an_auditor_nor_is_gold(crowd, client, backend, field, value):
    held = crowd.send("box")
    key = f"batch:{crowd.path.rpartition('/')[2]}:items"
    item = json.loads(backend.redis.hget(key, 0))
    version = item["versions"][-1]
    for part in item["tasks"] if field == "purpose" else [version, *version["candidates"]]:
        part[field] = value
    backend.redis.hset(key, 0, json.dumps(item))
    player = Player(client, backend, **held)
    assert player.session["question"]["kind"] == "region"
    assert SessionRecords(backend).history(player.id).suggestions is None
