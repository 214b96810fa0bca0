"""Reading which images a batch has, and what came with each."""

from collections.abc import Iterable, Iterator, Sequence
from typing import cast

from ...common.backend import Backend
from ...common.messages.annotations import Annotations
from ..model.entries import Entry
from .masks import batch_owner
from .scripts import batch_key, refusal


class EntryRecords:
    def __init__(self, backend: Backend, batch_id: str) -> None:
        self._redis, self._blobs, self._batch_id = backend.redis, backend.blobs, batch_id

    def totals(self) -> tuple[int, int]:
        """The numbers of entries and of items, at this moment."""
        entries, items = self._redis.hmget(batch_key(self._batch_id), ["entries", "items"])
        if entries is None or items is None:
            raise refusal("unknown_batch")
        return int(entries), int(items)

    def load(self, numbers: Iterable[int]) -> list[Entry]:
        """Those of them that exist."""
        fields = list(map(str, numbers))
        bodies = self._redis.hmget(batch_key(self._batch_id, "entries"), fields) if fields else []
        return [Entry.model_validate_json(body) for body in bodies if body]

    def get(self, number: int) -> Entry:
        for entry in self.load([number]):
            return entry
        raise refusal("unknown_batch")

    def of_images(self, keys: Sequence[str]) -> list[list[Entry]]:
        """Each image's entries, oldest first. One that is not in the batch has none."""
        listed = self._redis.hmget(batch_key(self._batch_id, "indices"), keys) if keys else []
        numbers = [list(map(int, (text or "").split())) for text in listed]
        entries = {e.number: e for e in self.load(number for each in numbers for number in each)}
        return [[entries[number] for number in each if number in entries] for each in numbers]

    def images(self, numbers: Sequence[int]) -> list[list[Entry]]:
        """All the entries of each image that joined the batch as one of these."""
        entries = self.load(numbers)
        if len(entries) < len(numbers):
            raise refusal("unknown_batch")
        found = self.of_images([entry.key for entry in entries])
        return [each for entry, each in zip(entries, found, strict=True) if each[:1] == [entry]]

    def put_all(self, contents: Iterable[bytes]) -> None:
        self._blobs.put_all(batch_owner(self._batch_id), contents)

    def annotations(self, entry: Entry) -> Annotations:
        if entry.annotations is None:
            return Annotations()
        return Annotations.model_validate_json(self._blobs.get(self.blob(entry.annotations)))

    def put_fields(self, text: str) -> str:
        """Keys leave out the owner, since Redis holds many of them."""
        return self._blobs.put(batch_owner(self._batch_id), text.encode()).rpartition("/")[2]

    def fields(self) -> Iterator[bytes]:
        """The JSON of each file's own fields, in the order that the files came."""
        for key in cast(list[str], self._redis.zrange(batch_key(self._batch_id, "fields"), 0, -1)):
            yield self._blobs.get(self.blob(key))

    def blob(self, key: str) -> str:
        return f"{batch_owner(self._batch_id)}/{key}"
