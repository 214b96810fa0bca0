"""What `maskwright serve` holds: as it starts, after an image and a session, and once idle."""

import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from skimage import data as bundled

from maskwright.clients.client import Client
from tests.support.system import running_server, wait_for

from ..harness import Row
from .services import run_batch, write_photos

IDLE_SECONDS = 20  # in place of ten minutes


def run() -> Iterator[Row]:
    started = time.perf_counter()
    with (
        TemporaryDirectory() as name,
        running_server(Path(name, "data"), idle_seconds=IDLE_SECONDS) as server,
        Client(server.url, server.token) as client,
    ):

        def row(work: str) -> Row:
            held = server.megabytes()
            largest = ", ".join(f"{n} {held[n]}" for n in sorted(held, key=held.get)[:-4:-1])
            note = f"{sum(held.values()):,} MB, of which {largest}"
            return Row(work, time.perf_counter() - started, note=note)

        def steps(name: str) -> int:
            return (server.data / "server.log").read_text().count(f'"step": "{name}"')

        yield row("`serve` starts")
        started = time.perf_counter()
        run_batch(client, write_photos(Path(name, "photos"), 1, seed=0))
        client.post("/v1/sessions", {"image": server.upload(bundled.coffee())})
        wait_for(lambda: steps("propose"))
        yield row("its first image and session")
        started = time.perf_counter()
        time.sleep(2 * IDLE_SECONDS)
        yield row("idle")
