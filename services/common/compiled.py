"""The one way that hot loops are compiled."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from .waits import explain_wait

Function = TypeVar("Function", bound=Callable[..., Any])


class _Sign(event.Listener):  # type: ignore[misc]
    """It is not told of what comes from the cache on disk."""

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if module.partition(".")[0] == __name__.partition(".")[0]:
            _say_once()

    def on_end(self, ended: Any) -> None:
        pass


@cache
def _say_once() -> None:
    explain_wait("Compiling for this processor. It takes some seconds, and only the first time.")


event.register("numba:compile", _Sign())


def kernel(function: Function) -> Function:
    """Compile serially, which survives a fork, and without the GIL, so heartbeats go on."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
