"""`maskwright gateway` and `maskwright worker`: one process of a server."""

import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, get_args

import typer

from ...common.choices import Queue
from .options import Host, Port, load_settings
from .posix import need_posix

QueueName = StrEnum("QueueName", {queue: queue for queue in get_args(Queue)})  # type: ignore[misc]
_BULK_NICENESS = 10


def gateway(port: Port = None, host: Host = None) -> None:
    """Run the gateway alone, against MASKWRIGHT_REDIS_URL."""
    need_posix()
    if sys.platform == "linux" and "GLIBC_TUNABLES" not in os.environ:
        # glibc caches freed memory for each thread, and each socket has two, so ours would creep
        # up for hours. A fixed threshold gives large blocks back. Both are read only at a start.
        tunables = "glibc.malloc.tcache_count=0:glibc.malloc.mmap_threshold=4194304"
        tuned = os.environ | {"GLIBC_TUNABLES": tunables}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], tuned)
    from ...gateway.server import Server
    from ...server.startup import connect, ensure_token

    settings = load_settings(port=port, host=host)
    ensure_token(settings)
    connect(settings)
    Server(settings).run()


def worker(
    queues: Annotated[
        list[QueueName], typer.Argument(metavar="QUEUE...", help=", ".join(get_args(Queue)))
    ],
    processes: Annotated[
        int | None, typer.Option(min=1, help="[default: one a core, up to 8, for segment; else 1]")
    ] = None,
    alive_file: Annotated[
        Path | None, typer.Option(help="Touch this each second, for health checks.")
    ] = None,
) -> None:
    """Run one worker alone, against MASKWRIGHT_REDIS_URL."""
    need_posix()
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
        os.nice(_BULK_NICENESS)  # people who are waiting come first
    default = settings.images_at_once if "segment" in names else 1
    run_worker(backend, names, processes or default, alive_file)
