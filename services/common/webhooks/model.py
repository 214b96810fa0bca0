"""A webhook, the events that it is told of, and how each delivery went."""

import base64
import binascii
import json
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import httpx
from pydantic import Field, SecretStr, field_validator

from ..choices import Queue
from ..hosts import HostRule
from ..messages.step import Step
from ..values import Choice, Value
from .addresses import Address, permitted_addresses

EventType = Literal[
    "batch.planned", "batch.done", "batch.out_of_budget", "batch.needs_attention", "session.done"
]

_SECRET_BYTES = range(16, 129)
_PORTS = {"http": 80, "https": 443}


class Webhook(Choice):
    """Where signed events are posted. Both fields are secret: an address may hold a token."""

    url: SecretStr = Field(max_length=2000)
    secret: SecretStr = Field(max_length=200, description="whsec_ and random bytes in base64")

    @field_validator("url")
    @classmethod
    def _is_an_address(cls, url: SecretStr) -> SecretStr:
        try:
            parsed = httpx.URL(url.get_secret_value())
            has_host = parsed.host and "%" not in parsed.host  # httpx escapes what it cannot read
            if parsed.scheme in _PORTS and has_host and 0 < _port(parsed) < 2**16:
                return url
        except (httpx.InvalidURL, UnicodeError):
            pass
        raise ValueError("it must look like https://example.org/hook")

    @field_validator("secret")
    @classmethod
    def _is_a_key(cls, secret: SecretStr) -> SecretStr:
        text = secret.get_secret_value().removeprefix("whsec_").rstrip("=")
        try:
            key = base64.b64decode(text.encode() + b"=" * (-len(text) % 4), validate=True)
        except binascii.Error:
            key = b""
        if len(key) not in _SECRET_BYTES:
            raise ValueError(
                "it must be whsec_ and then 16 to 128 random bytes in base64, as from "
                "`openssl rand -base64 32`"
            )
        return secret

    @property
    def address(self) -> httpx.URL:
        return httpx.URL(self.url.get_secret_value())

    @property
    def origin(self) -> str:
        """The part of the address that may be shown."""
        return f"{self.address.scheme}://{self.address.netloc.decode()}"

    def addresses(self, allowed: Sequence[HostRule]) -> list[Address]:
        return permitted_addresses(self.address.raw_host.decode(), _port(self.address), allowed)

    def stored(self) -> str:
        return json.dumps({name: value.get_secret_value() for name, value in self})


def _port(url: httpx.URL) -> int:
    return _PORTS[url.scheme] if url.port is None else url.port


class Event(NamedTuple):
    type: EventType
    occasion: object  # tells it from its owner's other events of the type. A repeat is dropped
    data: dict[str, Any]


class Delivery(Value):
    id: str = Field(description="Its webhook-id, the same at each attempt")
    type: EventType
    created_at: float
    state: Literal["pending", "delivered", "failed"] = "pending"
    attempts: int = 0
    last_attempt_at: float | None = None
    next_attempt_at: float | None = None
    status: int | None = Field(default=None, description="Of the receiver's last reply")
    error: str | None = None


class StoredDelivery(Delivery):
    body: str


class CallWebhook(Step):
    queue: Queue = "notify"
    owner: str
    delivery: str
