"""How long a person waits for the next question, and what idle sockets cost."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np
from skimage import data

from maskwright.common.masks import rle
from tests.support.players import Socket
from tests.support.system import running_server, wait_for

from ..harness import Row

ANSWERS = 20
PAUSE_SECONDS = 0.1
BATCH_IMAGES = 400
SOCKETS = 500
IDLE_SECONDS = 3
OBJECTS = [(0.36, 0.13, 0.65, 0.72), (0.54, 0.17, 0.7, 0.8)]  # left, top, right, bottom, as shares


def play(server, image, shares) -> list[float]:
    """Select a rectangle, and return the wait after each answer."""
    body = {"image": image, "auto_finish": False}
    session = server.http.post("/v1/sessions", json=body).raise_for_status().json()
    size = [session["image"]["width"], session["image"]["height"]]
    left, top, right, bottom = np.multiply(shares, size * 2).astype(int)
    waits = []
    with Socket(server, session["id"], server.token) as socket:
        for number in range(1, ANSWERS + 1):
            answer = bool(rle.decode(session["question"]["region"])[top:bottom, left:right].any())
            time.sleep(PAUSE_SECONDS)
            started = time.perf_counter()
            socket.send(question=number, answer=answer)
            session = socket.after(number)
            waits.append(time.perf_counter() - started)
    assert not session["notices"], session["notices"]
    server.http.delete(f"/v1/sessions/{session['id']}")
    return waits


def next_question(server, image, condition: str, rounds: int) -> Row:
    waits = [wait for shares in OBJECTS * rounds for wait in play(server, image, shares)]
    median, p95 = np.percentile(waits, [50, 95])
    note = f"median {1000 * median:.0f} ms, {len(waits)} answers"
    return Row(f"next question, 95th percentile, {condition}", float(p95), note=note)


def processor_seconds(parent: int) -> float:
    children = Path(f"/proc/{parent}/task/{parent}/children").read_text().split()
    fields = [Path(f"/proc/{pid}/stat").read_text().split() for pid in [parent, *children]]
    return sum(int(stat[13]) + int(stat[14]) for stat in fields) / os.sysconf("SC_CLK_TCK")


def idle_sockets(server, image) -> Row:
    session = server.http.post("/v1/sessions", json={"image": image, "lexicon": "geometry"}).json()
    with ExitStack() as stack:
        for _ in range(SOCKETS):
            stack.enter_context(Socket(server, session["id"], server.token)).receive()
        before = processor_seconds(server.pid("gateway"))
        time.sleep(IDLE_SECONDS)
        share = (processor_seconds(server.pid("gateway")) - before) / IDLE_SECONDS
        reply = server.http.get(f"/v1/sessions/{session['id']}").raise_for_status()
    note = f"the idle gateway used {share:.1%} of a core"
    return Row(f"a request beside {SOCKETS} open sockets", reply.elapsed.total_seconds(), note=note)


def run() -> Iterator[Row]:
    photo = data.coffee()
    with tempfile.TemporaryDirectory() as folder, running_server(Path(folder)) as server:
        small, large = server.upload(photo), server.upload(cv2.resize(photo, (4240, 2830)))
        yield idle_sockets(server, small)
        yield next_question(server, large, "12 megapixels", rounds=1)

        images = [
            server.upload(np.roll(photo[::4, ::4], n, axis=(n % 2))) for n in range(BATCH_IMAGES)
        ]
        batch = server.http.post("/v1/batches", json={"images": images, "budget": {"seconds": 0}})
        path = f"/v1/batches/{batch.raise_for_status().json()['id']}"
        wait_for(lambda: server.http.get(path).json()["counts"]["ok"])
        yield next_question(server, small, "while a batch runs", rounds=2)
        assert server.http.get(path).json()["counts"]["pending"], "The batch ended too early."
