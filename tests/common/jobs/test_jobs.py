import base64
import errno
import json

import pytest

from maskwright.common.errors import InvalidInput, ModelUnavailable
from maskwright.common.jobs import runner
from maskwright.common.jobs.runner import MAX_ATTEMPTS, StepFailed, run_step, task
from maskwright.common.jobs.table import CLAIM_SECONDS, Job
from maskwright.common.messages.step import FallibleStep, Step
from tests.support.system import claim_next, run_next


class Record(Step):
    queue: str = "allocate"
    note: str = "worked"


class Work(FallibleStep):
    queue: str = "segment"

    def on_failure(self, cause):
        return Record(note=cause)


@pytest.fixture
def recorded(monkeypatch):
    """The note of each job that reached its last step."""
    seen = []
    monkeypatch.setitem(runner.HANDLERS, "work", lambda backend, job: Record())
    monkeypatch.setitem(runner.HANDLERS, "record", lambda backend, job: seen.append(job.step.note))
    return seen


def fail_with(monkeypatch, error, name="work"):
    def fail(backend, job):
        raise error

    monkeypatch.setitem(runner.HANDLERS, name, fail)


def messages(backend, queue="segment"):
    """Each waiting Celery message's task and arguments."""
    sent = map(json.loads, backend.redis.lrange(backend.broker.list_key(queue), 0, -1))
    return [(m["headers"]["task"], *json.loads(base64.b64decode(m["body"]))[0]) for m in sent]


def work_through(backend, rounds=1):
    for _ in range(rounds):
        for queue in ("segment", "allocate"):
            backend.jobs.recover(queue, ahead_seconds=3600)
            run_next(backend, queue)


def test_a_job_visits_each_step_and_leaves_nothing_behind(backend, recorded):
    job = Job(id="a", step=Work())
    backend.blobs.put(job.scratch, b"interim")
    backend.jobs.add(job)
    work_through(backend)
    assert recorded == ["worked"]
    assert backend.redis.keys("jobs*") == []
    assert backend.blobs.keys() == []


def test_a_backlog_is_one_message_that_names_its_job_and_is_sent_again_if_lost(backend):
    for index in range(20):
        backend.jobs.add(Job(f"job-{index}", Work()))
    assert messages(backend) == [("maskwright.work", "job-0")]

    backend.redis.delete(backend.broker.list_key("segment"))
    backend.jobs.recover("segment")

    assert messages(backend) == [("maskwright.work", "job-0")]
    assert backend.jobs.backlog("segment")[:2] == (20, 0)


def test_a_message_whose_job_was_overtaken_or_done_runs_nothing(backend, recorded):
    backend.jobs.add(Job("bulk", Work(), lag_seconds=100))
    backend.jobs.add(Job("small", Work()))
    backend.redis.delete(backend.broker.list_key("segment"))  # as a worker takes it

    assert not run_step(backend, "segment", "work", "bulk")
    assert messages(backend) == [("maskwright.work", "small")]
    assert run_step(backend, "segment", "work", "small")
    assert not run_step(backend, "segment", "work", "small")
    assert not run_step(backend, "allocate", "work", "small")
    assert backend.jobs.backlog("segment")[:2] == (1, 0)


def test_celery_is_told_of_a_failure(backend, monkeypatch):
    fail_with(monkeypatch, InvalidInput("The file is cut short."))
    backend.jobs.add(Job("a", Work()))
    with pytest.raises(StepFailed, match="cut short"):
        run_step(backend, "segment", "work", "a")


def test_a_task_must_be_named_after_its_payload():
    def record(backend, job: Job[Work]):
        pass

    with pytest.raises(TypeError, match="named after its step"):
        task(record)


def test_a_silent_worker_loses_its_job_and_cannot_finish_it(backend):
    backend.jobs.add(Job(id="a", step=Work()))
    first = claim_next(backend, "segment")
    assert backend.jobs.recover("segment") == 0
    assert backend.jobs.recover("segment", ahead_seconds=CLAIM_SECONDS + 1) == 1
    second = claim_next(backend, "segment")
    assert second.attempt == 2
    assert not backend.jobs.finish(first, None)
    assert backend.jobs.finish(second, None)


def test_requests_with_one_id_merge_but_one_made_during_the_run_is_kept(backend):
    job = Job(id="plan", step=Record())
    backend.jobs.add(job)
    backend.jobs.add(job)
    claim = claim_next(backend, "allocate")
    assert claim_next(backend, "allocate") is None
    backend.jobs.add(job)
    assert claim_next(backend, "allocate") is None
    backend.jobs.finish(claim, None)
    assert claim_next(backend, "allocate").job.id == "plan"


def test_a_later_job_overtakes_one_that_lags(backend):
    backend.jobs.add(Job(id="bulk", step=Work(), lag_seconds=100))
    backend.jobs.add(Job(id="small", step=Work()))
    assert claim_next(backend, "segment").job.id == "small"


def test_a_job_that_always_kills_its_worker_is_reported(backend, recorded):
    backend.jobs.add(Job(id="a", step=Work()))
    for _ in range(MAX_ATTEMPTS):
        claim_next(backend, "segment")
        backend.jobs.recover("segment", ahead_seconds=3600)
    work_through(backend)
    assert "died" in recorded[0]


def test_bad_input_fails_at_once(backend, recorded, monkeypatch):
    fail_with(monkeypatch, InvalidInput("The file is cut short."))
    backend.jobs.add(Job(id="a", step=Work()))
    work_through(backend)
    assert recorded == ["The file is cut short."]


def test_an_unexpected_error_is_tried_again_before_it_counts(backend, recorded, monkeypatch):
    fail_with(monkeypatch, KeyError("x"))
    backend.jobs.add(Job(id="a", step=Work()))
    work_through(backend, MAX_ATTEMPTS - 1)
    assert recorded == []
    work_through(backend)
    assert recorded == ["KeyError: 'x'"]


def test_a_full_disk_never_fails_a_job(backend, recorded, monkeypatch):
    backend.jobs.add(Job(id="a", step=Work()))
    with monkeypatch.context() as patch:
        fail_with(patch, OSError(errno.ENOSPC, "full"))
        work_through(backend, 2 * MAX_ATTEMPTS)
    work_through(backend)
    assert recorded == ["worked"]


def test_a_job_whose_failure_cannot_be_recorded_is_kept(backend, monkeypatch):
    fail_with(monkeypatch, KeyError("x"), "record")
    backend.jobs.add(Job(id="a", step=Record()))
    work_through(backend, 3 * MAX_ATTEMPTS)
    assert backend.jobs.exists("a")


def test_a_job_is_dropped_once_its_guard_is_gone(backend, recorded):
    backend.jobs.add(Job(id="a", step=Work(), guard="batch:deleted"))
    work_through(backend)
    assert recorded == []
    assert not backend.jobs.exists("a")


def test_a_job_that_must_run_again_keeps_its_scratch_files(backend, monkeypatch):
    job = Job(id="a", step=Record())
    monkeypatch.setitem(runner.HANDLERS, "record", lambda backend, _: backend.jobs.add(job))
    key = backend.blobs.put(job.scratch, b"for the second run")
    backend.jobs.add(job)
    run_next(backend, "allocate")
    assert backend.blobs.keys() == [key]


def test_a_batch_sits_out_one_failed_download(backend, recorded, monkeypatch):
    backend.jobs.add(Job(id="a", step=Work()))
    with monkeypatch.context() as patch:
        fail_with(patch, ModelUnavailable("No network."))
        work_through(backend)
    work_through(backend)
    assert recorded == ["worked"]
