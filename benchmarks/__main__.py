"""`python -m benchmarks [TOPIC...]` prints a Markdown table. Run it on an idle machine.

DATA may name a folder of labelled sets, which then take the place of generated ones.
"""

import os
import sys
from importlib import import_module
from pathlib import Path

from .harness import Row


def _duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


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
    paths = sorted(Path(__file__).parent.glob("*/*.py"))
    homes = {path.stem: path.parent.name for path in paths if "\ndef run(" in path.read_text()}
    if unknown := set(sys.argv[1:]) - homes.keys():
        sys.exit(f"There is no topic {min(unknown)}. Choose from: {' '.join(homes)}")
    import cv2

    cv2.setNumThreads(1)
    print("| work | time | beside | its time | our speed | notes |\n" + "|---" * 6 + "|")
    for topic in sys.argv[1:] or homes:
        for row in import_module(f".{homes[topic]}.{topic}", __package__).run():
            print(_line(row), flush=True)


if __name__ == "__main__":
    main()
