"""Reading a batch's surveys from Redis."""

from collections.abc import Sequence
from typing import cast

from redis import Redis

from ..model.batches import Batch
from ..model.surveys import Survey
from .scripts import batch_key, refusal


class SurveyRecords:
    def __init__(self, redis: Redis, batch: Batch) -> None:
        self._redis, self._batch = redis, batch

    def load(self, numbers: Sequence[int]) -> dict[int, Survey]:
        """Those of them that exist."""
        bodies = zip(numbers, self._read(numbers), strict=False)
        return {number: Survey.model_validate_json(body) for number, body in bodies if body}

    def bodies(self, numbers: Sequence[int]) -> list[str]:
        if not all(bodies := self._read(numbers)):
            raise refusal("unknown_batch")
        return bodies

    def summaries(self) -> list[str]:
        # A scan can meet a field twice.
        return list(dict(self._redis.hscan_iter(self._key("survey-summaries"), count=500)).values())

    def touched(self) -> list[int]:
        """The numbers of those that people have said anything of."""
        return sorted(map(int, set(self._redis.sscan_iter(self._key("touched"), count=2000))))

    def with_trait(self, trait: str, start: int, limit: int) -> list[int]:
        prefix = f"images.{trait}."
        found = self._redis.zrangebylex(
            self._key("places"), f"[{prefix}{start:07}", f"({prefix}~", 0, limit
        )
        return [int(place.removeprefix(prefix)) for place in cast(list[str], found)]

    def _read(self, numbers: Sequence[int]) -> list[str]:
        if not (numbers and self._batch.options.has_surveys):
            return []
        return cast(list[str], self._redis.hmget(self._key("surveys"), list(map(str, numbers))))

    def _key(self, part: str) -> str:
        return batch_key(self._batch.id, part)
