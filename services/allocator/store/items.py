"""Reading a batch's items from Redis."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Literal, NamedTuple, cast

import numpy as np

from ...common.backend import Backend
from ...common.masks.geometry import Shape
from ..model.batches import Batch
from ..model.correction import EVIDENCE
from ..model.entries import Entry
from ..model.items import Evidence, Item, Status
from ..model.surveys import Survey
from .entries import EntryRecords
from .forms import Filter, lane_of
from .masks import MaskBlobs
from .scripts import batch_key, refusal
from .surveys import SurveyRecords

Listing = Literal["given", "worst", "doubtful"]

CHUNK = 250  # items in one call, so that Redis is never held for long
# Reads at one moment, as a transaction would. A full Redis refuses those.
_RANGES_LUA = """local ranges = {}
for i = 2, #ARGV, 2 do
  ranges[i / 2] = redis.call('ZRANGEBYLEX', KEYS[1], ARGV[i], ARGV[i + 1], 'LIMIT', 0, ARGV[1])
end
return ranges"""


def _lanes(listing: Listing, status: Status | None) -> list[tuple[str, int, Evidence]]:
    """The runs of `places` that a listing merges: each one's prefix, group and kind of quality."""
    if listing == "given":
        return [(f"given.{status}." if status else "all.", 0, "particular")]
    if listing == "doubtful":
        return [("doubtful.", 0, "particular")] if status in (None, "ok") else []
    groups: list[tuple[Status, bool]] = [
        ("failed", False),
        ("ok", False),
        ("ok", True),
        ("pending", False),
    ]
    return [
        (lane_of(state, accepted, evidence), group, evidence)
        for group, (state, accepted) in enumerate(groups)
        for evidence in EVIDENCE
        if status in (None, state) and (state == "ok" or evidence == "particular")
    ]


def version_of(items: Iterable[Item]) -> str:
    """Changes whenever what an image shows does."""
    shown = sorted((i.index, i.category, i.versions[-1].mask) for i in items if i.is_present)
    return hashlib.sha256(repr(shown).encode()).hexdigest()[:16]


class StoredImage(NamedTuple):
    entries: Sequence[Entry]
    survey: Survey | None
    items: list[Item]  # those of each entry in turn, and then the survey's own

    @property
    def id(self) -> str:
        return self.entries[0].key

    @property
    def name(self) -> str:
        return self.entries[0].name

    @property
    def shape(self) -> Shape:
        return self.entries[0].shape

    @property
    def listed(self) -> list[Item]:
        return [item for item in self.items if not item.dropped]


class ItemRecords:
    def __init__(self, backend: Backend, batch: Batch) -> None:
        self._redis = backend.redis
        self.batch = batch
        self.masks = MaskBlobs(backend.blobs, batch.id)
        self.entries = EntryRecords(backend, batch.id)
        self.surveys = SurveyRecords(backend.redis, batch)
        self.correction = batch.headline.correction

    def find(self, name: str) -> Item:
        """By its own id, or by its image's if it is the only item there."""
        if match := re.fullmatch(rf"{self.batch.id}-([0-9]{{1,9}})", name):
            items = self.load([index for index in [int(match[1])] if index < self.batch.items])
        else:
            images = self.images([each for each in self.entries.of_images([name]) if each])
            items = [item for image in images for item in image.items]
        if len(items := [item for item in items if not item.dropped]) != 1:
            raise refusal("several_items" if items else "unknown_item")
        return items[0]

    def image(self, image_id: str) -> StoredImage:
        [entries] = self.entries.of_images([image_id])
        if not (entries and entries[0].image):
            raise refusal("not_in_batch")
        return next(self.images([entries]))

    def images(self, entries: Sequence[Sequence[Entry]]) -> Iterator[StoredImage]:
        """From the entries of each."""
        found = self.surveys.load([each[0].number for each in entries])
        surveys = [found.get(each[0].number) for each in entries]
        indices = [
            [index for entry in each for index in entry.indices] + (survey.made if survey else [])
            for each, survey in zip(entries, surveys, strict=True)
        ]
        items = self.each([index for own in indices for index in own])
        for each, survey, own in zip(entries, surveys, indices, strict=True):
            yield StoredImage(each, survey, list(islice(items, len(own))))

    def missed(self, survey: Survey) -> float | None:
        """How many objects its image probably still lacks, once anyone can say."""
        if survey.status != "ok":
            return None
        tally, counts = survey.tally, self.correction.counts
        return round(counts.missed * tally.missed + counts.overlooked * tally.mended_missed, 2)

    def page(
        self,
        listing: Listing,
        status: Status | None,
        limit: int,
        cursor: str | None,
        only: Filter | None = None,
    ) -> tuple[list[Item], str | None]:
        """Some items, and the cursor for those after them."""
        only = only or Filter()
        options = self.batch.options
        if (options.objects, options.category, []) == ("one", only.category, self.batch.categories):
            only = only._replace(category=None)  # every item has it
        lanes = [(only.prefix + name, group, kind) for name, group, kind in _lanes(listing, status)]
        marks = [*(cursor or "").split("-"), *[""] * len(lanes)][: len(lanes)]
        bounds = [
            bound
            for (prefix, _, _), mark in zip(lanes, marks, strict=True)
            for bound in (f"({prefix}{mark}", f"({prefix}~")
        ]
        read = self._redis.register_script(_RANGES_LUA)
        found = []
        for lane, places in enumerate(read([self._key("places")], [limit + 1, *bounds])):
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
