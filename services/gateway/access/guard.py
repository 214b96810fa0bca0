"""Who is calling, and whether they may. A route that declares no role is closed to everyone."""

import hmac
from collections.abc import Callable
from typing import Any, TypeVar, cast

from flask import current_app, g, request

from ...common.errors import Forbidden, Unauthorized
from ..context import backend
from .rate_limits import RateLimiter
from .tokens import Caller, Role, Tokens, digest

__all__ = [
    "Role",
    "allow",
    "authorize",
    "caller",
    "check_access",
    "csrf_token",
    "limit_rate",
    "tokens",
]

View = TypeVar("View", bound=Callable[..., Any])

_LINK_ROLES = (Role.CROWD_LINK, Role.SESSION_LINK)
_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")


def allow(*roles: Role, after_expiry: bool = False) -> Callable[[View], View]:
    """Open a view to `roles`, and to admins.

    A session link passes only where the route's `session_id` is its own. A view that admits crowd
    links must check the link named by `caller().subject`. With `after_expiry`, one that has
    expired still passes, so that work which it began can be finished.
    """

    def declare(view: View) -> View:
        view.__dict__["roles"] = frozenset({Role.ADMIN, *roles})
        view.__dict__["after_expiry"] = after_expiry
        return view

    return declare


def roles_of(view: Callable[..., Any]) -> frozenset[Role]:
    return getattr(view, "roles", frozenset())


def tokens() -> Tokens:
    return cast(Tokens, current_app.extensions["tokens"])


def caller() -> Caller:
    return cast(Caller, g.caller)


def cookie_name() -> str:
    # Browsers share cookies between the ports of a host, so each installation has its own name.
    return f"maskwright-{digest('cookie' + backend().signing_key)[:8]}"


def csrf_token() -> str:
    """What a signed-in page sends as `X-CSRF-Token`. Empty when signed out."""
    cookie = request.cookies.get(cookie_name()) if request.cookies else None
    return digest("csrf" + cookie) if cookie else ""


def check_access() -> None:
    """Runs before every request."""
    if request.endpoint is None:
        return  # routing will answer 404 or 405
    roles = roles_of(current_app.view_functions[request.endpoint])
    if Role.PUBLIC in roles:
        _limiter().spend(f"public {request.remote_addr}", backend().settings.requests_per_second)
    else:
        authorize(*roles)


def _limiter() -> RateLimiter:
    return cast(RateLimiter, current_app.extensions["rate_limiter"])


def limit_rate(key: str, per_second: int) -> None:
    """A route's own limit, beside the caller's."""
    _limiter().spend(key, per_second)


def authorize(*roles: Role, token: str | None = None) -> Caller:
    """Identify the caller, by `token` or else by the request, and admit only `roles` and admins."""
    settings = backend().settings
    limiter = _limiter()
    try:
        found = tokens().identify(token) if token is not None else _identify_request()
    except Unauthorized:
        limiter.spend(f"unknown {request.remote_addr}", settings.link_requests_per_second)
        raise
    if found.role in _LINK_ROLES:
        limiter.spend(f"{found.subject} {request.remote_addr}", settings.link_requests_per_second)
    else:
        limiter.spend(found.subject, settings.requests_per_second)
    if not roles or found.role not in (Role.ADMIN, *roles):
        raise Forbidden(f"A {found.role} token cannot do this.")
    session_id = (request.view_args or {}).get("session_id")
    if found.role is Role.SESSION_LINK and found.subject != session_id:
        raise Forbidden("This link opens only its own session.")
    g.caller = found
    return found


def _identify_request() -> Caller:
    if request.authorization and request.authorization.type == "bearer":
        view = current_app.view_functions[request.endpoint or ""]
        after_expiry = getattr(view, "after_expiry", False)
        return tokens().identify(request.authorization.token or "", after_expiry=after_expiry)
    cookie = request.cookies.get(cookie_name()) if request.cookies else None
    if cookie is None:
        if "X-CSRF-Token" in request.headers:  # a page that was open when its browser signed out
            raise Unauthorized("You are signed out. `maskwright signin` makes a sign-in link.")
        raise Unauthorized("Send `Authorization: Bearer TOKEN`, or open a sign-in link.")
    found = tokens().identify_browser(cookie)
    sent = request.headers.get("X-CSRF-Token", "")
    if request.method not in _SAFE_METHODS and not hmac.compare_digest(
        sent.encode(), csrf_token().encode()
    ):
        raise Forbidden("The CSRF token is missing or stale. Reload the page.", code="csrf")
    return found
