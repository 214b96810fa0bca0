"""What the services and the command line cost, beside the same work done more plainly."""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from redis import Redis
from skimage import data

from maskwright.clients.client import Client
from tests.support.pictures import save
from tests.support.system import MASKWRIGHT, running_server, wait_for

from ..harness import Row, command_seconds

IMAGES = 100


def write_photos(folder: Path, count: int, seed: int) -> list[Path]:
    """Different crops, so that no cache can help."""
    chance = np.random.default_rng(seed)
    photos = [data.astronaut(), data.coffee(), data.rocket(), data.chelsea()]
    paths = []
    for number in range(count):
        top, left = chance.integers(0, 40, 2)
        paths.append(save(folder / f"{number}.jpg", photos[number % 4][top:, left:], "JPEG"))
    return paths


def _start_up() -> Iterator[Row]:
    numpy = command_seconds(sys.executable, "-c", "import numpy")
    ours = command_seconds(sys.executable, "-c", "import maskwright")
    yield Row("`import maskwright`", ours, "`import numpy`", numpy)
    yield Row(
        "`maskwright --help`", command_seconds(*MASKWRIGHT, "--help"), "`import numpy`", numpy
    )


def run_batch(client: Client, paths: list[Path], pause: float = 0.2) -> None:
    with ThreadPoolExecutor(4) as pool:
        images = list(pool.map(lambda path: client.upload(path, path.name)["id"], paths))
    batch = client.post("/v1/batches", {"images": images, "budget": {"seconds": 0}})
    wait_for(lambda: client.get(f"/v1/batches/{batch['id']}")["state"] == "done", 900, pause)


def _redis_use(redis: Redis) -> np.ndarray:
    info = redis.info()
    return np.array(
        [
            info["used_memory"],
            info["total_commands_processed"],
            info["used_cpu_sys"] + info["used_cpu_user"],
        ]
    )


def _throughput(folder: Path) -> Iterator[Row]:
    photos = write_photos(folder / "photos", IMAGES, seed=0)
    cores = sorted(os.sched_getaffinity(0))

    def segment(source: Path, count: int) -> float:
        chosen = ",".join(map(str, cores[:count]))
        out = tempfile.mkdtemp(dir=folder)
        command = ["taskset", "-c", chosen, *MASKWRIGHT, "segment", source, "--out", out]
        return command_seconds(*command, repeats=1, warm=False)

    def working_seconds(count: int) -> float:
        """Without the start-up, which the services have behind them."""
        return (
            (segment(folder / "photos", count) - segment(photos[0], count)) * IMAGES / (IMAGES - 1)
        )

    segment(photos[0], 1)  # downloads and compiles
    one, two = working_seconds(1), working_seconds(2)
    yield Row(f"`segment`, {IMAGES} photos, two cores", two, "one core", one, "start-up left out")

    local = two if len(cores) == 2 else working_seconds(len(cores))
    with running_server(folder / "data") as server, Client(server.url, server.token) as client:
        run_batch(client, write_photos(folder / "warm", 4 * len(cores), seed=1))
        redis = Redis.from_url((server.data / "redis-url").read_text())
        before, started = _redis_use(redis), time.perf_counter()
        run_batch(client, photos)
        seconds = time.perf_counter() - started
        memory, commands, cpu = (_redis_use(redis) - before) / IMAGES
    note = (
        "uploads included, start-up left out. Redis, an image: "
        f"{memory / 1000:.1f} kB, {commands:.0f} commands, {cpu * 1000:.1f} ms"
    )
    yield Row(f"{IMAGES} photos through the services", seconds, "`segment`", local, note)


def run() -> Iterator[Row]:
    yield from _start_up()
    with tempfile.TemporaryDirectory() as folder:
        yield from _throughput(Path(folder))
