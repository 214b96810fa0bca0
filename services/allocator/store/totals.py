"""Sums over every batch that there has been, for metrics."""

from typing import NamedTuple

from redis import Redis

from ..model.items import PURPOSES, Purpose


class Totals(NamedTuple):
    batches_running: int
    leases_open: int
    leases_expired: int
    spent_seconds: dict[Purpose, float]
    # Mean quality: `predicted` of all masks; `audited` and `predicted_of_audited` of the audited.
    quality: dict[str, float]


def read_totals(redis: Redis) -> Totals:
    pipeline = redis.pipeline(transaction=False)  # a full Redis refuses a transaction
    pipeline.scard("batches:running")
    pipeline.zcard("leases")
    pipeline.hgetall("batches:totals")
    running, leases, fields = pipeline.execute()
    sums = {name: float(value) for name, value in fields.items()}
    counts = {"predicted": "masks", "audited": "audits", "predicted_of_audited": "audits"}
    return Totals(
        batches_running=running,
        leases_open=leases,
        leases_expired=int(sums.get("leases_expired", 0)),
        spent_seconds={name: sums.get(f"spent_ms:{name}", 0) / 1000 for name in PURPOSES},
        quality={name: sums.get(name, 0) / sums[n] for name, n in counts.items() if sums.get(n)},
    )
