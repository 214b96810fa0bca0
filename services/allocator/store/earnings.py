"""What each worker is owed. That outlasts the batch, until the operator deletes it too."""

from typing import cast

from redis import Redis

from ...common.values import Value
from ..model.batches import payment
from .scripts import batch_key, refusal


class Earnings(Value):
    pick: int = 0  # answers that counted
    box: int = 0
    outline: int = 0
    check: int = 0
    click: int = 0
    find: int = 0
    draw: int = 0
    late: int = 0
    charged_ms: int = 0
    late_ms: int = 0  # the price of late answers, which the late reserve pays
    priced_ms: int = 0  # of both, what was charged while there was an hourly rate
    cost: float = 0  # of that time, each answer at the rate of its day
    real_seconds: float = 0

    @property
    def payable_ms(self) -> int:
        return self.charged_ms + self.late_ms

    def payment(self, first_rate: float | None) -> float | None:
        return payment(self.cost, self.payable_ms - self.priced_ms, first_rate)


class DeletedBatch(Value):
    id: str
    name: str
    deleted_at: float
    first_rate: float | None


class EarningRecords:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def of_batch(self, batch_id: str) -> dict[str, Earnings]:
        """For everyone who has asked for a task or answered one. Unnamed work is under ""."""
        return self._read(batch_key(batch_id, "workers"))

    def deleted_batches(self) -> list[DeletedBatch]:
        kept = map(DeletedBatch.model_validate_json, cast(list[str], self._redis.hvals("payments")))
        return sorted(kept, key=lambda batch: -batch.deleted_at)

    def of_deleted(self, batch_id: str) -> tuple[DeletedBatch, dict[str, Earnings]]:
        if not (kept := cast(str | None, self._redis.hget("payments", batch_id))):
            raise refusal("unknown_payments")
        return DeletedBatch.model_validate_json(kept), self._read(f"payments:{batch_id}")

    def forget(self, batch_id: str) -> None:
        self._redis.unlink(f"payments:{batch_id}")  # in no transaction, which a full Redis refuses
        if not self._redis.hdel("payments", batch_id):
            raise refusal("unknown_payments")

    def _read(self, key: str) -> dict[str, Earnings]:
        tallies = sorted(self._redis.hscan_iter(key, count=1000))
        return {worker: Earnings.model_validate_json(tally) for worker, tally in tallies}
