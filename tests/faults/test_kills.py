"""SIGKILL at random moments loses no acknowledged work."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from maskwright.common.jobs.table import QUEUES
from tests.support import workload
from tests.support.players import f1
from tests.support.system import running_server, wait_for

PROCESSES = ("redis", "gateway", *QUEUES)


def batch_work(client, images, strategy, pause):
    return workload.finish_batch(client, workload.start_batch(client, images, strategy), pause)


def session_work(client, lexicon, pause):
    session = workload.start_session(client, lexicon=lexicon, tool="grabcut")
    return workload.play_session(client, session, pause=pause)


def check(client, runs, sessions):
    for run in runs:
        workload.check_batch(client, run)
    for session in sessions:
        stored = client.get(f"/v1/sessions/{session['id']}")
        assert (stored["outcome"], stored["answers"]) == ("confirmed", session["answers"])
        assert f1(stored) > 0.7


def test_work_survives_the_death_of_every_process(tmp_path):
    chance = random.Random(0)
    with (
        running_server(tmp_path) as server,
        workload.patient_client(server.url) as client,
        ThreadPoolExecutor() as pool,
    ):
        runs = [pool.submit(batch_work, client, 20, name, 1.0) for name in ("coarse", "fine")]
        session = pool.submit(session_work, client, "geometry", 0.3)
        for name in chance.sample(PROCESSES, len(PROCESSES)):
            time.sleep(chance.uniform(0.3, 1.2))
            server.kill(name)
        check(client, [run.result() for run in runs], [session.result()])
        assert [len(run.result().answers) for run in runs] == [4, 4]


@pytest.mark.faults
def test_a_thousand_images_through_thirty_five_kills(tmp_path):
    """Each round starts a batch and a session, kills one process, and waits for both to finish."""
    chance = random.Random(1)
    victims = chance.sample(PROCESSES * 5, 5 * len(PROCESSES))
    runs, sessions, delays = [], [], []
    with (
        running_server(tmp_path) as server,
        workload.patient_client(server.url) as client,
        ThreadPoolExecutor() as pool,
    ):
        for strategy in ("coarse", "fine", "adaptive"):  # downloads and compiles
            batch_work(client, 5, strategy, 0)
        session_work(client, "objects", 0)
        for number, victim in enumerate(victims):
            strategy = ("coarse", "fine")[number % 2] if number % 7 else "adaptive"
            lexicon = "geometry" if number % 3 else "objects"
            images = 10 if strategy == "adaptive" else 35
            run = pool.submit(batch_work, client, images, strategy, 0.1)
            session = pool.submit(session_work, client, lexicon, 0.05)
            time.sleep(chance.uniform(0.1, 1.5))
            assert not (run.done() and session.done()), "The kill must land on work in progress"
            old = server.pid(victim)
            server.kill(victim)
            killed = time.monotonic()
            runs.append(run.result())
            sessions.append(session.result())
            wait_for(lambda: server.pid(victim) != old and server.is_ready())  # noqa: B023
            delays.append(time.monotonic() - killed)
        check(client, runs, sessions)
    images, answers = sum(run.images for run in runs), sum(len(run.answers) for run in runs)
    print(
        f"\n{images} images, {answers} answers, {len(sessions)} sessions, {len(victims)} kills; "
        f"each round finished within {max(delays):.1f} s of its kill"
    )
    assert images >= 1000
    assert answers >= 200
    assert max(delays) < 30
