"""Every error that Maskwright raises on purpose. A message names the cause and the way out."""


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
