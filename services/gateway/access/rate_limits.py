"""Request rates, counted by each gateway process for itself so that a check costs nothing."""

import threading
import time
from collections import Counter

from ...common.errors import TooManyRequests

WINDOW_SECONDS = 10


class RateLimiter:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._window = 0
        self._counts: Counter[str] = Counter()

    def spend(self, key: str, per_second: int) -> None:
        window = int(time.monotonic() // WINDOW_SECONDS)
        with self._lock:
            if window != self._window:
                self._window, self._counts = window, Counter()
            self._counts[key] += 1
            if self._counts[key] > per_second * WINDOW_SECONDS:
                raise TooManyRequests(f"More than {per_second} requests a second. Slow down.")
