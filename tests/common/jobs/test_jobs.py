import errno

import pytest

from maskwright.common.errors import InvalidInput, ModelUnavailable
from maskwright.common.jobs import runner
from maskwright.common.jobs.broker import KEY_PREFIX
from maskwright.common.jobs.runner import MAX_ATTEMPTS, run_next
from maskwright.common.jobs.table import CLAIM_SECONDS, Job, Stop

WORK, RECORD = Stop(queue="segment", step="work"), Stop(queue="allocate", step="record")


@pytest.fixture
def recorded(monkeypatch):
    """The data of each job that reached its last stop."""
    seen = []
    monkeypatch.setitem(runner.STEPS, "work", lambda backend, job: {"worked": True})
    monkeypatch.setitem(runner.STEPS, "record", lambda backend, job: seen.append(job.data))
    return seen


def fail_with(monkeypatch, error, name="work"):
    def fail(backend, job):
        raise error

    monkeypatch.setitem(runner.STEPS, name, fail)


def work_through(backend, rounds=1):
    for _ in range(rounds):
        for queue in ("segment", "allocate"):
            backend.jobs.recover(queue, ahead_seconds=3600)
            run_next(backend, queue)


def test_a_job_visits_each_stop_and_leaves_nothing_behind(backend, recorded):
    job = Job(id="a", route=[WORK, RECORD], data={"batch": "b"})
    backend.blobs.put(job.scratch, b"interim")
    backend.jobs.add(job)
    work_through(backend)
    assert recorded == [{"batch": "b", "worked": True}]
    assert backend.redis.keys("jobs*") == []
    assert backend.blobs.keys() == []


def test_a_backlog_is_one_message_and_a_lost_one_is_sent_again(backend):
    for index in range(20):
        backend.jobs.add(Job(id=str(index), route=[WORK]))
    assert backend.redis.llen(KEY_PREFIX + "segment") == 1
    backend.redis.delete(KEY_PREFIX + "segment")
    backend.jobs.recover("segment")
    assert backend.redis.llen(KEY_PREFIX + "segment") == 1
    assert backend.jobs.backlog("segment")[:2] == (20, 0)


def test_a_silent_worker_loses_its_job_and_cannot_finish_it(backend):
    backend.jobs.add(Job(id="a", route=[WORK]))
    first = backend.jobs.claim("segment")
    assert backend.jobs.recover("segment") == 0
    assert backend.jobs.recover("segment", ahead_seconds=CLAIM_SECONDS + 1) == 1
    second = backend.jobs.claim("segment")
    assert second.attempt == 2
    assert not backend.jobs.finish(first, None)
    assert backend.jobs.finish(second, None)


def test_requests_with_one_id_merge_but_one_made_during_the_run_is_kept(backend):
    job = Job(id="plan", route=[RECORD])
    backend.jobs.add(job)
    backend.jobs.add(job)
    claim = backend.jobs.claim("allocate")
    assert backend.jobs.claim("allocate") is None
    backend.jobs.add(job)
    assert backend.jobs.claim("allocate") is None
    backend.jobs.finish(claim, None)
    assert backend.jobs.claim("allocate").job.id == "plan"


def test_a_later_job_overtakes_one_that_lags(backend):
    backend.jobs.add(Job(id="bulk", route=[WORK], lag_seconds=100))
    backend.jobs.add(Job(id="small", route=[WORK]))
    assert backend.jobs.claim("segment").job.id == "small"


def test_a_job_that_always_kills_its_worker_is_reported(backend, recorded):
    backend.jobs.add(Job(id="a", route=[WORK, RECORD]))
    for _ in range(MAX_ATTEMPTS):
        backend.jobs.claim("segment")
        backend.jobs.recover("segment", ahead_seconds=3600)
    work_through(backend)
    assert "died" in recorded[0]["error"]


def test_bad_input_fails_at_once(backend, recorded, monkeypatch):
    fail_with(monkeypatch, InvalidInput("The file is cut short."))
    backend.jobs.add(Job(id="a", route=[WORK, RECORD]))
    work_through(backend)
    assert recorded == [{"error": "The file is cut short."}]


def test_an_unexpected_error_is_tried_again_before_it_counts(backend, recorded, monkeypatch):
    fail_with(monkeypatch, KeyError("x"))
    backend.jobs.add(Job(id="a", route=[WORK, RECORD]))
    work_through(backend, MAX_ATTEMPTS - 1)
    assert recorded == []
    work_through(backend)
    assert recorded == [{"error": "KeyError: 'x'"}]


def test_a_full_disk_never_fails_a_job(backend, recorded, monkeypatch):
    backend.jobs.add(Job(id="a", route=[WORK, RECORD]))
    with monkeypatch.context() as patch:
        fail_with(patch, OSError(errno.ENOSPC, "full"))
        work_through(backend, 2 * MAX_ATTEMPTS)
    work_through(backend)
    assert recorded == [{"worked": True}]


def test_a_job_whose_failure_cannot_be_recorded_is_kept(backend, monkeypatch):
    fail_with(monkeypatch, KeyError("x"), "record")
    backend.jobs.add(Job(id="a", route=[RECORD]))
    work_through(backend, 3 * MAX_ATTEMPTS)
    assert backend.jobs.exists("a")


def test_a_job_is_dropped_once_its_guard_is_gone(backend, recorded):
    backend.jobs.add(Job(id="a", route=[WORK, RECORD], guard="batch:deleted"))
    work_through(backend)
    assert recorded == []
    assert not backend.jobs.exists("a")


def test_a_job_that_must_run_again_keeps_its_scratch_files(backend, monkeypatch):
    job = Job(id="a", route=[RECORD])
    monkeypatch.setitem(runner.STEPS, "record", lambda backend, _: backend.jobs.add(job))
    key = backend.blobs.put(job.scratch, b"for the second run")
    backend.jobs.add(job)
    run_next(backend, "allocate")
    assert backend.blobs.keys() == [key]


def test_a_batch_sits_out_one_failed_download(backend, recorded, monkeypatch):
    backend.jobs.add(Job(id="a", route=[WORK, RECORD]))
    with monkeypatch.context() as patch:
        fail_with(patch, ModelUnavailable("No network."))
        work_through(backend)
    work_through(backend)
    assert recorded == [{"worked": True}]
