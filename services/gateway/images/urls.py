"""Signed, expiring links to the copies of an image that browsers show."""

import hmac
import time
from typing import Literal

from ...common.errors import Forbidden
from ...common.masks.geometry import WholeBox
from ..context import backend, public_url

Size = Literal["display", "thumbnail"]

_HOUR = 3600


def image_url(
    image_id: str, size: Size | Literal["crop"] = "display", seconds: float = 24 * _HOUR
) -> str:
    # The expiry is rounded up, so that a link stays the same long enough for browsers to cache it.
    expires = int((time.time() + seconds) // _HOUR + 1) * _HOUR
    query = f"expires={expires}&signature={_sign(image_id, expires)}"
    return public_url(f"/v1/images/{image_id}/{size}?{query}")


def crop_url(image_id: str, view: WholeBox, seconds: float = 24 * _HOUR) -> str:
    return f"{image_url(image_id, 'crop', seconds)}&view={','.join(map(str, view))}"


def check_link(image_id: str, expires: int, signature: str) -> None:
    if not hmac.compare_digest(signature.encode(), _sign(image_id, expires).encode()):
        raise Forbidden("This image link's signature is wrong.", code="bad_signature")
    if time.time() > expires:
        raise Forbidden("This image link has expired.", code="link_expired")


def _sign(image_id: str, expires: int) -> str:
    message = f"image {image_id} {expires}".encode()
    return hmac.digest(backend().signing_key.encode(), message, "sha256")[:16].hex()
