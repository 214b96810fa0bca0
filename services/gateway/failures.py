"""Turns every exception into one JSON shape, or into a page for a person."""

from typing import Any

import structlog
from apiflask import APIFlask, HTTPError
from flask import Response, jsonify, make_response, request
from pydantic import BaseModel
from werkzeug.exceptions import HTTPException, MethodNotAllowed

from ..common.backend import is_out_of_space, is_outage
from ..common.errors import MaskwrightError
from .access.rate_limits import WINDOW_SECONDS
from .intake.validation import describe
from .pages import error_page

_log = structlog.get_logger()


class ErrorDetail(BaseModel):
    code: str
    message: str


class ErrorReply(BaseModel):
    error: ErrorDetail


def explain(error: Exception) -> tuple[int, ErrorDetail]:
    """The status and the words for an exception."""
    if is_outage(error) and (cause := error.__cause__ or error.__context__):
        _log.warning("storage failed", cause=repr(cause))
    if isinstance(error, MaskwrightError):
        return error.status, ErrorDetail(code=error.code, message=str(error))
    if isinstance(error, HTTPError):
        return error.status_code, ErrorDetail(code="invalid_input", message=_faults(error.detail))
    if isinstance(error, HTTPException):
        code, message = error.name.lower().replace(" ", "_"), error.description or error.name
        if error.code == 413:
            code, message = "too_large", f"A request may hold {request.max_content_length} bytes."
        return error.code or 500, ErrorDetail(code=code, message=message)
    if is_out_of_space(error):
        message = "The server's storage is full. Try again when space has been freed."
        return 507, ErrorDetail(code="storage_full", message=message)
    if is_outage(error):
        message = "The server cannot reach its storage. Try again shortly."
        return 503, ErrorDetail(code="unavailable", message=message)
    _log.error("request failed", exc_info=error)
    return 500, ErrorDetail(code="internal", message="The server failed. Its log has the cause.")


def _faults(detail: Any) -> str:
    """Flatten validation errors, which arrive as {location: {field: [message]}}."""
    return describe(
        [
            ("" if field == "_schema" else field, messages[0])
            for fields in detail.values()
            for field, messages in fields.items()
        ]
    )


def _reply(error: Exception) -> Response:
    status, detail = explain(error)
    wanted = request.accept_mimetypes.best_match(["application/json", "text/html"])
    if wanted == "text/html" and not request.path.startswith("/v1/"):
        reply = make_response(error_page(status, detail.message))
    else:
        reply = make_response(jsonify(ErrorReply(error=detail).model_dump()), status)
    if status == 401:
        reply.headers["WWW-Authenticate"] = "Bearer"
    elif status in (429, 503):
        reply.headers["Retry-After"] = str(WINDOW_SECONDS if status == 429 else 1)
    elif isinstance(error, MethodNotAllowed):
        reply.headers["Allow"] = ", ".join(error.valid_methods or ())
    return reply


def handle_errors(app: APIFlask) -> None:
    for kind in (Exception, HTTPException, HTTPError):
        app.register_error_handler(kind, _reply)
