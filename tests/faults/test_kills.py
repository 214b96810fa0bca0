"""SIGKILL at random moments loses no acknowledged work."""

import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from redis import Redis

from maskwright.common.choices import WORKERS
from maskwright.common.jobs.table import CLAIM_SECONDS, QUEUES
from maskwright.server.private_redis import address_file
from tests.support import workload
from tests.support.players import f1
from tests.support.searches import Search, finish_old_work, upgraded_server
from tests.support.system import running_server, wait_for

PROCESSES = ("redis", "gateway", *QUEUES)
EVERY = ("redis", "gateway", *WORKERS)
KILLS = int(os.environ.get("FAULT_KILLS", 3 * len(EVERY)))
IMAGES = int(os.environ.get("FAULT_IMAGES", 35))  # a round
RECOVERY_SECONDS = 2 * CLAIM_SECONDS  # a dead worker's job waits for one, and the work takes less


def batch_work(client, images, strategy, pause, **options):
    run = workload.start_batch(client, images, strategy, **options)
    return workload.finish_batch(client, run, pause)


def session_work(client, lexicon, pause, **options):
    session = workload.start_session(client, lexicon=lexicon, tool="grabcut", **options)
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
def test_nothing_is_lost_or_doubled_through_many_kills(tmp_path):
    """Each round starts a batch and a session, kills one process, and waits for both to finish.

    All the while, batches of many objects are worked on, refitted and added to.
    """
    chance = random.Random(1)
    victims = [name for _ in range(KILLS) for name in chance.sample(EVERY, len(EVERY))][:KILLS]
    runs, sessions, searches, delays, is_over = [], [], [], [], threading.Event()
    with upgraded_server(tmp_path) as (server, client, receiver), ThreadPoolExecutor() as pool:

        def keep_searching():
            while not (searches and is_over.is_set()):
                searches.append(Search(client, receiver, len(searches)).start().finish().check())

        hooked = {"webhook": receiver.webhook}
        old_work = pool.submit(finish_old_work, client)
        for strategy in ("coarse", "fine", "adaptive"):  # downloads and compiles
            batch_work(client, 2, strategy, 0)
        session_work(client, "objects", 0)
        searching = pool.submit(keep_searching)
        try:
            for number, victim in enumerate(victims):
                strategy = ("coarse", "fine")[number % 2] if number % 7 else "adaptive"
                lexicon = "geometry" if number % 3 else "objects"
                images = IMAGES // 3 if strategy == "adaptive" else IMAGES
                run = pool.submit(batch_work, client, images, strategy, 0.1, **hooked)
                session = pool.submit(session_work, client, lexicon, 0.05, **hooked)
                receiver.replies += [503] * (number % 2)
                time.sleep(chance.uniform(0.1, 1.5))
                wait_for_a_held_job(server, victim, [run, session])
                assert not (run.done() and session.done()), "The kill must land on work in progress"
                old = server.pid(victim)
                server.kill(victim)
                killed = time.monotonic()
                runs.append(run.result())
                sessions.append(session.result())
                wait_for(lambda: server.pid(victim) != old and server.is_ready())  # noqa: B023
                delays.append(time.monotonic() - killed)
                print(f"{delays[-1]:4.1f} s after a kill of {victim} ({strategy}, {lexicon})")
                assert not searching.done(), searching.exception()
        finally:
            is_over.set()
        searching.result()
        old_work.result()
        check(client, runs, sessions)
        for session in sessions:
            check_told_once(client, receiver, f"/v1/sessions/{session['id']}", "session.done")
        for run in runs:
            check_told_once(client, receiver, run.path, "batch.done")
        recovered = server.metric("jobs_recovered_total")
    images, answers = sum(run.images for run in runs), sum(len(run.answers) for run in runs)
    events = len({call.id for call in receiver.calls})
    print(
        f"\n{images} images, {answers} answers, {len(sessions)} sessions, {len(searches)} batches "
        f"of many objects, {events} events in {len(receiver.calls)} calls, {KILLS} kills, "
        f"{recovered:.0f} jobs recovered; each round ended within {max(delays):.1f} s of its kill"
    )
    assert answers >= KILLS
    assert recovered
    assert max(delays) < RECOVERY_SECONDS


def wait_for_a_held_job(server, victim, work):
    """Most steps take milliseconds, so a kill at a random moment would seldom land in one."""
    if victim in QUEUES:
        with Redis.from_url(address_file(server.data).read_text()) as redis:
            held = f"jobs:{victim}:running"
            wait_for(lambda: redis.exists(held) or any(each.done() for each in work), pause=0.001)


def check_told_once(client, receiver, path, type):
    def delivered():
        listed = [d for d in client.get(f"{path}/webhook")["deliveries"] if d["type"] == type]
        return all(each["state"] == "delivered" for each in listed) and listed

    [delivery] = wait_for(delivered, workload.PATIENCE_SECONDS)
    events = receiver.events(path.rpartition("/")[2])
    assert [event.id for event in events if event.type == type] == [delivery["id"]]
