"""What every view can reach."""

from typing import cast

from flask import current_app, request

from ..common.backend import Backend


def backend() -> Backend:
    return cast(Backend, current_app.extensions["maskwright"])


def public_url(path: str) -> str:
    """An absolute link to `path` that people outside can open."""
    return (backend().settings.public_url or request.host_url).rstrip("/") + path
