"""Assembles the Flask application."""

import time
from functools import partial
from typing import cast

import structlog
from apiflask import APIFlask
from flask import Response, g, request
from werkzeug.middleware.proxy_fix import ProxyFix

from .. import __version__
from ..common.backend import Backend
from ..common.limits import MAX_JSON_BYTES, MAX_UPLOAD_BYTES
from ..common.logs import LOGGED_IDS
from . import pages
from .access.guard import Role, allow, check_access, csrf_token
from .access.rate_limits import RateLimiter
from .access.routes import blueprint as access
from .access.tokens import Tokens
from .batches.exports import blueprint as exports
from .batches.imports import blueprint as imports
from .batches.payments import blueprint as payments
from .batches.routes import blueprint as batches
from .context import backend as current_backend
from .crowd.assist import blueprint as clicks
from .crowd.leases import blueprint as leases
from .crowd.links import blueprint as crowd_links
from .failures import handle_errors
from .images.routes import blueprint as images
from .intake.request import BoundedRequest
from .intake.room import share_memory
from .monitoring.routes import blueprint as monitoring
from .openapi import complete_spec
from .sessions.downloads import blueprint as session_downloads
from .sessions.routes import blueprint as sessions
from .sessions.stream import blueprint as stream

_BLUEPRINTS = (
    access,
    monitoring,
    images,
    pages.blueprint,
    batches,
    leases,
    clicks,
    crowd_links,
    imports,
    exports,
    payments,
    sessions,
    session_downloads,
    stream,
)

_log = structlog.get_logger()


def create_app(backend: Backend) -> APIFlask:
    app = APIFlask(__name__, title="Maskwright", version=__version__, docs_path=None)
    app.request_class = BoundedRequest
    app.config.update(OPENAPI_VERSION="3.1.0", AUTO_SERVERS=False, PROVIDE_AUTOMATIC_OPTIONS=False)
    app.extensions.update(maskwright=backend, tokens=Tokens(backend), rate_limiter=RateLimiter())
    for blueprint in _BLUEPRINTS:
        app.register_blueprint(blueprint)
    allow(Role.PUBLIC)(app.view_functions["static"])
    allow(Role.CROWD, Role.SESSION, Role.METRICS)(app.view_functions["openapi.spec"])
    app.spec_processor(partial(complete_spec, app))
    app.jinja_env.globals["csrf_token"] = csrf_token
    app.before_request(_begin)
    share_memory(app)
    app.before_request(check_access)
    app.after_request(_protect)
    app.after_request(_record)
    handle_errors(app)
    if proxies := backend.settings.trusted_proxies:
        app.wsgi_app = ProxyFix(app.wsgi_app, x_for=proxies, x_proto=proxies, x_host=proxies)  # type: ignore[method-assign]
    return app


def _begin() -> None:
    g.started = time.perf_counter()
    is_upload = cast(BoundedRequest, request).is_upload
    request.max_content_length = MAX_UPLOAD_BYTES if is_upload else MAX_JSON_BYTES
    arguments = request.view_args or {}
    ids = {name: arguments[f"{name}_id"][:32] for name in LOGGED_IDS if f"{name}_id" in arguments}
    structlog.contextvars.clear_contextvars()
    structlog.contextvars.bind_contextvars(**ids)


def _protect(reply: Response) -> Response:
    public = current_backend().settings.public_url or ""
    reply.headers["Content-Security-Policy"] = (
        f"default-src 'self'; img-src 'self' blob: data: {public}; object-src 'none'; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    )
    reply.headers["Referrer-Policy"] = "no-referrer"
    reply.headers["X-Content-Type-Options"] = "nosniff"
    reply.headers.setdefault("Cache-Control", "no-store")
    return reply


def _record(reply: Response) -> Response:
    # The route's pattern stands for the address: paths and query strings can hold secrets.
    route = request.url_rule.rule if request.url_rule else "unknown"
    seconds = time.perf_counter() - g.started
    metrics = current_backend().metrics
    metrics.count("http_requests", route=route, status=str(reply.status_code))
    if not (request.url_rule and request.url_rule.websocket):
        metrics.observe("http_request_seconds", seconds, route=route)
    is_routine = route == "/readyz" or (request.method == "GET" and reply.status_code < 400)
    write = _log.debug if is_routine else _log.info
    write(
        "request",
        method=request.method,
        route=route,
        status=reply.status_code,
        seconds=round(seconds, 4),
    )
    return reply
