"""What benchmarks share. Each module here has a `run()` that yields rows."""

import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    work: str
    seconds: float
    peer: str = ""  # what ran beside it, in the same run and with the same threads
    peer_seconds: float | None = None
    note: str = ""  # quality, memory or anything else that the time alone would hide


def median_seconds(function: Callable[[], object], repeats: int = 5, *, warm: bool = True) -> float:
    """Wall time. The first call, which loads and compiles, is left out unless `warm` is false."""
    if warm:
        function()
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        function()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def command_seconds(*command: object, repeats: int = 9, warm: bool = True) -> float:
    words = list(map(str, command))
    return median_seconds(
        lambda: subprocess.run(words, check=True, capture_output=True), repeats, warm=warm
    )
