"""Waiting, within a request, for a file that only a worker can make."""

import time
from collections.abc import Callable

from ..common.errors import InvalidInput, Unavailable
from ..common.jobs.table import Job
from ..common.messages.step import Step
from .context import backend

_WAIT_SECONDS = 25
_POLL_SECONDS = 0.03


def made_by(
    job: Job[Step], fetch: Callable[[], bytes | None], failure_code: str | None = None
) -> bytes:
    """What `fetch` finds, once `job` has run if need be."""
    if (made := fetch()) is not None:
        return made
    backend().jobs.add(job)
    deadline = time.monotonic() + _WAIT_SECONDS
    while True:
        is_over = not backend().jobs.exists(job.id)
        if (made := fetch()) is not None:
            return made
        if is_over:
            raise InvalidInput("The image's pixels could not be read.", code=failure_code)
        if time.monotonic() > deadline:
            raise Unavailable("The picture is still being prepared. Try again.", code="not_ready")
        time.sleep(_POLL_SECONDS)
