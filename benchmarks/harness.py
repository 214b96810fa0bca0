"""What benchmarks share. Each topic's module has a `run()` that yields rows."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PEERS = Path(os.environ.get("PEERS") or Path(__file__).parents[1] / ".tools" / "peers")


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


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    """The processor time of one call, which a busy machine disturbs least, and its result."""
    started = time.process_time()
    result = function(*arguments)
    return time.process_time() - started, result


def run_peer(script: str, *arguments: object) -> Any:
    """Run a script of `peers` in the environment that `make bench` gives them. It prints JSON."""
    command = [PEERS / "bin" / "python", Path(__file__).parent / "peers" / script, *arguments]
    return json.loads(subprocess.check_output(list(map(str, command))))


def peak_megabytes() -> int:
    """Not `ru_maxrss`, which starts at the peak of the process that started this one."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) // 1000
