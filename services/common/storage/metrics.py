"""Counters and histograms that add up in Redis, and so stay right across processes and machines."""

import json
import threading
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, cast

from redis import Redis, RedisError

CounterName = Literal[
    "webhook_attempts", "step_failures", "jobs_recovered", "http_requests", "refits", "searches"
]
HistogramName = Literal[
    "step_wait_seconds",
    "step_work_seconds",
    "http_request_seconds",
    "session_answer_seconds",
    "click_seconds",
    "refit_seconds",
]

BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 1800)
_FLUSH_SECONDS = 1.0


class Metrics:
    """Gathers in memory and writes once a second, since every write to Redis waits for the disk."""

    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._lock = threading.Lock()
        self._unsent: defaultdict[str, float] = defaultdict(float)
        self._timer: threading.Timer | None = None

    def count(self, name: CounterName, amount: float = 1, **labels: str) -> None:
        self._add(name, labels, "total", amount)

    def observe(self, name: HistogramName, seconds: float, **labels: str) -> None:
        self._add(name, labels, str(bisect_left(BUCKETS, seconds)), 1)
        self._add(name, labels, "sum", seconds)

    def _add(self, name: str, labels: dict[str, str], part: str, amount: float) -> None:
        with self._lock:
            self._unsent[json.dumps([name, labels, part], sort_keys=True)] += amount
            if self._timer is None:
                self._timer = threading.Timer(_FLUSH_SECONDS, self.flush)
                self._timer.daemon = True
                self._timer.start()

    def flush(self) -> None:
        with self._lock:
            unsent, self._unsent = self._unsent, defaultdict(float)
            if self._timer:
                self._timer.cancel()
            self._timer = None
        pipeline = self._redis.pipeline()
        for field, amount in unsent.items():
            pipeline.hincrbyfloat("metrics", field, amount)
        # Counts from while Redis is down are lost; the failed scrapes tell that story.
        with suppress(RedisError):
            pipeline.execute()

    def read(self) -> Iterator[tuple[str, dict[str, str], str, float]]:
        """Each stored number: name, labels, part (`total`, `sum` or a bucket's index), value."""
        self.flush()
        for field, value in cast(dict[str, str], self._redis.hgetall("metrics")).items():
            name, labels, part = json.loads(field)
            yield name, labels, part, float(value)
