"""From a batch's or a session's change to the receiver, through the real gateway and job table."""

import time

import pytest
import structlog

from maskwright.allocator.store.batches import BatchRecords
from maskwright.allocator.tasks import sweep_batches
from maskwright.common.webhooks import records
from maskwright.notifier import tasks
from tests.support.batch_rig import HOUR, Rig, error_of
from tests.support.fields import Fields
from tests.support.pictures import encoded
from tests.support.players import PIXELS, Player, holder_of, never_wait
from tests.support.receiver import PATH, SECRET
from tests.support.system import claim_next, run_jobs, run_next


@pytest.fixture
def rig(backend, client, receiver):
    backend.settings.webhook_allow = receiver.host
    return Rig(backend, client)


def deliver(backend, hours_later=0):
    backend.jobs.recover("notify", ahead_seconds=hours_later * HOUR)
    run_jobs(backend, ["notify"])


def holds_secrets(text):
    return PATH in text or SECRET.removeprefix("whsec_") in text


def test_a_batch_tells_of_each_turn_in_its_life_once(rig, receiver):
    def news():
        rig.work()
        sweep_batches(rig.backend, time.time())
        receiver.calls.clear()
        deliver(rig.backend)
        return receiver.types

    batch = rig.batch([0.5, 0.6], 54, start=False, name="é", webhook=receiver.webhook)
    assert news() == ["batch.planned"]
    batch.post(f"/items/{batch.images[1]}/accept")
    batch.post(f"/items/{batch.images[1]}/unaccept")
    assert news() == []
    batch.post("/start")
    assert news() == ["batch.out_of_budget", "batch.done"]
    status = batch.get()
    told = {name: status[name] for name in ("id", "name", "state", "budget_seconds")}
    assert receiver.calls[1].data == told | {
        "spent_seconds": 54,
        "quality": status["quality"]["mean"],
    }
    batch.post("/budget", seconds=54)
    assert news() == ["batch.done"]
    batch.post(f"/items/{batch.images[0]}/send", kind="draw")
    assert "batch.out_of_budget" in news()
    batch.post("/cancel")
    assert news() == []

    listed = batch.get("/webhook")
    assert (status["has_webhook"], listed["url"]) == (True, f"http://{receiver.host}")
    assert {(each["state"], each["attempts"]) for each in listed["deliveries"]} == {
        ("delivered", 1)
    }
    assert listed["deliveries"][-1]["type"] == "batch.planned"
    assert error_of(rig.client.get(f"{rig.batch([0.5]).path}/webhook")) == (404, "no_webhook")


@pytest.mark.parametrize(("start", "state"), [(False, "planned"), (True, "done")])
@pytest.mark.parametrize("examples", [1, 2])
def test_nothing_is_told_while_a_finder_learns_or_searches(
    rig, receiver, monkeypatch, start, state, examples
):
    rig = Fields(rig.backend, rig.client, monkeypatch)
    images, told = rig.images(2), []
    batch = rig.create(
        images,
        0,
        **rig.examples(images[:examples]),
        strategy="adaptive",
        start=start,
        webhook=receiver.webhook,
    )
    while any(run_next(rig.backend, queue) for queue in ("allocate", "segment", "predict")):
        told = [each["type"] for each in batch.get("/webhook")["deliveries"]]
        assert f"batch.{state}" not in told or batch.get()["state"] == state
    assert told.count(f"batch.{state}") == 1


def test_a_plan_that_is_overtaken_or_stored_twice_tells_nothing_more(rig, receiver, monkeypatch):
    store_plan, top_ups = BatchRecords.store_plan, [1]

    def interrupted(self, batch, plan):
        if top_ups:
            rig.client.post(f"/v1/batches/{batch.id}/budget", json={"seconds": top_ups.pop()})
        store_plan(self, batch, plan)
        store_plan(self, batch, plan)

    monkeypatch.setattr(BatchRecords, "store_plan", interrupted)
    rig.batch([0.5], 0, webhook=receiver.webhook)
    deliver(rig.backend)
    told = [(call.type, call.data["budget_seconds"]) for call in receiver.calls]
    assert told == [("batch.out_of_budget", 1), ("batch.done", 1)]


def test_failed_items_and_a_missing_model_need_attention(rig, receiver):
    batch = rig.create(rig.images([0.5, None]), webhook=receiver.webhook)
    rig.backend.jobs.note_delay("segment", "The model could not be fetched.", 60)
    for step in (lambda: None, rig.settle):
        step()
        sweep_batches(rig.backend, time.time())
        sweep_batches(rig.backend, time.time())
    deliver(rig.backend)
    assert set(receiver.types) == {"batch.needs_attention"}
    codes = [call.data["notice"]["code"] for call in receiver.calls]
    assert (codes, batch.get()["state"]) == (["model_unavailable", "items_failed"], "running")


