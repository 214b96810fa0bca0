"""Reading a batch's items from Redis."""

from collections.abc import Iterator, Sequence
from typing import Literal, cast

from ...common.backend import Backend
from ..model.batches import Batch
from ..model.items import Item
from .masks import MaskBlobs
from .scripts import batch_key, refusal

Listing = Literal["given", "worst"]
Status = Literal["pending", "ok", "failed"]

CHUNK = 250  # items in one call, so that Redis is never held for long


class ItemRecords:
    def __init__(self, backend: Backend, batch: Batch) -> None:
        self._redis = backend.redis
        self._batch = batch
        self.masks = MaskBlobs(backend.blobs, batch.id)

    def find(self, image_id: str) -> Item:
        index = cast(str | None, self._redis.hget(self._key("indices"), image_id))
        if index is None:
            raise refusal("unknown_item")
        return self._load([int(index)])[0]

    def page(
        self, listing: Listing, status: Status | None, limit: int, cursor: str | None
    ) -> tuple[list[Item], str | None]:
        """Some items, and the cursor for those after them."""
        prefix = f"{listing}.{status}." if status else "all." if listing == "given" else "worst."
        after = f"({prefix}{cursor or ''}"
        found = self._redis.zrangebylex(self._key("places"), after, f"({prefix}~", 0, limit + 1)
        places = cast(list[str], found)
        items = self._load([int(place.rpartition(".")[2]) for place in places[:limit]])
        return items, places[limit - 1].removeprefix(prefix) if len(places) > limit else None

    def __iter__(self) -> Iterator[Item]:
        for first in range(0, self._batch.images, CHUNK):
            yield from self._load(range(first, min(first + CHUNK, self._batch.images)))

    def summaries(self) -> list[str]:
        # A scan can meet a field twice.
        return list(dict(self._redis.hscan_iter(self._key("summaries"), count=2000)).values())

    def _load(self, indices: Sequence[int]) -> list[Item]:
        return [Item.model_validate_json(body) for body in self.bodies(indices)]

    def bodies(self, indices: Sequence[int]) -> list[str]:
        found = self._redis.hmget(self._key("items"), list(map(str, indices))) if indices else []
        bodies = cast(list[str], found)
        if not all(bodies):
            raise refusal("unknown_batch")
        return bodies

    def _key(self, part: str) -> str:
        return batch_key(self._batch.id, part)
