"""Commands that run the server, whole or one process at a time."""

import os
import secrets
import signal
import sys
import time
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

import typer

from ..common.choices import Queue
from .server_options import DataFolder, load_settings

if TYPE_CHECKING:
    from ..common.backend import Backend
    from ..common.settings import Settings

Host = Annotated[str | None, typer.Option(help="Address to listen on.  [default: 127.0.0.1]")]
Port = Annotated[int | None, typer.Option(help="Port to listen on.  [default: 8000]")]
QueueName = StrEnum("QueueName", {queue: queue for queue in get_args(Queue)})  # type: ignore[misc]

_SEGMENTER = ("segmenter.tasks", "segmenter.session_tasks")
STEP_MODULES = {
    "segment": _SEGMENTER,
    "refine": _SEGMENTER,
    "predict": ("predictor.tasks",),
    "allocate": ("allocator.tasks",),
    "lexicon": ("lexicon.tasks",),
}
_BULK_NICENESS = 10


def serve(
    port: Port = None,
    data: DataFolder = None,
    host: Host = None,
    sample: Annotated[bool, typer.Option(help="Add a sample batch if there is none.")] = False,
) -> None:
    """Run a private Redis, every worker and the gateway. Ctrl-C stops them all."""
    from ..common.logs import configure_logs
    from ..gateway.tokens import Tokens
    from ..local import launcher

    settings = load_settings(port=port, data=data, host=host)
    configure_logs(settings.log_level)
    _ensure_token(settings)

    def announce(backend: "Backend") -> None:
        url = launcher.local_url(settings)
        if sample:
            from ..local.sample import add_sample_batch

            add_sample_batch(url, settings.admin_token())
        code = Tokens(backend).create_signin_code()
        typer.echo(
            f"Maskwright is running at {url}\n"
            f"  Sign in:    {(settings.public_url or url).rstrip('/')}/signin?code={code}\n"
            f"  API token:  {'$MASKWRIGHT_TOKEN' if settings.token else settings.token_file}\n"
            f"  Log:        {launcher.log_file(settings)}\n"
            "Press Ctrl-C to stop."
        )

    def stop(*_: object) -> None:
        for name in _STOP_SIGNALS:
            signal.signal(name, signal.SIG_IGN)  # a second Ctrl-C must not cut the clean-up short
        raise SystemExit(0)

    for name in _STOP_SIGNALS:
        if name != signal.SIGHUP or signal.getsignal(name) != signal.SIG_IGN:  # respects nohup
            signal.signal(name, stop)
    launcher.serve(settings, announce)


_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def gateway(port: Port = None, host: Host = None) -> None:
    """Run the gateway alone, against MASKWRIGHT_REDIS_URL."""
    if sys.platform == "linux" and "GLIBC_TUNABLES" not in os.environ:
        # glibc caches freed memory for each thread, and each socket has two, so ours would creep
        # up for hours. The setting is read only as a program starts.
        tuned = os.environ | {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], tuned)
    from ..gateway.server import Server

    settings = load_settings(port=port, host=host)
    _ensure_token(settings)
    _connect(settings)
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
    from ..common.worker import run_worker

    settings = load_settings()
    names = [queue for queue in get_args(Queue) if queue in queues]
    backend = _connect(settings)
    for queue in names:
        for module in STEP_MODULES[queue]:
            steps = import_module(f"..{module}", __package__)
            if hasattr(steps, "warm_up"):
                steps.warm_up()
    if names == ["segment"]:
        os.nice(_BULK_NICENESS)  # people who are waiting come first
    default = settings.images_at_once if "segment" in names else 1
    run_worker(backend, names, processes or default, alive_file)


def _ensure_token(settings: "Settings") -> None:
    from ..common.blobs import write_durably

    if settings.token is None and not settings.token_file.exists():
        settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_durably(settings.token_file, f"mw_{secrets.token_urlsafe(32)}\n".encode())


def _connect(settings: "Settings") -> "Backend":
    """Wait for Redis, which may start later than we do, and check the data's format."""
    import structlog

    from ..common.backend import Backend, is_outage
    from ..common.logs import configure_logs

    configure_logs(settings.log_level)
    backend = Backend(settings)
    while True:
        try:
            backend.open()
            return backend
        except Exception as error:
            if not is_outage(error):
                raise
            structlog.get_logger().warning("waiting for Redis", cause=str(error))
            time.sleep(1)