def test_a_failure_is_tried_again_later_under_the_same_id(rig, receiver):
    receiver.replies = [500, (429, {"Retry-After": str(2 * HOUR)})]
    with structlog.testing.capture_logs() as logs:
        batch = rig.batch([0.5], start=False, webhook=receiver.webhook)
        deliver(rig.backend)
        [waiting] = batch.get("/webhook")["deliveries"]
        assert (waiting["state"], waiting["status"]) == ("pending", 500)
        assert waiting["next_attempt_at"] > waiting["last_attempt_at"]
        for hours_later, calls in [(1, 2), (1, 2), (3, 3), (99, 3)]:
            deliver(rig.backend, hours_later)
            assert [call.id for call in receiver.calls] == [waiting["id"]] * calls
    [ended] = batch.get("/webhook")["deliveries"]
    assert (ended["state"], ended["attempts"], ended["error"]) == ("delivered", 3, None)
    page = rig.client.get("/metrics").text
    assert 'webhook_attempts_total{outcome="retried"} 2' in page
    assert "step_failures" not in page
    assert not holds_secrets(f"{logs}{batch.get()}{batch.get('/webhook')}{page}")


def test_a_worker_that_dies_after_sending_repeats_the_id(rig, receiver, monkeypatch):
    batch = rig.batch([0.5], start=False, webhook=receiver.webhook)
    with monkeypatch.context() as dying:
        dying.setattr(tasks, "record_attempt", lambda *_, **__: None)
        tasks.call_webhook(rig.backend, claim_next(rig.backend, "notify").job)
    deliver(rig.backend, hours_later=1)
    assert (len(receiver.calls), len(receiver.events(batch.id))) == (2, 1)


def test_attempts_run_out_and_410_ends_all_calls(rig, receiver):
    attempts = len(tasks.PAUSES_SECONDS) + 1
    receiver.replies = [500] * attempts + [410]
    batch = rig.batch([0.5], 0, start=False, webhook=receiver.webhook)
    for _ in range(attempts + 1):
        deliver(rig.backend, hours_later=24)
    assert len(receiver.calls) == attempts
    for change in (lambda: batch.post("/start"), lambda: batch.post("/budget", seconds=1)):
        change()
        rig.settle()
        deliver(rig.backend, hours_later=24)
    listed = batch.get("/webhook")
    assert (len(receiver.calls), listed["disabled"]) == (attempts + 1, True)
    assert [each["state"] for each in listed["deliveries"]] == ["failed"] * 3


def test_only_recent_deliveries_are_kept(rig, receiver, monkeypatch):
    monkeypatch.setattr(records, "KEPT_DELIVERIES", 3)
    batch = rig.batch([0.5], 0, webhook=receiver.webhook)
    for _ in range(3):
        batch.post("/budget", seconds=1)
        rig.settle()
        deliver(rig.backend)
    kept = {each["id"] for each in batch.get("/webhook")["deliveries"]}
    assert (len(receiver.calls), len(kept)) == (8, 3)
    assert receiver.calls[-1].id in kept


def test_a_deleted_batch_takes_its_webhook_and_waiting_calls_along(rig, receiver):
    receiver.replies = [(503, {"Retry-After": str(HOUR)})]
    batch = rig.batch([0.5], start=False, webhook=receiver.webhook)
    deliver(rig.backend)
    rig.client.delete(batch.path)
    rig.settle()
    deliver(rig.backend)
    redis = rig.backend.redis
    assert (len(receiver.calls), redis.keys("webhook*"), redis.hlen("jobs")) == (1, [], 0)


def test_a_session_tells_of_each_finish_and_only_an_admin_names_where(
    rig, receiver, app, monkeypatch
):
    never_wait(monkeypatch)
    image = rig.backend.images.add("i", "a.png", encoded(PIXELS), PIXELS.shape[:2]).id
    token = rig.client.post("/v1/tokens", json={"name": "a", "role": "session"}).json
    other = holder_of(app, token)
    refused = other.post("/v1/sessions", json={"image": image, "webhook": receiver.webhook})
    assert error_of(refused) == (403, "forbidden")

    player = Player(rig.client, rig.backend, image=image, webhook=receiver.webhook)
    for move in ("give-up", "undo", "give-up"):
        player.move(move)
    deliver(rig.backend)
    told = [(call.type, call.data["outcome"]) for call in receiver.events(player.id)]
    assert told == [("session.done", "given_up")] * 2
    assert len(rig.client.get(f"{player.path}/webhook").json["deliveries"]) == 2
    assert other.get(f"{player.path}/webhook").status_code == 403
    assert not holds_secrets(f"{player.session}{rig.client.get(f'{player.path}/log').text}")
    rig.client.delete(player.path)
    assert rig.backend.redis.keys("webhook*") == []


@pytest.mark.parametrize(
    ("wrong", "code"),
    [
        ({"url": f"ftp://hooks.test{PATH}"}, "invalid_input"),
        ({"url": f"http://hooks.test:0{PATH}"}, "invalid_input"),
        ({"url": f"http://[{PATH}"}, "invalid_input"),
        ({"url": f"http://hooks.test{PATH}\n"}, "invalid_input"),
        ({"url": f"http://hooks.test{PATH * 200}"}, "invalid_input"),
        ({"secret": "whsec_c2hvcnQ="}, "invalid_input"),
        ({"secret": SECRET + "é"}, "invalid_input"),
        ({}, "private_address"),
    ],
)
def test_a_wrong_webhook_is_refused_and_not_echoed(rig, receiver, wrong, code):
    rig.backend.settings.webhook_allow = ""
    body = {"images": rig.images([0.5]), "budget": {"seconds": 0}}
    reply = rig.client.post("/v1/batches", json=body | {"webhook": receiver.webhook | wrong})
    assert error_of(reply) == (422, code)
    assert not holds_secrets(reply.text)
    assert rig.backend.redis.keys("batch*") + rig.backend.redis.keys("webhook*") == []
