"""Work that was done is paid for, at its own rate, within a bound that is known beforehand."""

import csv
import io
import time

import pytest

from tests.support.batch_rig import HOUR, error_of, right_answer


def payments(text):
    rows = csv.DictReader(io.StringIO(text.lstrip("\ufeff")))
    return {row["worker"]: (float(row["payable_seconds"]), row["payment"]) for row in rows}


def visit(rig, batch, **terms):
    link = batch.post("/links", **terms).json
    return link, rig.with_token(link["token"])


def ending(visitor, worker):
    found = visitor.client.get("/v1/link", query_string={"worker": worker}).json
    return found["ending"], found["completion_code"]


def test_work_on_a_lapsed_lease_is_paid_although_the_link_has_filled(rig):
    batch = rig.batch([0.2, 0.3], hourly_rate=36)
    _, visitor = visit(rig, batch, max_tasks=1)
    offline = visitor.lease("offline")
    rig.pass_time()
    visitor.answer(visitor.lease("other"))

    assert error_of(visitor.on(offline, "renew")) == (409, "task_taken")
    assert error_of(visitor.answer(offline)) == (409, "task_taken")
    assert payments(batch.export("payments").text) == {
        "offline": (54, "0.54"),
        "other": (54, "0.54"),
    }


def test_work_that_was_begun_before_a_link_expired_counts(rig, monkeypatch):
    batch = rig.batch([0.2, 0.3])
    _, visitor = visit(
        rig, batch, expires_in_seconds=60, tasks_per_worker=1, completion_code="C0DE"
    )
    task, later = visitor.lease("ann"), time.time() + 100
    monkeypatch.setattr(time, "time", lambda: later)

    assert error_of(visitor.ask("ann")) == (401, "link_expired")
    assert visitor.answer(task).status_code == 200
    assert ending(visitor, "ann") == ("finished", "C0DE")


def test_however_many_leases_lapse_all_are_paid_within_the_stated_bound(rig):
    batch = rig.batch([0.2] * 3, 162)
    bound, tasks = batch.get()["most_payable_seconds"], []
    for number in range(20):
        if (reply := rig.ask(f"worker {number}")).status_code == 200:
            tasks.append(reply.json)
        rig.pass_time()
    assert len(tasks) > 3
    assert "late_reserve_full" in batch.get()["notice_codes"]

    for task in tasks:
        rig.answer(task)
    owed = [seconds for seconds, _ in payments(batch.export("payments").text).values()]
    assert owed == [54] * len(tasks)
    assert sum(owed) <= bound == 162 + 10 * 54


def test_a_day_later_abandoned_tasks_go_out_again(rig):
    batch = rig.batch([0.2], 54)
    while (reply := rig.ask(f"gone {time.time()}")).status_code == 200:
        last = reply.json
        rig.pass_time()
    rig.pass_time(26 * HOUR)
    assert rig.lease("ann")["id"] == last["id"]
    assert "late_reserve_full" not in batch.get()["notice_codes"]


def test_no_task_stays_with_an_absent_worker_for_more_than_a_day(rig):
    batch = rig.batch([0.2] * 25, 25 * 54)
    rig.client.post("/v1/tasks/lease-many", json={"count": 25})
    rig.pass_time()
    assert batch.get()["tasks"]["leased"] == 15
    rig.pass_time(26 * HOUR)
    assert batch.get()["tasks"]["leased"] == 0


def test_a_mask_can_be_accepted_although_its_task_must_stay_with_its_worker(rig):
    batch = rig.batch([0.2] * 11, 11 * 54)
    tasks = [rig.lease(f"worker {number}") for number in range(11)]
    for task in tasks:
        assert batch.post(f"/items/{task['image']['id']}/accept").status_code == 200
    before = [item["mask"] for item in batch.items()]
    for task in tasks:
        rig.answer(task)
    rig.settle()
    assert [item["mask"] for item in batch.items()] == before
    assert [seconds for seconds, _ in payments(batch.export("payments").text).values()] == [54] * 11


