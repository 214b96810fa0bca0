"""`python -m benchmarks [TOPIC...]` prints a Markdown table. Run it on an idle machine."""

import os
import sys
from importlib import import_module
from pathlib import Path

from .harness import Row


def _duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def _line(row: Row) -> str:
    peer_time = ratio = ""
    if row.peer_seconds is not None:
        peer_time, speed = _duration(row.peer_seconds), row.peer_seconds / row.seconds
        ratio = f"{speed:,.0f}x" if speed >= 100 else f"{speed:.3g}x"
    cells = [row.work, _duration(row.seconds), row.peer, peer_time, ratio, row.note]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    for library in (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "OPENCV_FOR_THREADS_NUM",
    ):
        os.environ[library] = "1"
    modules = sorted(Path(__file__).parent.glob("*.py"))
    topics = sys.argv[1:] or [path.stem for path in modules if "\ndef run(" in path.read_text()]
    print("| work | time | beside | its time | our speed | notes |\n" + "|---" * 6 + "|")
    for topic in topics:
        for row in import_module(f".{topic}", __package__).run():
            print(_line(row), flush=True)


if __name__ == "__main__":
    main()
