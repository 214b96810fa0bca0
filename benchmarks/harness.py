"""What benchmarks share. Each module here has a `run()` that yields rows."""

import statistics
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
