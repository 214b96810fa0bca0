"""Says why there is a wait, such as for a first download, to whoever may be watching."""

import sys
from collections.abc import Callable


def _print_if_watched(text: str) -> None:
    # A progress bar stands in for standard error, to print above itself.
    if (sys.__stderr__ and sys.__stderr__.isatty()) or "ipykernel" in sys.modules:
        print(text, file=sys.stderr, flush=True)


LISTENERS: list[Callable[[str], None]] = [_print_if_watched]


def explain_wait(text: str) -> None:
    for listener in LISTENERS:
        listener(text)
