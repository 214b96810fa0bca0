"""The one way that hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile serially, which survives a fork, and without the GIL, so heartbeats go on."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
