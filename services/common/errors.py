"""Every error that Maskwright raises on purpose. A message names the cause and the way out."""

from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


class MaskwrightError(Exception):
    """The base of all errors. The gateway replies with `status` and `code`."""

    status = 500
    code = "internal"

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        if code:
            self.code = code


class InvalidInput(MaskwrightError, ValueError):
    status = 422
    code = "invalid_input"


class TooLarge(InvalidInput):
    status = 413
    code = "too_large"


class TooMuchWork(MaskwrightError):
    """The fault of a whole request, so that no part of it fails alone and lets the rest go on."""

    status = 413
    code = "too_large"


class Unauthorized(MaskwrightError):
    status = 401
    code = "unauthorized"


class Forbidden(MaskwrightError):
    status = 403
    code = "forbidden"


class NotFound(MaskwrightError):
    status = 404
    code = "not_found"


class Conflict(MaskwrightError):
    status = 409
    code = "conflict"


class TooManyRequests(MaskwrightError):
    status = 429
    code = "too_many_requests"


class Unavailable(MaskwrightError):
    status = 503
    code = "unavailable"


class StorageFull(Unavailable):
    status = 507
    code = "storage_full"


class ModelUnavailable(MaskwrightError):
    status = 503
    code = "model_unavailable"


def cause_of(error: Exception) -> str:
    return str(error) if isinstance(error, MaskwrightError) else f"{type(error).__name__}: {error}"


def own_cause(error: Exception) -> str:
    """One item's trouble is its own, but a model's is everyone's, and is raised again."""
    if isinstance(error, ModelUnavailable) or getattr(error, "code", "") == "invalid_model":
        raise error
    return cause_of(error)


def each_alone(
    work: Callable[[list[int]], list[Result]], places: list[int]
) -> tuple[dict[int, Result], dict[int, str]]:
    """Results and causes of failure, by place. If `work` fails on them all, it tries each."""
    try:
        return dict(zip(places, work(places), strict=True)), {}
    except Exception as error:
        cause = own_cause(error)
    if len(places) < 2:
        return {}, dict.fromkeys(places, cause)
    results: dict[int, Result] = {}
    causes: dict[int, str] = {}
    for result, failure in (each_alone(work, [place]) for place in places):
        results |= result
        causes |= failure
    return results, causes
