"""Kills, lost replies and outages make the bridge lose and double nothing."""

from itertools import count

import httpx
import pytest

from maskwright.clients.label_studio.api import Declined
from maskwright.common.errors import Unavailable
from tests.clients.label_studio.job import DRAW_SECONDS, DRAWING, untouched


class Killed(BaseException):
    """Nothing in the bridge may catch this, as nothing can catch SIGKILL."""


def test_a_kill_at_any_call_loses_and_doubles_nothing(offline_job):
    job = offline_job

    def work():
        """The first task to appear is skipped, and the second spoilt."""
        for place, task in enumerate(job.tasks()):
            if not task["annotations"]:
                job.studio.annotate(task, *[DRAWING] * (place > 1), was_cancelled=place == 0)

    def finish():
        job.start()
        while not job.step():
            work()

    for fatal in count():
        moments = count()

        def kill(request, send, fatal=fatal, moments=moments):
            reply = send()  # to die before a call is to die after the one before it
            if next(moments) == fatal:
                raise Killed
            return reply

        batch, job.meddle = job.add_batch([0.2] * 2), kill
        try:
            finish()
            break
        except Killed:
            job.meddle = untouched
        job.rig.pass_time()
        finish()
        assert job.statuses() == ["skipped", "unusable"] + ["accepted"] * 2
        assert [len(job.answers(task)) for task in job.tasks("accepted")] == [1, 1]
        assert batch.ledger() == (0, 2 * DRAW_SECONDS)
        assert len(job.studio.call("GET", "/api/projects/")["results"]) == fatal + 1
    assert fatal > 25


def test_an_import_whose_reply_is_lost_is_not_doubled(job):
    def lose_reply(request, send):
        reply = send()
        if request.url.path.endswith("/import"):
            reply.close()
            raise httpx.ReadTimeout("timed out")
        return reply

    job.add_batch([0.2] * 4)
    job.meddle = lose_reply
    with pytest.raises(Unavailable):
        job.start(ahead=2)
    job.meddle = untouched
    job.step()
    assert job.statuses() == ["open"] * 2


def test_failing_imports_do_not_drain_the_batch(offline_job):
    batch = offline_job.add_batch([0.2] * 4)
    offline_job.meddle = lambda request, send: (
        httpx.Response(500, json={}) if request.url.path.endswith("/import") else send()
    )
    with pytest.raises(Declined):
        offline_job.start(ahead=2)
    offline_job.step()
    assert batch.get()["tasks"] == {"open": 2, "leased": 2, "answered": 0}


def test_deleted_tasks_come_back_though_their_ids_are_used_again(job):
    batch = job.add_batch([0.2] * 2)
    tasks = job.start()
    job.step()
    for task in tasks:
        job.studio.call("DELETE", f"/api/tasks/{task['id']}/")
    job.step()
    for task in job.tasks():
        job.studio.annotate(task, DRAWING)
    job.step()
    job.step()
    assert (job.statuses(), batch.ledger()) == (["accepted"] * 2, (0, 2 * DRAW_SECONDS))


def test_one_tasks_trouble_holds_up_no_other(offline_job):
    job = offline_job
    batch = job.add_batch([0.2] * 2)
    stuck, _ = tasks = job.start()
    for task in tasks:
        job.studio.annotate(task, DRAWING)
    job.meddle = lambda request, send: (
        httpx.Response(500, json={"detail": "database is locked"})
        if (request.method, request.url.path) == ("PATCH", f"/api/tasks/{stuck['id']}/")
        else send()
    )
    job.step()
    assert job.statuses() == ["open", "accepted"]
    assert "database is locked" in job.reports[0]
    job.meddle = untouched
    assert job.step()
    assert (job.statuses(), batch.ledger()) == (["accepted"] * 2, (0, 2 * DRAW_SECONDS))


def test_an_outage_is_waited_out(offline_job, clock):
    job, failures = offline_job, iter([httpx.Response(502)] * 3)
    job.add_batch([0.2])
    job.studio.annotate(*job.start(), DRAWING)
    job.meddle = lambda request, send: next(failures, None) or send()
    clock.sleep = lambda seconds: job.rig.settle()
    assert list(job.bridge.run(poll_seconds=2))[-1] == {"open": 0, "accepted": 1}
    assert [report.split()[-2] for report in job.reports] == ["4", "8", "16"]
