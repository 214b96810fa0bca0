"""How a worker runs one job: heartbeat, retries, failure, logs and metrics for every step."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, get_args, get_type_hints

import structlog
from redis import RedisError

from ..backend import Backend, is_out_of_space, is_outage
from ..choices import Queue
from ..errors import MaskwrightError, ModelUnavailable, NotFound, cause_of
from ..messages.step import FallibleStep, Step
from .table import CLAIM_SECONDS, Claim, Job

Handler = Callable[[Backend, Job[Any]], Step | None]  # returns the job's next step
Sweep = Callable[[Backend, float], object]

MAX_ATTEMPTS = 5
_RETRY_SECONDS = 1.0
_FULL_RETRY_SECONDS = 10.0  # leaves the workers to the jobs that free space
_STUCK_RETRY_SECONDS = 60.0
_MODEL_RETRY_SECONDS = 30.0

HANDLERS: dict[str, Handler] = {}  # by the step's name
SWEEPS: list[Sweep] = []

_log = structlog.get_logger()


class StepFailed(Exception):
    """Tells Celery of a failure that has been logged, and that the job table will see to."""


class Postponed(Exception):
    """A step asks to run again later. That is no failure, and holds no worker meanwhile."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


def task(handler: Handler) -> Handler:
    """Make a Celery task of a function `plan_batch(backend, job: Job[PlanBatch])`."""
    (step,) = get_args(get_type_hints(handler)["job"])
    if Step.kinds.get(handler.__name__) is not step:
        raise TypeError(f"The task {handler.__name__} must be named after its step, {step}.")
    HANDLERS[handler.__name__] = handler
    return handler


def sweep(function: Sweep) -> Sweep:
    """Run `function(backend, unix_time)` every second in each worker that loads it. Be brief."""
    SWEEPS.append(function)
    return function


def run_step(backend: Backend, queue: Queue, step: str, job_id: str) -> bool:
    """False if the message is stale: the job has been taken, or another has overtaken it."""
    claim = backend.jobs.claim(queue, step, job_id)
    if claim is None:
        return False
    ids = claim.job.step.logged_ids()
    with structlog.contextvars.bound_contextvars(job=job_id, step=step, **ids):
        backend.metrics.observe("step_wait_seconds", claim.waited_seconds, step=step)
        started = time.perf_counter()
        try:
            _attempt(backend, claim)
        except Postponed as later:
            backend.jobs.extend(claim, later.seconds, refund=True)
        except Exception as error:
            backend.metrics.count("step_failures", step=step)
            _handle_failure(backend, claim, error)
            raise StepFailed(cause_of(error)) from None
        finally:
            seconds = time.perf_counter() - started
            backend.metrics.observe("step_work_seconds", seconds, step=step)
            _log.info("step", seconds=round(seconds, 4))
    return True


def _attempt(backend: Backend, claim: Claim) -> None:
    job = claim.job
    if job.guard and not backend.redis.exists(job.guard):
        return _finish(backend, claim, None)
    if claim.attempt > MAX_ATTEMPTS and isinstance(job.step, FallibleStep):
        raise MaskwrightError(
            f"The worker died {MAX_ATTEMPTS} times on this job, perhaps for lack of memory."
        )
    with _heartbeat(backend, claim):
        following = HANDLERS[job.step.name](backend, job)
    return _finish(backend, claim, following)


def _finish(backend: Backend, claim: Claim, following: Step | None) -> None:
    if backend.jobs.finish(claim, claim.job.then(following) if following else None):
        backend.blobs.delete_owner(claim.job.scratch)


def _handle_failure(backend: Backend, claim: Claim, error: Exception) -> None:
    step, is_expected = claim.job.step, isinstance(error, MaskwrightError)
    _log.warning(
        "step failed",
        cause=repr(error.__cause__ or error),
        attempt=claim.attempt,
        exc_info=not is_expected,
    )
    if is_outage(error):
        pause = _FULL_RETRY_SECONDS if is_out_of_space(error) else _RETRY_SECONDS
        backend.jobs.extend(claim, pause, refund=True)
    elif isinstance(error, ModelUnavailable) and claim.queue == "segment":
        # A batch waits for as long as it takes. A person who is waiting is told at once.
        backend.jobs.note_delay(claim.queue, str(error), 3 * _MODEL_RETRY_SECONDS)
        backend.jobs.extend(claim, _MODEL_RETRY_SECONDS, refund=True)
    elif not is_expected and claim.attempt < MAX_ATTEMPTS:
        backend.jobs.extend(claim, _RETRY_SECONDS * 2 ** (claim.attempt - 1))
    elif isinstance(step, FallibleStep):
        _finish(backend, claim, step.on_failure(cause_of(error)))
    elif isinstance(error, NotFound):
        _finish(backend, claim, None)
    else:  # the job may carry paid work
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
