"""A Celery worker with a task for each step, and the sweeper on its timer."""

import gc
import math
import os
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import structlog
from celery import bootsteps, signals
from celery.worker import state
from redis.exceptions import OutOfMemoryError

from ..backend import Backend, is_outage
from ..choices import Queue
from ..storage.erasure import erase_traces
from .broker import task_name
from .runner import HANDLERS, SWEEPS, StepFailed, run_step

SWEEP_SECONDS = 1.0
PRESENCE_SECONDS = 10  # a queue whose workers have not swept for this long counts as unserved

_log = structlog.get_logger()


def presence_key(queue: Queue) -> str:
    return f"workers:{queue}"


def sweep_once(backend: Backend, queues: Sequence[Queue], now: float) -> None:
    for queue in queues:
        if recovered := backend.jobs.recover(queue):
            backend.metrics.count("jobs_recovered", recovered, queue=queue)
    with suppress(OutOfMemoryError):  # the worker is well, and is needed to free memory
        for queue in queues:
            backend.redis.set(presence_key(queue), 1, ex=PRESENCE_SECONDS)
        for sweep in SWEEPS:
            sweep(backend, now)
        erase_traces(backend.redis, backend.blobs)


class Rest:
    """Tells when a worker that has had jobs has then had none for some time."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._jobs, self._since = seconds, 0, 0.0
        self.is_due = False

    def note(self, jobs: int, is_busy: bool, now: float) -> None:
        if is_busy or jobs != self._jobs:
            self._jobs, self._since = jobs, now
        self.is_due = jobs > 0 and now - self._since > self._seconds


def run_worker(
    backend: Backend,
    queues: Sequence[Queue],
    processes: int,
    alive_file: Path | None,
    idle_seconds: float = math.inf,
) -> bool:
    """Serve `queues` until told to stop. Their steps must have been imported.

    Returns true if it stopped by itself, having worked and then lain idle for `idle_seconds`.
    """
    app, rest = backend.broker.app, Rest(idle_seconds)

    def register(step: str) -> None:
        def run(task: Any, job_id: str) -> str:
            queue = task.request.delivery_info["routing_key"]
            return "done" if run_step(backend, queue, step, job_id) else "stale"

        app.task(name=task_name(step), bind=True, throws=(StepFailed,), shared=False)(run)

    def sweep_safely() -> None:
        try:
            sweep_once(backend, queues, time.time())
            if alive_file:
                alive_file.touch()
        except Exception as error:
            _log.warning("sweep failed", cause=str(error), exc_info=not is_outage(error))
        # This process forks, so it must not leave a metrics timer running.
        backend.metrics.flush()
        if state.should_stop is None:
            rest.note(state.all_total_count[0], bool(state.reserved_requests), time.monotonic())
            state.should_stop = 0 if rest.is_due else None

    class Sweeper(bootsteps.StartStopStep):  # type: ignore[misc]
        # A consumer's steps start again after each reconnection, which empties the timer.
        requires = ("celery.worker.consumer.tasks:Tasks",)
        _entry: Any = None

        def start(self, consumer: Any) -> None:
            self._entry = consumer.timer.call_repeatedly(SWEEP_SECONDS, sweep_safely)

        def stop(self, consumer: Any) -> None:
            if self._entry:
                self._entry.cancel()

    for step in HANDLERS:
        register(step)
    app.steps["consumer"].add(Sweeper)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # keeps our log format
    gc.freeze()  # or collections in each child would copy the memory that they share
    app.Worker(
        hostname=f"{'+'.join(queues)}.{os.getpid()}@{socket.gethostname()}",
        queues=list(queues),
        concurrency=processes,
        pool="prefork",
        without_mingle=True,
        without_gossip=True,
        quiet=True,
    ).start()
    return rest.is_due
