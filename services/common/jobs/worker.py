"""A Celery worker that answers wake-up calls, with the sweeper on its timer."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import structlog
from celery import bootsteps, signals

from ..backend import Backend, is_outage
from ..choices import Queue
from .broker import WAKE_TASK
from .runner import SWEEPS, run_next

SWEEP_SECONDS = 1.0
PRESENCE_SECONDS = 10  # a queue whose workers have not swept for this long counts as unserved
_TURN_SECONDS = 1.0  # then a worker with several queues lets the others have a turn

_log = structlog.get_logger()


def presence_key(queue: Queue) -> str:
    return f"workers:{queue}"


def sweep_once(backend: Backend, queues: Sequence[Queue], now: float) -> None:
    for queue in queues:
        if recovered := backend.jobs.recover(queue):
            backend.metrics.count("jobs_recovered", recovered, queue=queue)
        backend.redis.set(presence_key(queue), 1, ex=PRESENCE_SECONDS)
    for sweep in SWEEPS:
        sweep(backend, now)


def run_worker(
    backend: Backend, queues: Sequence[Queue], processes: int, alive_file: Path | None
) -> None:
    """Serve `queues` until told to stop. Their steps must have been imported."""

    def drain(queue: Queue) -> None:
        until = time.monotonic() + _TURN_SECONDS
        while run_next(backend, queue):
            if time.monotonic() > until:
                backend.jobs.recover(queue)
                return

    def sweep_safely() -> None:
        try:
            sweep_once(backend, queues, time.time())
            if alive_file:
                alive_file.touch()
        except Exception as error:
            _log.warning("sweep failed", cause=str(error), exc_info=not is_outage(error))
        # This process forks, so it must not leave a metrics timer running.
        backend.metrics.flush()

    class Sweeper(bootsteps.StartStopStep):  # type: ignore[misc]
        # A consumer's steps start again after each reconnection, which empties the timer.
        requires = ("celery.worker.consumer.tasks:Tasks",)
        _entry: Any = None

        def start(self, consumer: Any) -> None:
            self._entry = consumer.timer.call_repeatedly(SWEEP_SECONDS, sweep_safely)

        def stop(self, consumer: Any) -> None:
            if self._entry:
                self._entry.cancel()

    app = backend.celery
    app.task(name=WAKE_TASK)(drain)
    app.steps["consumer"].add(Sweeper)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # keeps our log format
    app.Worker(
        queues=list(queues),
        concurrency=processes,
        pool="prefork",
        without_mingle=True,
        without_gossip=True,
        without_heartbeat=True,
        quiet=True,
    ).start()
