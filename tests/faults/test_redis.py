"""A Redis that is unsafe, full, or no longer the primary."""

import os
from contextlib import contextmanager

import pytest

from maskwright.allocator.store.items import CHUNK
from maskwright.common.backend import Backend
from maskwright.common.errors import InvalidInput
from maskwright.common.jobs.table import Job
from maskwright.common.jobs.worker import presence_key
from maskwright.common.messages.payloads import Display
from maskwright.common.settings import Settings
from maskwright.gateway.app import create_app
from maskwright.server import backups, launcher, startup
from maskwright.server.data_folder import open_storage
from maskwright.server.private_redis import free_port
from tests.deploy.programs import running
from tests.support.batch_rig import Rig, error_of
from tests.support.players import Player, never_wait
from tests.support.system import MASKWRIGHT, claim_next, wait_for

TOKEN_REQUEST = {"name": "a", "role": "crowd"}


@contextmanager
def configured(redis, name, value):
    before = redis.config_get(name)[name]
    redis.config_set(name, value)
    try:
        yield
    finally:
        redis.config_set(name, before)


@contextmanager
def demoted(redis):
    redis.replicaof("127.0.0.1", free_port())
    try:
        yield
    finally:
        redis.replicaof("NO", "ONE")


def allocator(backend):
    url = backend.settings.redis_url.get_secret_value()
    variables = {"MASKWRIGHT_REDIS_URL": url, "MASKWRIGHT_DATA": str(backend.settings.data)}
    return running(*MASKWRIGHT, "worker", "allocate", env=os.environ | variables)


@pytest.mark.parametrize(
    ("name", "value", "remedy"),
    [("maxmemory-policy", "volatile-lru", "noeviction"), ("appendonly", "no", "appendonly yes")],
)
def test_a_redis_that_could_lose_work_is_refused_but_can_be_backed_up(
    tmp_path, name, value, remedy, monkeypatch
):
    monkeypatch.setattr(startup, "configure_logs", lambda _: None)
    with open_storage(Settings(data=tmp_path / "redis")) as (_, private):
        private.redis.config_set(name, value)
        settings = private.settings.model_copy(update={"data": tmp_path / "data"})
        backups.back_up(Backend(settings), tmp_path / "backup.zip")
        for start in (
            lambda: startup.connect(settings),
            lambda: launcher.serve(settings, print, print),
            lambda: backups.restore(Backend(settings), tmp_path / "backup.zip"),
        ):
            with pytest.raises(InvalidInput, match=remedy):
                start()


def test_deleting_a_large_batch_frees_a_full_redis_even_after_a_restart(backend, client):
    rig = Rig(backend, client)
    batch = rig.create(rig.images([0.5] * (CHUNK + 1)))
    assert backend.signing_key
    backend.redis.delete(backend.broker.list_key("allocate"))
    with configured(backend.redis, "maxmemory", 1):
        restarted = Backend(backend.settings)
        restarted.open()
        assert restarted.signing_key == backend.signing_key
        operator = create_app(restarted).test_client()
        operator.environ_base.update(client.environ_base)
        assert operator.post("/v1/tokens", json=TOKEN_REQUEST).status_code == 507
        for part in ("", "/items", "/images", "/workers", "/export"):
            assert operator.get(batch.path + part, buffered=True).status_code == 200, part
        assert operator.delete(f"{batch.path}?images=true").status_code == 200
        with allocator(backend):
            wait_for(lambda: not backend.redis.keys("image*") + backend.redis.keys("batch:*"), 60)


def test_sessions_and_payments_can_be_read_and_deleted_on_a_full_redis(
    backend, client, monkeypatch
):
    never_wait(monkeypatch)
    rig = Rig(backend, client)
    paid = rig.batch([0.5])
    rig.work()
    client.delete(paid.path)
    rig.batch([0.5])
    task = rig.lease()
    players = [
        Player(client, backend, image=rig.images([0.5])[0]),
        Player(client, backend, task=task["id"], lease=task["lease"]),
    ]
    with configured(backend.redis, "maxmemory", 1):
        assert len(client.get("/v1/sessions").json["sessions"]) == 2
        for player in players:
            assert client.get(f"{player.path}/log").status_code == 200
            assert client.delete(f"{player.path}?images=true").status_code == 204
        assert client.delete(f"/v1/payments/{paid.id}").status_code == 204
    assert backend.redis.keys("session*") + backend.redis.keys("payments*") == ["session-states"]


def test_a_redis_that_is_busy_with_a_long_script_gives_503(backend, client):
    def is_busy():
        reply = client.get("/v1/batches")
        return reply.status_code != 200 and reply

    with configured(backend.redis, "busy-reply-threshold", 1):
        pool = backend.redis.connection_pool
        spinning = pool.get_connection()
        spinning.send_command("EVAL", "while true do end", 0)
        try:
            assert error_of(wait_for(is_busy, 10)) == (503, "unavailable")
        finally:
            backend.redis.script_kill()
            spinning.disconnect()
            pool.release(spinning)
            wait_for(lambda: not is_busy(), 10)


def test_a_full_redis_uses_up_none_of_a_jobs_attempts(backend):
    backend.jobs.add(Job("display", Display(image="i")))
    with configured(backend.redis, "maxmemory", 1):
        backend.jobs.extend(claim_next(backend, "refine"), 0, refund=True)
        backend.jobs.recover("refine", ahead_seconds=1)
        assert claim_next(backend, "refine").attempt == 1


def test_a_failover_gives_503_and_every_connection_to_the_old_primary_is_dropped(backend, client):
    pool = backend.redis.connection_pool
    connections = [pool.get_connection() for _ in range(3)]
    for connection in connections:
        pool.release(connection)

    def client_ids():
        lent = [pool.get_connection() for _ in connections]
        for connection in lent:
            connection.send_command("CLIENT", "ID")
        ids = {connection.read_response() for connection in lent}
        for connection in lent:
            pool.release(connection)
        return ids

    before = client_ids()
    with demoted(backend.redis):
        assert error_of(client.post("/v1/tokens", json=TOKEN_REQUEST)) == (503, "unavailable")
    assert not before & client_ids()
    assert client.post("/v1/tokens", json=TOKEN_REQUEST).status_code == 201


def test_a_worker_outlives_a_failover(backend, client):
    rig = Rig(backend, client)
    with allocator(backend) as worker:
        wait_for(lambda: backend.redis.exists(presence_key("allocate")))
        backend.redis.config_resetstat()
        with demoted(backend.redis):
            wait_for(lambda: "errorstat_READONLY" in backend.redis.info("errorstats"))
        rig.create(rig.images([0.5]))
        wait_for(lambda: backend.jobs.backlog("segment")[0], 60)
        assert worker.poll() is None
