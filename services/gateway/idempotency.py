"""`Idempotency-Key`: a repeated request does its work once, and is told of what the first made.

Only hashes are remembered. A kept reply would hold names and masks after they had been deleted.
"""

import hashlib
import json
from functools import wraps
from typing import Any, cast

from flask import Response, g, make_response, request

from ..common.errors import Conflict
from ..common.jobs.table import new_id
from .access.guard import View, caller
from .access.tokens import digest
from .context import backend

REMEMBER_SECONDS = 24 * 3600
_DELETABLE = ("image", "batch", "session")  # records that are kept under `<kind>:<request id>`


def request_id() -> str:
    """An id for what this request creates, the same for each repeat of an `@idempotent` one.

    A repeat runs the view again, so the work must do nothing when it meets this id a second time.
    """
    return cast(str, g.get("request_id") or new_id())


def _fingerprint() -> str:
    if not request.files:
        return hashlib.sha256(request.get_data()).hexdigest()
    # A multipart body's boundary differs at each attempt, so only the parts count.
    parts: list[object] = [request.form.to_dict()]
    for upload in request.files.values():
        parts += [
            upload.filename,
            hashlib.file_digest(cast(Any, upload.stream), "sha256").hexdigest(),
        ]
        upload.seek(0)
    return digest(json.dumps(parts))


def _remember(key: str, fingerprint: str) -> None:
    redis = backend().redis
    made = next(filter(redis.exists, (f"{kind}:{request_id()}" for kind in _DELETABLE)), "")
    pipeline = redis.pipeline()
    pipeline.hset(key, mapping={"fingerprint": fingerprint, "record": made})
    pipeline.expire(key, REMEMBER_SECONDS)
    pipeline.execute()


def idempotent(view: View) -> View:
    """Put this above the view's `input` and `output` decorators."""

    @wraps(view)
    def repeatable(*args: Any, **kwargs: Any) -> Response:
        header = request.headers.get("Idempotency-Key")
        if not header:
            return make_response(view(*args, **kwargs))
        redis = backend().redis
        key = "idempotency:" + digest(json.dumps([caller().subject, request.path, header]))
        fingerprint = _fingerprint()
        first_fingerprint, record = redis.hmget(f"{key}:seen", ["fingerprint", "record"])
        if first_fingerprint not in (None, fingerprint):
            raise Conflict(
                "This Idempotency-Key was used for a different request.", code="key_reused"
            )
        if record and not redis.exists(record):
            raise Conflict(
                "What this request made has been deleted. Use a new Idempotency-Key.",
                code="deleted",
            )
        g.request_id = digest(key + fingerprint + backend().signing_key)[:24]
        reply = make_response(view(*args, **kwargs))
        if reply.status_code in (200, 201, 202) and not first_fingerprint:
            _remember(f"{key}:seen", fingerprint)
        return reply

    repeatable.__dict__["is_idempotent"] = True
    return cast(View, repeatable)
