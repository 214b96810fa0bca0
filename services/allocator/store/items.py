"""Reading a batch's items from Redis."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, cast

import numpy as np

from ...common.backend import Backend
from ..model.batches import Batch
from ..model.correction import EVIDENCE
from ..model.items import Evidence, Item, Status
from .entries import EntryRecords
from .item_forms import lane_of
from .masks import MaskBlobs
from .scripts import batch_key, refusal

Listing = Literal["given", "worst"]

CHUNK = 250  # items in one call, so that Redis is never held for long


def _lanes(listing: Listing, status: Status | None) -> list[tuple[str, int, Evidence]]:
    """The runs of `places` that a listing merges: each one's prefix, group and kind of quality."""
    if listing == "given":
        return [(f"given.{status}." if status else "all.", 0, "particular")]
    groups: list[tuple[Status, bool]] = [
        ("failed", False),
        ("ok", False),
        ("ok", True),
        ("pending", False),
    ]
    return [
        (lane_of(state, accepted, evidence), group, evidence)
        for group, (state, accepted) in enumerate(groups)
        for evidence in (EVIDENCE if state == "ok" else EVIDENCE[-1:])
        if status in (None, state)
    ]


class ItemRecords:
    def __init__(self, backend: Backend, batch: Batch) -> None:
        self._redis = backend.redis
        self.batch = batch
        self.masks = MaskBlobs(backend.blobs, batch.id)
        self.entries = EntryRecords(backend, batch.id)
        self.correction = batch.headline.correction

    def find(self, name: str) -> Item:
        """By its own id, or by its image's if it is the only item there."""
        if match := re.fullmatch(rf"{self.batch.id}-([0-9]{{1,9}})", name):
            indices = [index for index in [int(match[1])] if index < self.batch.items]
        else:
            indices = [i for entry in self.entries.of_images([name])[0] for i in entry.indices]
        if len(indices) != 1:
            raise refusal("several_items" if indices else "unknown_item")
        return self.load(indices)[0]

    def page(
        self, listing: Listing, status: Status | None, limit: int, cursor: str | None
    ) -> tuple[list[Item], str | None]:
        """Some items, and the cursor for those after them."""
        lanes = _lanes(listing, status)
        marks = [*(cursor or "").split("-"), *[""] * len(lanes)][: len(lanes)]
        pipeline = self._redis.pipeline()
        for (prefix, _, _), mark in zip(lanes, marks, strict=True):
            pipeline.zrangebylex(
                self._key("places"), f"({prefix}{mark}", f"({prefix}~", 0, limit + 1
            )
        found = []
        for lane, places in enumerate(pipeline.execute()):
            prefix, group, evidence = lanes[lane]
            tails = [place.removeprefix(prefix) for place in places]
            own = [float(tail.rpartition(".")[0] or 0) for tail in tails]
            stated = self.correction.apply(evidence, np.array(own))
            found += [
                (group, quality, tail, lane) for quality, tail in zip(stated, tails, strict=True)
            ]
        page = sorted(found)[:limit]
        for _, _, tail, lane in page:
            marks[lane] = tail
        items = self.load([int(tail.rpartition(".")[2]) for _, _, tail, _ in page])
        return items, "-".join(marks) if len(found) > limit else None

    def __iter__(self) -> Iterator[Item]:
        return self.each(range(self.batch.items))

    def each(self, indices: Sequence[int]) -> Iterator[Item]:
        for first in range(0, len(indices), CHUNK):
            yield from self.load(indices[first : first + CHUNK])

    def summaries(self) -> list[str]:
        # A scan can meet a field twice.
        return list(dict(self._redis.hscan_iter(self._key("summaries"), count=2000)).values())

    def load(self, indices: Sequence[int]) -> list[Item]:
        return [Item.model_validate_json(body) for body in self.bodies(indices)]

    def bodies(self, indices: Sequence[int]) -> list[str]:
        found = self._redis.hmget(self._key("items"), list(map(str, indices))) if indices else []
        bodies = cast(list[str], found)
        if not all(bodies):
            raise refusal("unknown_batch")
        return bodies

    def _key(self, part: str) -> str:
        return batch_key(self.batch.id, part)
