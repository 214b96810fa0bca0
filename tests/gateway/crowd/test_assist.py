import threading
import time

import pytest

from maskwright.common.jobs import click_line
from maskwright.common.masks import rle
from maskwright.common.masks.overlap import jaccard
from maskwright.common.messages.clicks import MAX_CLICKS, Assist, Assisted, ClickRequest
from maskwright.gateway.access import rate_limits
from maskwright.gateway.crowd import assist as routes
from maskwright.segmenter import click_worker
from tests.support.batch_rig import TRUTH, error_of
from tests.support.clicks import CENTRES, clicks_served, discs
from tests.support.fields import Fields
from tests.support.pictures import encoded
from tests.support.system import wait_for

PIXELS, MASKS = discs()
ON = [[x, y, 1] for x, y in CENTRES]


@pytest.fixture
def image(backend):
    return backend.images.add("discs", "discs.png", encoded(PIXELS), PIXELS.shape[:2]).id


@pytest.fixture
def echo(backend):
    """A worker that needs no picture."""
    with clicks_served(backend, lambda a: backend.clicks.reply(a, Assisted(masks=[TRUTH]))) as sent:
        yield sent


def test_the_operator_clicks_and_splits_and_nothing_is_written(backend, client, image):
    def assist(**body):
        reply = client.post(f"/v1/images/{image}/assist", json=body)
        assert reply.status_code == 200, reply.text
        return reply.json

    def writes():
        return backend.redis.info("persistence")["rdb_changes_since_last_save"]

    with clicks_served(backend):
        assert not rle.decode(assist()["mask"]).any()
        backend.metrics.count = backend.metrics.observe = lambda *_, **__: None
        backend.metrics.flush()
        before = writes()
        assert jaccard(rle.decode(assist(clicks=ON[2:])["mask"]), MASKS[2]) > 0.85
        merged = rle.encode(MASKS[0] | MASKS[1])
        parts = assist(clicks=ON[:2], mask=merged, split=True)["parts"]
        assert writes() == before
    assert [jaccard(rle.decode(a), b) > 0.85 for a, b in zip(parts, MASKS, strict=False)] == [1, 1]


def test_an_annotator_clicks_for_free_on_their_own_lease(rig, echo):
    batch = rig.batch([0.2, 0.2])
    link, other = (batch.post("/links").json for _ in range(2))
    visitor = rig.with_token(link["token"])
    task = visitor.lease()
    [ahead] = wait_for(lambda: echo)
    assert (ahead.image, ahead.reply_to) == (task["image"]["id"], None)

    before = batch.get()
    assert visitor.on(task, "assist", clicks=[[5, 5, 1]]).json["mask"] == TRUTH
    assert echo[-1].mask is None  # a drawing's clicks start from nothing
    assert batch.get() == before
    assert "maskwright_click_seconds_count 1.0" in rig.client.get("/metrics").text

    assert error_of(rig.with_token(other["token"]).on(task, "assist")) == (403, "other_link")
    assert error_of(visitor.on(task | {"lease": "x"}, "assist")) == (409, "unknown_lease")
    assert visitor.client.post(f"/v1/images/{ahead.image}/assist", json={}).status_code == 403
    visitor.answer(task)
    assert visitor.on(task, "assist").status_code == 409


def test_a_click_task_starts_from_its_own_mask_and_a_pick_has_none(rig, echo):
    batch = rig.batch([0.95, 0.95], strategy="adaptive", kinds=["click", "pick"])
    for image, kind in zip(batch.images, ["click", "pick"], strict=True):
        batch.post(f"/items/{image}/send", kind=kind)
    rig.settle()
    task = rig.lease(kinds=["click"])
    assert task["mask"]
    assert wait_for(lambda: echo)[0].is_likely
    for body, start in [({}, task["mask"]), ({"fresh": True}, None), ({"mask": TRUTH}, TRUTH)]:
        rig.on(task, "assist", clicks=[[5, 5, 0]], **body)
        assert echo[-1].mask == start
    assert error_of(rig.on(rig.lease(kinds=["pick"]), "assist")) == (422, "wrong_task_kind")


