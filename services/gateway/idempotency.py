"""`Idempotency-Key`: a repeated request gets the first one's reply, and does its work once."""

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


def request_id() -> str:
    """An id for what this request creates, the same for each repeat of an `@idempotent` one.

    A crash can come between the work and remembering the reply, so the work must itself do nothing
    when it meets this id a second time.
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


def idempotent(view: View) -> View:
    """Put this above the view's `input` and `output` decorators."""

    @wraps(view)
    def replaying(*args: Any, **kwargs: Any) -> Response:
        header = request.headers.get("Idempotency-Key")
        if not header:
            return make_response(view(*args, **kwargs))
        redis = backend().redis
        key = "idempotency:" + digest(json.dumps([caller().subject, request.path, header]))
        fingerprint = _fingerprint()
        if remembered := redis.get(key):
            first_fingerprint, status, body = json.loads(str(remembered))
            if first_fingerprint != fingerprint:
                raise Conflict(
                    "This Idempotency-Key was used for a different request.", code="key_reused"
                )
            return Response(body, status, mimetype="application/json")
        g.request_id = digest(key + fingerprint + backend().signing_key)[:24]
        reply = make_response(view(*args, **kwargs))
        if reply.status_code in (200, 201, 202):
            remembered = json.dumps([fingerprint, reply.status_code, reply.get_data(as_text=True)])
            redis.set(key, remembered, ex=REMEMBER_SECONDS, nx=True)
        return reply

    replaying.__dict__["is_idempotent"] = True
    return cast(View, replaying)
