"""500 open sessions for 15 minutes, with batches coming and going."""

import os
import time
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path

import pytest

from maskwright.common.jobs.table import QUEUES
from tests.support import workload
from tests.support.players import PIXELS, Socket, truthful
from tests.support.system import running_server

MINUTES = float(os.environ.get("SOAK_MINUTES", 15))
SESSIONS = 500


def megabytes(server):
    """Private memory of each service, with its children."""
    usage = {}
    for name in ("redis", "gateway", *QUEUES):
        pid = server.pid(name)
        family = [pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
        lines = (
            line for p in family for line in Path(f"/proc/{p}/status").read_text().splitlines()
        )
        usage[name] = sum(int(line.split()[1]) for line in lines if "RssAnon" in line) // 1024
    return usage


@pytest.mark.soak
def test_open_sessions_hold_and_memory_stays_flat(tmp_path):
    with running_server(tmp_path) as server, ExitStack() as stack:
        client = stack.enter_context(workload.patient_client(server.url))
        body = {"image": server.upload(PIXELS), "lexicon": "geometry", "auto_finish": False}
        players = []

        def answer_pings():
            for socket, _ in players:
                socket.connection.pong()

        for number in range(SESSIONS):
            session = workload.settled(client, client.post("/v1/sessions", body))
            players.append(
                [stack.enter_context(Socket(server, session["id"], server.token)), session]
            )
            if number % 10 == 0:
                answer_pings()

        started, samples, turns, answers = time.monotonic(), [], cycle(players), 0
        while time.monotonic() - started < 60 * MINUTES:
            run = workload.start_batch(client, 5)
            for _ in range(20):
                socket, session = player = next(turns)
                socket.send(question=session["turn"], answer=truthful(session["question"]))
                player[1] = socket.after(session["turn"])
                answers += 1
                time.sleep(0.15)
            answer_pings()
            workload.check_batch(client, workload.finish_batch(client, run))
            client.request("DELETE", run.path, params={"images": True})
            answer_pings()
            samples.append(megabytes(server))

        for socket, session in players:
            socket.send(question=session["turn"], p_yes=0.5)
            assert socket.after(session["turn"])["state"] == "asking"
            answer_pings()
    early, late = samples[len(samples) // 3], samples[-1]
    print(f"\n{answers} answers, {len(samples)} batches. MB at a third: {early}; last: {late}")
    assert all(late[name] <= early[name] + 5 for name in early)
