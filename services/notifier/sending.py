"""One signed POST, by the Standard Webhooks convention, to an address that has been checked."""

import asyncio
import ssl
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple

import httpx
import standardwebhooks

from ..common.errors import MaskwrightError
from ..common.hosts import HostRule
from ..common.webhooks.addresses import Address
from ..common.webhooks.model import Webhook

REPLY_SECONDS = 15.0  # for the whole call, however slowly the reply trickles in
_CONNECT_SECONDS = 5.0


class Outcome(NamedTuple):
    status: int | None = None
    error: str | None = None  # None if it was delivered
    asked_seconds: float = 0  # how long the receiver wants to be left alone


def send(webhook: Webhook, id: str, body: str, allowed: Sequence[HostRule]) -> Outcome:
    now = datetime.now(UTC)
    signer = standardwebhooks.Webhook(webhook.secret.get_secret_value())
    headers = {
        "Host": webhook.address.netloc.decode(),
        "Content-Type": "application/json",
        "User-Agent": "Maskwright",
        "webhook-id": id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signer.sign(id, now, body),
    }
    try:
        reply = asyncio.run(_post(webhook.address, webhook.addresses(allowed), headers, body))
    except MaskwrightError as error:
        return Outcome(error=str(error))
    except (TimeoutError, httpx.TimeoutException):
        return Outcome(error="The receiver did not answer in time.")
    except httpx.ConnectError as error:
        return Outcome(error=f"No connection: {str(error).rstrip('.') or 'it was closed'}.")
    except (httpx.HTTPError, httpx.InvalidURL, OSError):  # whose words may quote the reply
        return Outcome(error="The receiver closed the connection, or its reply was not HTTP.")
    if reply.is_success:
        return Outcome(reply.status_code)
    advice = " Redirects are not followed." if reply.is_redirect else ""
    asked = reply.headers.get("Retry-After", "")
    error_text = f"The receiver answered {reply.status_code}.{advice}"
    return Outcome(reply.status_code, error_text, float(asked) if asked.isdecimal() else 0)


async def _post(
    url: httpx.URL, addresses: list[Address], headers: dict[str, str], body: str
) -> httpx.Response:
    """The reply's body is never read. No proxy is used, since it would resolve the name anew."""
    timeout = httpx.Timeout(None, connect=_CONNECT_SECONDS)
    async with (
        asyncio.timeout(REPLY_SECONDS),
        httpx.AsyncClient(verify=_authorities(), trust_env=False, timeout=timeout) as http,
    ):
        for address in addresses:
            try:
                async with http.stream(
                    "POST",
                    url.copy_with(host=str(address)),
                    headers=headers,
                    content=body,
                    extensions={"sni_hostname": url.raw_host.decode()},  # the certificate's too
                ) as reply:
                    return reply
            except (httpx.ConnectError, httpx.ConnectTimeout):
                if address is addresses[-1]:
                    raise
    raise MaskwrightError("The name has no address.")


@cache
def _authorities() -> ssl.SSLContext:
    return httpx.create_ssl_context()  # which honours SSL_CERT_FILE