def test_a_new_hourly_rate_leaves_past_work_alone(rig):
    batch = rig.batch([0.2, 0.3, 0.4], 54)
    for rate, owed in [(None, ""), (20, "0.6"), (40, "1.2")]:
        if rate:
            batch.post("/budget", seconds=54, hourly_rate=rate)
        rig.finish(batch, ann=right_answer)
        assert payments(batch.export("payments").text)["ann"][1] == owed
    assert batch.get()["payment"] == 1.2


def test_each_ending_has_its_own_code(rig):
    batch = rig.batch([0.2] * 4)
    codes = {"completion_code": "DONE", "nothing_left_code": "NONE", "stopped_code": "STOP"}
    _, visitor = visit(rig, batch, tasks_per_worker=2, **codes)
    for worker in ("whole", "whole", "barred", "half"):
        visitor.answer(visitor.lease(worker))
    batch.post("/workers/bar", worker="barred")
    assert ending(visitor, "barred") == ("stopped", "STOP")
    batch.post("/cancel")

    assert ending(visitor, "whole") == ("finished", "DONE")
    assert ending(visitor, "half") == ending(visitor, "latecomer") == ("nothing_left", "NONE")


def test_by_default_only_those_who_worked_get_the_success_code(rig):
    batch = rig.batch([0.2] * 2)
    link, visitor = visit(rig, batch, tasks_per_worker=5, completion_code="DONE")
    for worker in ("half", "barred"):
        visitor.answer(visitor.lease(worker))
    batch.post("/workers/bar", worker="barred")
    batch.post("/cancel")
    codes = [ending(visitor, worker)[1] for worker in ("half", "barred", "latecomer")]
    assert codes == ["DONE", link["stopped_code"], link["nothing_left_code"]]
    assert len({*codes, None}) == 4


def test_a_code_outlasts_a_top_up_and_the_links_revocation(rig, client):
    batch = rig.batch([0.2] * 3, 54)
    link, visitor = visit(rig, batch, tasks_per_worker=5, completion_code="DONE")
    visitor.answer(visitor.lease("ann"))
    rig.settle()
    assert ending(visitor, "ann") == ("nothing_left", "DONE")

    batch.post("/budget", seconds=108)
    rig.settle()
    assert ending(visitor, "ann") == ("nothing_left", "DONE")
    visitor.answer(visitor.lease("bo"))
    client.delete(f"{batch.path}/links/{link['id']}")
    assert ending(visitor, "ann")[1] == ending(visitor, "bo")[1] == "DONE"


def test_someone_who_is_waiting_may_finish_but_not_while_there_is_a_task(rig):
    _, visitor = visit(rig, rig.batch([0.2] * 2), tasks_per_worker=5, completion_code="DONE")
    visitor.answer(visitor.lease("ann"))

    def finish():
        return visitor.client.post("/v1/link/finish", json={"worker": "ann"})

    assert error_of(finish()) == (409, "task_waiting")
    held = visitor.lease("slow")
    assert finish().json["completion_code"] == "DONE"
    visitor.on(held, "release")
    assert visitor.ask("ann").headers["Maskwright-No-Task"] == "finished"


@pytest.mark.parametrize("query", ["", "?payments=true"])
def test_what_is_owed_outlasts_the_batch_until_it_is_deleted_too(rig, client, query):
    batch = rig.batch([0.2], hourly_rate=36, name="Birds")
    rig.finish(batch, ann=right_answer)
    client.delete(batch.path + query)
    rig.settle()
    path = f"/v1/payments/{batch.id}"

    if not query:
        (kept,) = client.get("/v1/payments").json["payments"]
        assert (kept["name"], kept["workers"], kept["payable_seconds"]) == ("Birds", 1, 54)
        assert payments(client.get(path).text) == {"ann": (54, "0.54")}
        assert client.delete(path).status_code == 204
    assert error_of(client.get(path)) == (404, "unknown_payments")
    assert rig.backend.redis.keys("payments*") == []
