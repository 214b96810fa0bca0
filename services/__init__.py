"""Object masks for the least human effort.

Arrays are row, column. Boxes are ``[x, y, width, height]`` and points ``[x, y]``, in pixels of
the upright image. Coordinates lie on pixel edges, and a pixel is inside a shape when its centre is.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .clients.client import Client
    from .common.errors import MaskwrightError
    from .local.api import predict_quality, refine, segment, segment_many
    from .local.finders import Finder, learn, load_finder
    from .local.session import Session

__version__ = "0.1.0"
__all__ = [
    "Client",
    "Finder",
    "MaskwrightError",
    "Session",
    "learn",
    "load_finder",
    "predict_quality",
    "refine",
    "segment",
    "segment_many",
]

_HOMES = {
    "Client": ".clients.client",
    "MaskwrightError": ".common.errors",
    "Session": ".local.session",
    **dict.fromkeys(("Finder", "learn", "load_finder"), ".local.finders"),
}


def __getattr__(name: str) -> Any:
    # The imaging libraries take a second to load, so they wait until a name is used.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, ".local.api"), __name__), name)


def __dir__() -> list[str]:
    return __all__
