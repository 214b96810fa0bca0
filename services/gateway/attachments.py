"""Replies that a browser saves as a file."""

from collections.abc import Iterable
from typing import Any

from flask import Response


def attachment(content: bytes | Iterable[bytes], name: str, media_type: str) -> Response:
    reply = Response(content, content_type=media_type)
    reply.headers.set("Content-Disposition", "attachment", filename=name)
    return reply


def file_reply(media_types: Iterable[str]) -> dict[int | str, Any]:
    """For the OpenAPI document, where a route's query chooses among several types."""
    content: dict[str, Any] = {name.partition(";")[0]: {"schema": {}} for name in media_types}
    return {200: {"description": "The file", "content": content}}
