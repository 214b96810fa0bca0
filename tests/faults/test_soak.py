"""500 open sessions for 15 minutes, with batches of every kind coming and going."""

import os
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from itertools import cycle

import pytest
from websocket import WebSocketException

from maskwright.common.choices import WORKERS
from maskwright.gateway.sessions.stream import PING_SECONDS
from maskwright.segmenter.clicks import looks
from tests.support import workload
from tests.support.fields import field
from tests.support.players import PIXELS, Socket, truthful
from tests.support.searches import Search, finish_old_work, upgraded_server

MINUTES = float(os.environ.get("SOAK_MINUTES", 15))
SESSIONS = int(os.environ.get("SOAK_SESSIONS", 500))
ROUNDS_A_SEARCH = 10
GROWTH_MB = 5
NETWORKS = ("segment", "refine", "clicks")  # whose caches fill, and whose heaps swing, by more
NETWORK_GROWTH_MB = 50


def megabytes(server):
    return {name: sum(server.megabytes_each(name)) for name in ("redis", "gateway", *WORKERS)}


def least(samples):
    """A leak raises the floor, and a job that is under way does not."""
    return {name: min(sample[name] for sample in samples) for name in samples[0]}


def fill_the_tile_cache(client):
    """It would otherwise fill all through the run, and pass for a leak."""
    for seed in range(looks.REMEMBERED):
        pixels, discs = field(10**6 + seed)
        clicks = {"clicks": [[*discs[0].middle, 1]]}
        client.post(f"/v1/images/{client.upload(pixels).id}/assist", clicks)


@contextmanager
def answering_pings(players):
    """As a browser does, however long the rest of the test takes."""

    def answer():
        while not is_over.wait(PING_SECONDS / 5):
            for socket, _ in list(players):
                with suppress(OSError, WebSocketException):  # its next answer will show that
                    socket.connection.pong()

    is_over = threading.Event()
    threading.Thread(target=answer, daemon=True).start()
    try:
        yield
    finally:
        is_over.set()


@pytest.mark.soak
def test_open_sessions_hold_and_memory_stays_flat(tmp_path):
    never_idle = {"idle_seconds": 10**6}  # a fresh start would hide a leak, or pass for one
    with (
        upgraded_server(tmp_path, **never_idle) as (server, client, receiver),
        ExitStack() as stack,
    ):
        finish_old_work(client)
        fill_the_tile_cache(client)
        body = {"image": server.upload(PIXELS), "lexicon": "geometry", "auto_finish": False}
        players = []
        stack.enter_context(answering_pings(players))

        for _ in range(SESSIONS):
            session = workload.settled(client, client.post("/v1/sessions", body))
            players.append(
                [stack.enter_context(Socket(server, session["id"], server.token)), session]
            )

        started, samples, turns, answers = time.monotonic(), [], cycle(players), 0
        while time.monotonic() - started < 60 * MINUTES:
            if len(samples) % ROUNDS_A_SEARCH == 0:
                search = Search(client, receiver, len(samples)).start().finish().check()
                client.delete(search.id, images=True)
            run = workload.start_batch(client, 5, webhook=receiver.webhook)
            for _ in range(20):
                socket, session = player = next(turns)
                socket.send(question=session["turn"], answer=truthful(session["question"]))
                player[1] = socket.after(session["turn"])
                answers += 1
                time.sleep(0.15)
            workload.check_batch(client, workload.finish_batch(client, run))
            client.request("DELETE", run.path, params={"images": True})
            samples.append(megabytes(server))
            print(f"{time.monotonic() - started:4.0f} s:", samples[-1])

        for socket, session in players:
            socket.send(question=session["turn"], p_yes=0.5)
            assert socket.after(session["turn"])["state"] == "asking"
    third = max(len(samples) // 3, 1)
    early, late = least(samples[third : 2 * third] or samples), least(samples[-third:])
    print(f"\n{answers} answers, {len(samples)} batches. MB, middle third: {early}; last: {late}")
    assert server.tracebacks() == []
    assert "batch.done" in receiver.types
    for name in early:
        assert late[name] - early[name] <= (NETWORK_GROWTH_MB if name in NETWORKS else GROWTH_MB)
