"""The Prometheus metrics, all read from Redis at the moment of the scrape. No label holds an id."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any, cast

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from ...allocator.store.totals import read_totals
from ...common.backend import Backend
from ...common.jobs.table import QUEUES
from ...common.jobs.worker import presence_key
from ...common.storage.metrics import BUCKETS
from ...lexicon.store.sessions import SessionRecords

_RECORDED = {
    "step_failures": "Attempts at a step that raised an error",
    "jobs_recovered": "Jobs queued again after a worker died or an attempt failed",
    "http_requests": "Replies by route and status",
    "webhook_attempts": "Calls of webhooks: delivered, retried, or failed for good",
    "refits": "Finders that were learned or loaded, by outcome",
    "searches": "Images that were searched for objects, by outcome",
    "refit_seconds": "Time from ordering a finder to having it",
    "step_wait_seconds": "Time that a job waited for a worker",
    "step_work_seconds": "Time that a worker spent on a step",
    "http_request_seconds": "Time until a reply's headers",
    "session_answer_seconds": "Time from an answer to the next question",
    "click_seconds": "Time from a click to its mask",
}


def _family(
    kind: type[GaugeMetricFamily | CounterMetricFamily],
    name: str,
    meaning: str,
    label: str,
    values: Mapping[Any, float],
) -> Metric:
    family = kind(f"maskwright_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


class RedisCollector(Collector):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def collect(self) -> Iterator[Metric]:
        yield from self._queues()
        yield from self._people()
        yield from self._storage()
        yield from self._recorded()

    def _queues(self) -> Iterator[Metric]:
        states = {
            queue: (
                *self._backend.jobs.backlog(queue),
                self._backend.redis.exists(presence_key(queue)),
            )
            for queue in QUEUES
        }
        columns = {
            "queue_depth": "Jobs that wait for a worker",
            "queue_running": "Jobs that a worker holds",
            "queue_oldest_age_seconds": "The longest current wait",
            "queue_served": "1 if a worker is listening",
        }
        for index, (name, meaning) in enumerate(columns.items()):
            values = {queue: cast(float, state[index]) for queue, state in states.items()}
            yield _family(GaugeMetricFamily, name, meaning, "queue", values)
        workers = len(self._backend.clicks.workers())
        yield GaugeMetricFamily("maskwright_click_workers", "Those that listen", workers)

    def _people(self) -> Iterator[Metric]:
        totals = read_totals(self._backend.redis)
        sessions = SessionRecords(self._backend).count_by_state()
        gauge, counter = GaugeMetricFamily, CounterMetricFamily
        yield gauge("maskwright_batches_running", "Unfinished batches", totals.batches_running)
        yield gauge("maskwright_leases_open", "Tasks that a person holds", totals.leases_open)
        yield counter("maskwright_leases_expired", "Leases that ran out", totals.leases_expired)
        yield _family(
            counter, "budget_spent_seconds", "Human time charged", "purpose", totals.spent_seconds
        )
        yield _family(gauge, "quality", "Mean Jaccard index", "basis", totals.quality)
        yield _family(gauge, "sessions", "Stored sessions", "state", sessions)

    def _storage(self) -> Iterator[Metric]:
        info = self._backend.redis.info("memory", "persistence")
        statuses = (info["aof_last_write_status"], info["aof_last_bgrewrite_status"])
        for name, meaning, value in [
            ("memory_bytes", "Memory that Redis uses", info["used_memory"]),
            (
                "memory_limit_bytes",
                "Its maxmemory, or else its machine's memory",
                info["maxmemory"] or info.get("total_system_memory", 0),
            ),
            (
                "persistence_ok",
                "1 if the append-only file is on and being written",
                info["aof_enabled"] and statuses == ("ok", "ok"),
            ),
        ]:
            yield GaugeMetricFamily(f"maskwright_redis_{name}", meaning, value=float(value))

    def _recorded(self) -> Iterator[Metric]:
        series: dict[str, dict[tuple[tuple[str, str], ...], dict[str, float]]]
        series = defaultdict(lambda: defaultdict(dict))
        for name, labels, part, value in self._backend.metrics.read():
            series[name][tuple(labels.items())][part] = value
        for name in _RECORDED.keys() & series.keys():
            keys = [key for key, _ in next(iter(series[name]))]
            arguments = (f"maskwright_{name}", _RECORDED[name])
            counter = CounterMetricFamily(*arguments, labels=keys)
            histogram = HistogramMetricFamily(*arguments, labels=keys)
            for pairs, parts in series[name].items():
                values = [value for _, value in pairs]
                if "total" in parts:
                    counter.add_metric(values, parts["total"])
                else:
                    edges = [*map(str, BUCKETS), "+Inf"]
                    counts = accumulate(parts.get(str(index), 0) for index in range(len(edges)))
                    buckets = list(zip(edges, counts, strict=True))
                    histogram.add_metric(values, buckets, parts.get("sum", 0))
            yield counter if counter.samples else histogram
