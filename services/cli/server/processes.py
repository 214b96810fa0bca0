"""`maskwright gateway` and `maskwright worker`: one process of a server."""

import math
import os
import sys
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Annotated, NoReturn, get_args

import typer

from ...common.choices import WORKERS, Queue
from ...common.errors import InvalidInput
from .options import Host, Port, load_settings
from .posix import need_posix

QueueName = StrEnum("QueueName", {queue: queue for queue in WORKERS})  # type: ignore[misc]
_BULK_NICENESS = 10
_WITH_NETWORKS = {"segment", "refine"}
_CALLS_AT_ONCE = 4  # so that one slow receiver delays no other webhook


def gateway(port: Port = None, host: Host = None) -> None:
    """Run the gateway alone, against MASKWRIGHT_REDIS_URL."""
    need_posix()
    if sys.platform == "linux" and "GLIBC_TUNABLES" not in os.environ:
        # glibc caches freed memory for each thread, and each socket has two, so ours would creep
        # up for hours. A fixed threshold gives large blocks back. Both are read only at a start.
        tunables = "glibc.malloc.tcache_count=0:glibc.malloc.mmap_threshold=4194304"
        tuned = os.environ | {"GLIBC_TUNABLES": tunables}
        _start_again(tuned)
    from ...gateway.server import Server
    from ...server.startup import connect, ensure_token

    settings = load_settings(port=port, host=host)
    ensure_token(settings)
    connect(settings)
    Server(settings).run()


def _start_again(environment: Mapping[str, str]) -> NoReturn:
    os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)


def _answer_clicks(alive_file: Path | None) -> NoReturn:
    from ...segmenter.click_worker import ClickWorker
    from ...segmenter.tasks import warm_up
    from ...server.startup import connect

    backend = connect(load_settings())
    warm_up()
    ClickWorker(backend).run(alive_file)
    _start_again(os.environ)  # nothing else gives back all of the network's memory


def worker(
    queues: Annotated[list[QueueName], typer.Argument(metavar="QUEUE...", help=", ".join(WORKERS))],
    processes: Annotated[
        int | None,
        typer.Option(
            min=1, help="[default: one a core, up to 8, for segment; 4 for notify; else 1]"
        ),
    ] = None,
    alive_file: Annotated[
        Path | None, typer.Option(help="Touch this each second, for health checks.")
    ] = None,
) -> None:
    """Run one worker alone, against MASKWRIGHT_REDIS_URL."""
    need_posix()
    if "clicks" in queues:
        if set(queues) != {"clicks"} or processes not in (None, 1):
            raise InvalidInput("A clicks worker is one process of its own. Start more if need be.")
        _answer_clicks(alive_file)
    from ...common.jobs.worker import run_worker
    from ...server.startup import connect
    from ...server.workers import load_tasks

    settings = load_settings()
    names = [queue for queue in get_args(Queue) if queue in queues]
    backend = connect(settings)
    for tasks in load_tasks(names):
        if hasattr(tasks, "warm_up"):
            tasks.warm_up()
    if names == ["segment"]:
        os.nice(max(_BULK_NICENESS - os.nice(0), 0))  # people who are waiting come first
    light = _CALLS_AT_ONCE if names == ["notify"] else 1
    default = settings.images_at_once if "segment" in names else light
    idle_seconds = math.inf if _WITH_NETWORKS.isdisjoint(names) else settings.idle_seconds
    if run_worker(backend, names, processes or default, alive_file, idle_seconds):
        _start_again(os.environ)
