"""Tokens: revocable ones, stored only as hashes, and signed ones for expiring links.

tokens                 hash: id -> TokenRecord. The id is the token's SHA-256 digest
browser:<digest>       a signed-in browser, until it expires or signs out
signin:<digest>        a sign-in code that has not been used
"""

import hashlib
import secrets
import time
from enum import StrEnum
from typing import cast

from itsdangerous import BadData, URLSafeSerializer
from pydantic import BaseModel

from ...common.backend import Backend
from ...common.errors import Forbidden, NotFound, Unauthorized

BROWSER_SECONDS = 30 * 24 * 3600
SIGNIN_SECONDS = 24 * 3600
OWNER = "owner"  # the id of the token in the settings


class Role(StrEnum):
    ADMIN = "admin"
    CROWD = "crowd"
    SESSION = "session"
    METRICS = "metrics"
    CROWD_LINK = "crowd-link"  # the subject is the link's id
    SESSION_LINK = "session-link"  # the subject is the session's id
    PUBLIC = "public"


class Caller(BaseModel):
    role: Role
    subject: str  # a token's id, or the one thing that a link opens
    edition: int = 0  # how often a session's links had been revoked when this one was made


class TokenRecord(BaseModel):
    id: str
    name: str
    role: Role
    created_at: float


def digest(secret: str) -> str:
    # Tokens are long and random, so a slow password hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Tokens:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._redis = backend.redis
        self._owner_digest = digest(backend.settings.admin_token())
        metrics_token = backend.settings.metrics_token
        self._metrics_digest = metrics_token and digest(metrics_token.get_secret_value().strip())

    def identify(self, token: str, *, after_expiry: bool = False) -> Caller:
        if not token:
            raise Unauthorized("The token is empty.")
        if digest(token) == self._owner_digest:
            return Caller(role=Role.ADMIN, subject=OWNER)
        if digest(token) == self._metrics_digest:
            return Caller(role=Role.METRICS, subject="metrics")
        if "." in token:
            return self._read_link(token, after_expiry)
        return self._stored(digest(token))

    def _stored(self, token_id: str) -> Caller:
        if stored := self._redis.hget("tokens", token_id):
            return Caller(role=TokenRecord.model_validate_json(str(stored)).role, subject=token_id)
        raise Unauthorized("The token is unknown or has been revoked.")

    def create(self, name: str, role: Role) -> tuple[TokenRecord, str]:
        token = "mw_" + secrets.token_urlsafe(32)
        record = TokenRecord(id=digest(token), name=name, role=role, created_at=time.time())
        self._redis.hset("tokens", record.id, record.model_dump_json())
        return record, token

    def all(self) -> list[TokenRecord]:
        stored = cast(list[str], self._redis.hvals("tokens"))
        return sorted(map(TokenRecord.model_validate_json, stored), key=lambda r: r.created_at)

    def revoke(self, token_id: str) -> None:
        if not self._redis.hdel("tokens", token_id):
            raise NotFound("There is no token with that id.")

    def sign_link(self, role: Role, subject: str, seconds: float) -> str:
        return self._serializer().dumps([role, subject, round(time.time() + seconds)])

    def sign_session_link(self, session: str, seconds: float, edition: int, maker: Caller) -> str:
        """A link that closes when its maker's token is revoked."""
        is_revocable = maker.subject != OWNER and maker.role is not Role.CROWD_LINK
        terms = {"edition": edition} | ({"maker": maker.subject} if is_revocable else {})
        expires_at = round(time.time() + seconds)
        return self._serializer().dumps([Role.SESSION_LINK, session, expires_at, terms])

    def _read_link(self, token: str, after_expiry: bool) -> Caller:
        try:
            role, subject, expires_at, *rest = self._serializer().loads(token)
        except BadData:
            raise Unauthorized("The token is unknown or has been revoked.") from None
        if time.time() > expires_at and not after_expiry:
            raise Unauthorized("This link has expired. Ask for a new one.", code="link_expired")
        terms = rest[0] if rest else {}
        if "maker" in terms and not self._redis.hexists("tokens", terms["maker"]):
            raise Forbidden("The token that made this link has been revoked.", code="link_revoked")
        return Caller(role=role, subject=subject, edition=terms.get("edition", 0))

    def _serializer(self) -> URLSafeSerializer:
        return URLSafeSerializer(self._backend.signing_key, salt="link")

    def create_signin_code(self, token_id: str = OWNER) -> str:
        """A code that signs one browser in, for as long as the token `token_id` stays valid."""
        code = secrets.token_urlsafe(24)
        parent = self._owner_digest if token_id == OWNER else token_id
        self._redis.set(f"signin:{digest(code)}", parent, ex=SIGNIN_SECONDS)
        return code

    def sign_in(self, code: str) -> str:
        """Spend a code, and return the browser's cookie."""
        parent = self._redis.getdel(f"signin:{digest(code)}")
        if not parent:
            raise Unauthorized(
                "This sign-in link has been used or has expired. `maskwright signin` makes another."
            )
        cookie = secrets.token_urlsafe(32)
        self._redis.set(f"browser:{digest(cookie)}", str(parent), ex=BROWSER_SECONDS)
        return cookie

    def identify_browser(self, cookie: str) -> Caller:
        parent = self._redis.get(f"browser:{digest(cookie)}")
        if not parent:
            raise Unauthorized("You are signed out. `maskwright signin` makes a sign-in link.")
        if parent == self._owner_digest:
            return Caller(role=Role.ADMIN, subject=OWNER)
        return self._stored(str(parent))

    def sign_out(self, cookie: str) -> None:
        self._redis.delete(f"browser:{digest(cookie)}")