def test_a_find_is_encoded_ahead_at_the_size_of_its_objects(backend, client, monkeypatch, echo):
    fields = Fields(backend, client, monkeypatch)
    fields.batch(3, examples=1, kinds=["find"])
    task = fields.lease()
    fields.on(task, "assist", clicks=[[5, 5, 1]])
    ahead, click = echo
    assert list(ahead.focus) == task["view"]
    assert ahead.request.object_side == click.request.object_side == pytest.approx(19, abs=4)


def test_a_task_has_its_own_rate(rig, echo, monkeypatch):
    monkeypatch.setattr(rate_limits, "WINDOW_SECONDS", 2**30)
    monkeypatch.setattr(routes, "CLICKS_PER_SECOND", 2**-29)
    rig.batch([0.2, 0.2])
    first, second = rig.lease(), rig.lease()
    replies = [rig.on(task, "assist") for task in (first, first, first, second)]
    assert [reply.status_code for reply in replies] == [200, 200, 429, 200]


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ({"clicks": [[129, 5, 1]]}, "invalid_point"),
        ({"clicks": [[0.5, 0.25, 1]]}, "invalid_point"),
        ({"clicks": [[5, 5, 2]]}, "invalid_input"),
        ({"clicks": [[5, 5]]}, "invalid_input"),
        ({"clicks": [[5, 5, 1]] * (MAX_CLICKS + 1)}, "invalid_input"),
        ({"box": [200, 5, 9, 9]}, "invalid_box"),
        ({"box": [5, 5, 1e308, 9]}, "invalid_box"),
        ({"mask": {"size": [2, 2], "counts": [4]}}, "wrong_mask_size"),
        ({"mask": {"size": [96, 128], "counts": "0" * 1_000_001}}, "too_large"),
        ({"clicks": ON, "split": True}, "invalid_input"),
        ({"clicks": ON[:1], "split": True, "mask": rle.encode(MASKS[0])}, "invalid_input"),
    ],
)
def test_bad_input_never_reaches_the_worker(client, image, echo, body, code):
    assert error_of(client.post(f"/v1/images/{image}/assist", json=body))[1] == code
    assert not echo


def test_an_unreadable_image_is_the_callers_error(backend, client):
    backend.images.add("cut", "cut.png", encoded(PIXELS)[:300], PIXELS.shape[:2])
    with clicks_served(backend):
        assert client.post("/v1/images/cut/assist", json={"clicks": ON}).status_code == 422


def test_a_click_outlives_its_worker_and_fails_soon_with_none(backend, client, image, monkeypatch):
    replies = []

    def click():
        replies.append(client.post(f"/v1/images/{image}/assist", json={"clicks": ON[2:]}))

    clicker = threading.Thread(target=click)
    with clicks_served(backend, take=lambda _: None) as lost:
        clicker.start()
        wait_for(lambda: lost)
    with clicks_served(backend):
        clicker.join()
    monkeypatch.setattr(click_line, "_ABSENCE_SECONDS", 0.1)
    click()
    assert replies[0].status_code == 200
    assert error_of(replies[1]) == (503, "no_worker")


def test_a_worker_loads_nothing_until_clicks_are_likely_and_ends_when_idle(
    backend, image, monkeypatch
):
    prepared = []
    monkeypatch.setattr(click_worker, "prepare", lambda _, request, focus: prepared.append(focus))
    monkeypatch.setattr(click_worker, "_PAUSE_SECONDS", 0.02)
    worker = click_worker.ClickWorker(backend)
    for number, is_likely in enumerate([False, True, False]):
        focus = (number, 0, 1, 1)
        worker.take(Assist(image=image, request=ClickRequest(), focus=focus, is_likely=is_likely))
    wait_for(lambda: len(prepared) == 2)
    assert {focus[0] for focus in prepared} == {1, 2}
    monkeypatch.setattr(backend.settings, "idle_seconds", 0.1)
    started = time.monotonic()
    worker.run()
    assert time.monotonic() - started < 10
