"""A connection to the HTTP API that retries safely: every POST carries an idempotency key."""

import random
import time
import uuid
from collections.abc import Callable, Iterator
from typing import IO, Any, Self
from urllib.parse import quote

import httpx

from ..common.errors import InvalidInput, MaskwrightError, Unavailable
from ..common.settings import Settings

PASSING_TROUBLE = (429, 502, 503, 504)
FIRST_PATIENCE_SECONDS = 2
FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 10
LOOPBACK = ("127.0.0.1", "::1", "localhost")


class Refused(MaskwrightError):
    """The server answered with an error, whose `status` and `code` this carries."""

    def __init__(self, reply: httpx.Response) -> None:
        try:
            error = reply.json()["error"]
            message, code = str(error["message"]), str(error["code"])
        except (ValueError, KeyError, TypeError):
            message = f"The server answered {reply.status_code} {reply.reason_phrase}."
            code = "unexpected_reply"
        super().__init__(message, code=code)
        self.status = reply.status_code


class Connection:
    """Safe to share between threads. A call keeps trying for `patience_seconds`."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        patience_seconds: float = 30,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        """The defaults are `MASKWRIGHT_URL`, and `MASKWRIGHT_TOKEN` or the local server's own."""
        address = parse_address(url or Settings().server_url())
        token = Settings().admin_token() if token is None else token
        self.url = str(address).rstrip("/")
        self._patience_seconds = patience_seconds
        self._http = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {parse_token(token)}"},
            timeout=httpx.Timeout(120, connect=10),
            transport=transport,
            trust_env=address.host not in LOOPBACK,  # a proxy has no business with this machine
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, **query: Any) -> Any:
        params = {name: value for name, value in query.items() if value is not None}
        return self._json(self.request("GET", path, params=params or None))

    def post(self, path: str, body: Any = None, *, key: str | None = None) -> Any:
        """With the `key` of an earlier call, even another process's, this is a repeat of it."""
        return self._json(self.send(path, key, json=body))

    def reach(self, path: str, **query: Any) -> Any:
        """A first `get`, so that a wrong address fails at once."""
        patience = min(self._patience_seconds, FIRST_PATIENCE_SECONDS)
        return self._json(self._persist(lambda: self._http.get(path, params=query), patience))

    def send(self, path: str, key: str | None = None, **options: Any) -> httpx.Response:
        """A POST that counts once, however often it is tried. Takes httpx's options."""
        headers = {"Idempotency-Key": key or uuid.uuid4().hex}
        return self.request("POST", path, headers=headers, **options)

    def pages(self, path: str, **query: Any) -> Iterator[Any]:
        """Every row of a listing, fetched a page at a time."""
        page = {"next": None}
        while True:
            page = self.get(path, cursor=page["next"], **query)
            yield from page[path.rpartition("/")[2]] or ()
            if page["next"] is None:
                return

    def fetch(self, link: str) -> bytes:
        """A picture, from this address, since the server's public one may be out of reach."""
        return self.request("GET", httpx.URL(link).raw_path.decode()).content

    def download(self, path: str, into: IO[bytes], **query: Any) -> None:
        """Stream a reply into a file, from the start again if the connection drops."""

        def attempt() -> httpx.Response:
            into.seek(0)
            into.truncate()
            with self._http.stream("GET", path, params=query or None) as reply:
                if reply.is_success:
                    into.writelines(reply.iter_bytes())
                else:
                    reply.read()
            return reply

        self._persist(attempt, self._patience_seconds)
        into.seek(0)

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Takes httpx's options. Raises `Refused`, or `Unavailable` if no answer comes."""
        return self._persist(
            lambda: self._http.request(method, path, **options), self._patience_seconds
        )

    def _persist(self, attempt: Callable[[], httpx.Response], patience: float) -> httpx.Response:
        deadline: float | None = None
        pause = FIRST_PAUSE_SECONDS
        while True:
            failure: MaskwrightError
            try:
                reply = attempt()
            except httpx.TransportError as error:
                wait = 0.0
                failure = Unavailable(
                    f"No answer from {self.url} ({error}). Start it with `maskwright serve`, "
                    "or set MASKWRIGHT_URL."
                )
            else:
                if reply.is_success:
                    return reply
                failure = Refused(reply)
                if reply.status_code not in PASSING_TROUBLE:
                    raise failure
                asked = reply.headers.get("Retry-After", "")
                wait = float(asked) if asked.isdecimal() else 0.0
            # Patience starts at the first failure, so that a long upload still gets its retries.
            deadline = deadline or time.monotonic() + patience
            wait = max(wait, pause * random.uniform(0.5, 1))
            if time.monotonic() + wait > deadline:
                raise failure
            time.sleep(wait)
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    def _json(self, reply: httpx.Response) -> Any:
        try:
            return reply.json() if reply.content else None
        except ValueError:
            raise Unavailable(f"{self.url} does not answer like a Maskwright server.") from None


def batch_path(batch: str) -> str:
    return f"/v1/batches/{quote(batch, safe='')}"


def task_path(task: str) -> str:
    return f"/v1/tasks/{quote(task, safe='')}"


def parse_token(token: str) -> str:
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise InvalidInput("The token holds characters that no token has. Copy it again.")
    return token


def parse_address(url: str) -> httpx.URL:
    """A server's address, without any password, since it is shown in messages."""
    try:
        address = httpx.URL(url.strip())
    except httpx.InvalidURL:
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host:
        raise InvalidInput("The server's address must look like http://127.0.0.1:8000.")
    return address.copy_with(username=None, password=None)
