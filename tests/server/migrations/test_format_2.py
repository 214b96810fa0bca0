"""`1-busy.zip` is a backup made by release 0.1 with a job at each of its steps, one of them
running and one failed, with leases out and with sessions under way."""

from contextlib import suppress

import pytest
from redis.client import Pipeline

from maskwright.common.backend import FORMAT_VERSION
from maskwright.common.masks import rle
from maskwright.server import backups
from maskwright.server.migrations import rewriter
from maskwright.server.migrations.migrate import migrate
from tests.support.players import OBJECT, never_wait, truthful
from tests.support.searches import OLD, put_old_store
from tests.support.system import run_jobs


class Killed(BaseException):
    pass


@pytest.fixture
def old_store(backend):
    def load():
        backend.redis.flushall()
        put_old_store(backend)
        backend.open()

    load()
    return load


def contents(redis):
    """Without the times at which jobs were queued."""
    records = backups._read_records(redis)
    return {key: sorted(values) for key, _, values, _ in records if not key.endswith(":since")}


def test_work_that_was_under_way_is_finished(old_store, backend, client, monkeypatch):
    never_wait(monkeypatch)
    migrate(backend)
    run_jobs(backend)
    assert not backend.redis.hlen("jobs")

    batches = {name: f"/v1/batches/{id}" for name, id in OLD["batches"].items()}
    new = client.get(batches["new"] + "/items").json["items"]
    assert [item["status"] for item in new] == ["failed", "ok", "ok", "ok", "ok"]
    assert "damaged" in new[0]["error"] or "truncated" in new[0]["error"]
    assert client.get(batches["not_begun"]).json["counts"]["ok"] == 1

    paths = {name: f"/v1/sessions/{id}" for name, id in OLD["sessions"].items()}
    sessions = {name: client.get(path).json for name, path in paths.items()}
    assert sessions["delivering"]["task"]["status"] == "accepted"
    assert sessions["delivered"]["task"]["status"] == "accepted"
    assert (sessions["finishing"]["state"], sessions["finishing"]["notices"]) == ("done", [])
    assert client.get(paths["done"] + "/cut-out.png").data.startswith(b"\x89PNG")
    assert backend.images.get(OLD["image"]).thumbnail

    session = sessions["under_way"]
    assert (session["answers"], session["task"]["status"]) == (9, "leased")
    body = {"question": session["turn"], "answer": truthful(session["question"])}
    client.post(paths["under_way"] + "/answers", json=body)
    body = {"lease": OLD["lease"]["lease"], "mask": rle.encode(OBJECT)}
    assert client.post(f"/v1/tasks/{OLD['lease']['task']}/answer", json=body).status_code == 200
    run_jobs(backend)
    assert client.get(paths["under_way"]).json["answers"] == 10
    batch = client.get(batches["worked_on"]).json
    assert (batch["tasks"]["answered"], batch["spent_seconds"]) == (5, 270)
    workers = client.get(batches["worked_on"] + "/workers").json["workers"]
    assert [worker["payment"] for worker in workers] == [1.08, 1.08, 0.54]


def test_a_migration_that_is_killed_anywhere_ends_the_same(old_store, backend, monkeypatch):
    migrate(backend)
    whole, execute = contents(backend.redis), Pipeline.execute
    monkeypatch.setattr(rewriter, "_AT_ONCE", 4)

    for fatal in range(1, 100):
        old_store()
        writes = iter(range(1, 1000))

        def die_after(pipeline, *given, fatal=fatal, writes=writes):
            execute(pipeline, *given)
            if next(writes) == fatal:
                raise Killed

        with monkeypatch.context() as patch, suppress(Killed):
            patch.setattr(Pipeline, "execute", die_after)
            migrate(backend)
            break
        assert backend.stored_format == FORMAT_VERSION  # so release 0.1 keeps out
        migrate(backend)
        assert contents(backend.redis) == whole
    assert 5 < fatal < 99
