import time

import pytest

from tests.support.batch_rig import error_of


def open_link(rig, batch, **terms):
    link = batch.post("/links", **terms).json
    assert link["url"].endswith(f"/work/{link['token']}")
    return link, rig.with_token(link["token"])


def progress(visitor, worker):
    found = visitor.client.get("/v1/link", query_string={"worker": worker}).json
    return found["answered"], found["completion_code"], found["redirect_url"]


def test_a_worker_gets_their_tasks_and_then_the_code(rig):
    url = "https://platform.example/done?cc=C0DE"
    terms = {"tasks_per_worker": 2, "completion_code": "C0DE", "redirect_url": url}
    _, visitor = open_link(rig, rig.batch([0.2] * 4), **terms)

    first, second = visitor.lease("p1"), visitor.lease("p1")
    assert visitor.ask("p1").headers["Maskwright-No-Task"] == "wait"
    visitor.answer(first)
    assert progress(visitor, "p1") == (1, None, None)

    visitor.answer(second, worker="p2")
    assert visitor.ask("p1").headers["Maskwright-No-Task"] == "finished"
    assert progress(visitor, "p1") == (2, "C0DE", url)
    assert progress(visitor, "p2") == (0, None, None)


def test_the_code_also_comes_when_the_work_runs_out(rig):
    _, visitor = open_link(rig, rig.batch([0.2]), tasks_per_worker=5, completion_code="C0DE")
    visitor.answer(visitor.lease("p1"))
    rig.settle()
    assert progress(visitor, "p1") == (1, "C0DE", None)


def test_made_up_workers_cannot_pass_the_cap(rig):
    batch = rig.batch([0.2] * 6)
    _, visitor = open_link(rig, batch, max_tasks=2)
    lapsed = [visitor.lease("a"), visitor.lease("b")]
    assert visitor.ask("c").status_code == 204
    rig.pass_time()

    visitor.on(visitor.lease("c"), "release")
    for task in [visitor.lease("d"), visitor.lease("e")]:
        assert visitor.answer(task).status_code == 200
    assert [error_of(visitor.answer(task)) for task in lapsed] == [(409, "task_taken")] * 2
    assert error_of(visitor.ask("f")) == (403, "link_full")
    charged = {row["worker"]: row["charged_seconds"] for row in batch.get("/workers")["workers"]}
    assert charged == {"a": 0, "b": 0, "d": 54, "e": 54}


def test_giving_tasks_back_is_no_way_to_browse_a_batch(rig):
    _, visitor = open_link(rig, rig.batch([0.2] * 6), max_tasks=1)
    for _ in range(10):
        visitor.on(visitor.lease("a"), "release")
    assert error_of(visitor.ask("a")) == (403, "link_full")


def test_late_work_counts_towards_a_workers_tasks(rig):
    _, visitor = open_link(rig, rig.batch([0.2, 0.3]), tasks_per_worker=1, completion_code="C0DE")
    task = visitor.lease("p1")
    rig.pass_time()
    rig.lease("bob")
    assert error_of(visitor.answer(task)) == (409, "task_taken")
    assert progress(visitor, "p1") == (1, "C0DE", None)


def test_a_link_opens_nothing_else(rig):
    other, batch = rig.batch([0.2, 0.3]), rig.batch([0.2, 0.3])
    _, visitor = open_link(rig, batch)
    assert visitor.lease()["batch"] == batch.id

    refused = [
        visitor.ask(batch=other.id),
        *(visitor.on(rig.lease(batch=one.id), "release") for one in (other, batch)),
        visitor.client.post("/v1/tasks/lease-many", json={"count": 1}),
        *(visitor.client.get(batch.path + part) for part in ("", "/items", "/export", "/links")),
    ]
    assert {reply.status_code for reply in refused} == {403}


def test_revoking_ends_the_link_and_its_leases(rig, client):
    batch = rig.batch([0.2, 0.3])
    link, visitor = open_link(rig, batch)
    task = visitor.lease()
    assert client.delete(f"/v1/batches/other/links/{link['id']}").status_code == 404

    assert client.delete(f"{batch.path}/links/{link['id']}").status_code == 204
    for reply in (visitor.ask(), visitor.answer(task), visitor.on(task, "renew")):
        assert error_of(reply) == (403, "link_revoked")
    [listed] = batch.get("/links")["links"]
    assert listed["revoked"]
    assert not {"token", "url"} & listed.keys()


def test_a_link_ends_with_its_time_or_its_batch(rig, client, monkeypatch):
    batch = rig.batch([0.2])
    _, brief = open_link(rig, batch, expires_in_seconds=60)
    _, lasting = open_link(rig, batch)
    later = time.time() + 3600
    monkeypatch.setattr(time, "time", lambda: later)
    assert error_of(brief.ask()) == (401, "link_expired")
    assert lasting.ask().status_code == 200

    client.delete(batch.path)
    assert error_of(lasting.ask()) == (403, "link_revoked")


@pytest.mark.parametrize("url", ["javascript:alert(1)", "//elsewhere", "https://a b"])
def test_a_redirect_must_be_a_web_address(rig, url):
    assert rig.batch([0.2]).post("/links", redirect_url=url).status_code == 422
