"""How a worker runs one job: heartbeat, retries, failure, logs and metrics for every step."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import structlog
from redis import RedisError

from ..backend import Backend, is_outage
from ..choices import Queue
from ..errors import MaskwrightError, ModelUnavailable, NotFound
from ..logs import LOGGED_IDS
from .table import CLAIM_SECONDS, Claim, Job

# A step returns data to add to the job. To take a detour, it inserts stops at `job.route[1:1]`.
Step = Callable[[Backend, Job], dict[str, Any] | None]
Sweep = Callable[[Backend, float], object]

MAX_ATTEMPTS = 5
_RETRY_SECONDS = 1.0
_STUCK_RETRY_SECONDS = 60.0

STEPS: dict[str, Step] = {}
SWEEPS: list[Sweep] = []

_log = structlog.get_logger()


def step(name: str) -> Callable[[Step], Step]:
    def register(function: Step) -> Step:
        STEPS[name] = function
        return function

    return register


def sweep(function: Sweep) -> Sweep:
    """Run `function(backend, unix_time)` every second in each worker that loads it. Be brief."""
    SWEEPS.append(function)
    return function


def run_next(backend: Backend, queue: Queue) -> bool:
    """Run the job whose turn it is. False if none was waiting."""
    claim = backend.jobs.claim(queue)
    if claim is None:
        return False
    if claim.others_waiting:
        backend.jobs.wake(queue)
    job, name = claim.job, claim.job.route[0].step
    ids = {key: job.data[key] for key in LOGGED_IDS if key in job.data}
    with structlog.contextvars.bound_contextvars(job=job.id, step=name, **ids):
        backend.metrics.observe("step_wait_seconds", claim.waited_seconds, step=name)
        started = time.perf_counter()
        try:
            _attempt(backend, claim)
        except Exception as error:
            backend.metrics.count("step_failures", step=name)
            _handle_failure(backend, claim, error)
        seconds = time.perf_counter() - started
        backend.metrics.observe("step_work_seconds", seconds, step=name)
        _log.info("step", seconds=round(seconds, 4))
    return True


def _attempt(backend: Backend, claim: Claim) -> None:
    job = claim.job.model_copy(deep=True)
    if job.guard and not backend.redis.exists(job.guard):
        return _finish(backend, claim, None)
    if claim.attempt > MAX_ATTEMPTS and "error" not in job.data:
        raise MaskwrightError(
            f"The worker died {MAX_ATTEMPTS} times on this job, perhaps for lack of memory."
        )
    with _heartbeat(backend, claim):
        data = STEPS[job.route[0].step](backend, job) or {}
    return _finish(backend, claim, job.moved_on(job.route[1:], data) if job.route[1:] else None)


def _finish(backend: Backend, claim: Claim, successor: Job | None) -> None:
    if backend.jobs.finish(claim, successor):
        backend.blobs.delete_owner(claim.job.scratch)


def _handle_failure(backend: Backend, claim: Claim, error: Exception) -> None:
    job, is_expected = claim.job, isinstance(error, MaskwrightError)
    _log.warning(
        "step failed",
        cause=repr(error.__cause__ or error),
        attempt=claim.attempt,
        exc_info=not is_expected,
    )
    # A batch can sit out a hiccup in the model's download. A waiting person is told at once.
    may_pass = not is_expected or (isinstance(error, ModelUnavailable) and claim.queue == "segment")
    if is_outage(error):
        backend.jobs.extend(claim, _RETRY_SECONDS, refund=True)
    elif may_pass and claim.attempt < MAX_ATTEMPTS:
        backend.jobs.extend(claim, _RETRY_SECONDS * 2 ** (claim.attempt - 1))
    elif "error" not in job.data:
        cause = str(error) if is_expected else f"{type(error).__name__}: {error}"
        _finish(backend, claim, job.moved_on(job.route[-1:], {"error": cause}))
    elif isinstance(error, NotFound):
        _finish(backend, claim, None)
    else:
        # Even recording the failure fails. The job may carry paid work, so it is kept.
        backend.jobs.extend(claim, _STUCK_RETRY_SECONDS)


@contextmanager
def _heartbeat(backend: Backend, claim: Claim) -> Iterator[None]:
    finished = threading.Event()

    def beat() -> None:
        while not finished.wait(CLAIM_SECONDS / 5):
            with suppress(RedisError):
                backend.jobs.extend(claim)

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
