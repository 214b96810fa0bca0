"""What a server needs of the operating system. The other commands must import without it."""

import os
import signal

from ...common.errors import InvalidInput


def need_posix() -> None:
    if not hasattr(os, "fork"):
        raise InvalidInput("A server needs Linux or macOS. On Windows, use WSL or containers.")


def exit_on_signals(*, status: int) -> None:
    """Make the signals that ask a process to stop run its clean-up."""
    names = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

    def stop(*_: object) -> None:
        for name in names:
            signal.signal(name, signal.SIG_IGN)  # a second Ctrl-C must not cut the clean-up short
        raise SystemExit(status)

    for name in names:
        if name != signal.SIGHUP or signal.getsignal(name) != signal.SIG_IGN:  # respects nohup
            signal.signal(name, stop)
