"""A batch's items in Redis. An event runs here, and its change commits if nothing came between."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal, cast

from ...common.backend import Backend
from ...common.choices import TaskKind
from ...common.jobs.order_jobs import order_job
from ...common.jobs.table import Stop
from ...common.messages.segmentation import Order
from ..events import Change, Events
from ..model.batches import KINDS, Batch
from ..model.items import Item, Task
from ..model.plan import Directive
from ..model.summaries import summarise
from .leases import TaskTerms, task_fields
from .masks import MaskBlobs, batch_owner
from .scripts import Scripts, batch_key, refusal

Event = Callable[[Item], Change | None]
Listing = Literal["given", "worst"]
Status = Literal["pending", "ok", "failed"]

CHUNK = 250  # items in one call, so that Redis is never held for long
_LAG_SECONDS = 0.05  # for each order of a wave, so that other batches' work gets in between


def task_id(batch_id: str, item: Item, task: Task) -> str:
    return f"{batch_id}-{item.index}-{task.number}"


def stored_form(item: Item) -> dict[str, Any]:
    return {
        "index": item.index,
        "image": item.image,
        "body": item.model_dump_json(exclude_defaults=True),
        "summary": summarise(item),
        "places": _places(item),
    }


def _places(item: Item) -> list[str]:
    """Names that sort as the listings do. Worst first is failed, ok, accepted, then pending."""
    index, quality = f"{item.index:07}", f"{(item.quality or 0) + 2 * item.accepted:.6f}"
    return [
        f"all.{index}",
        f"given.{item.status}.{index}",
        f"worst.{item.status}.{quality}.{index}",
    ]


def counts_of(item: Item) -> dict[str, int]:
    """What the item adds to its batch's counts."""
    is_busy = item.busy or not item.ticket
    return {item.status: 1, "accepted": int(item.accepted), "busy": int(is_busy)}


def _totals(item: Item) -> dict[str, float]:
    """What the item adds to the sums behind the quality metrics."""
    if item.current is None:
        return {}
    totals = {"masks": 1, "predicted": item.current.quality}
    if item.audited_quality is None:
        return totals
    audit = {"audited": item.audited_quality, "predicted_of_audited": item.current.quality}
    return totals | audit | {"audits": 1}


def _difference(before: Mapping[str, float], after: Mapping[str, float]) -> dict[str, float]:
    changes = {name: after.get(name, 0) - before.get(name, 0) for name in {*before, *after}}
    return {name: change for name, change in changes.items() if change}


class ItemRecords:
    def __init__(self, backend: Backend, batch: Batch) -> None:
        self._redis = backend.redis
        self._scripts = Scripts(backend)
        self._batch = batch
        self.masks = MaskBlobs(backend.blobs, batch.id)
        self.events = Events(batch.options, self.masks)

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

    def edit(self, index: int, event: Event, **flags: bool) -> None:
        while True:
            call = self._prepare(self._bodies([index])[0], event)
            refused = call and self._scripts.attempt("edit_item", **call, **flags).get("refused")
            if refused == "unknown_batch":
                self.masks.delete_all()  # the event may have stored some after the purge
            if not refused:
                return
            if refused != "stale":
                raise refusal(refused)

    def begin(self, indices: Iterable[int]) -> None:
        """Order the first masks of those items that exist and have not begun."""

        def begin_once(item: Item) -> Change | None:
            return None if item.ticket else self.events.begin(item)

        self._edit_each([(index, begin_once) for index in indices if index < self._batch.images])

    def follow(self, directives: Sequence[Directive]) -> None:
        follow = self.events.follow
        self._edit_each([(int(d.item), partial(follow, directive=d)) for d in directives])

    def withdraw_waiting(self) -> None:
        """Take back every task that nobody holds."""
        indices = {
            int(waiting.split("-")[-2])
            for kind in KINDS
            for waiting, _ in self._redis.zscan_iter(self._key(f"waiting:{kind}"), count=CHUNK)
        }
        self._edit_each([(index, self.events.withdraw) for index in indices])

    def accept(self, item: Item, version: int | None) -> None:
        """With `version`, only if that is still the mask that stands."""

        def accept_as_shown(stored: Item) -> Change:
            if version not in (None, len(stored.versions)):
                raise refusal("mask_changed")
            return self.events.accept(stored)

        self.edit(item.index, accept_as_shown, by_operator=True)

    def send_to_person(self, item: Item, kind: TaskKind) -> None:
        send = partial(self.events.send_to_person, kind=kind)
        self.edit(item.index, send, by_operator=True, reopens=True)

    def _edit_each(self, edits: Sequence[tuple[int, Event]]) -> None:
        """An edit that is refused is dropped: whatever got in its way leads to a new plan."""
        for first in range(0, len(edits), CHUNK):
            indices, events = zip(*edits[first : first + CHUNK], strict=True)
            calls = (
                self._prepare(body, event, first * _LAG_SECONDS)
                for body, event in zip(self._bodies(indices), events, strict=True)
            )
            self._scripts.attempt_each("edit_item", [call for call in calls if call])

    def _prepare(self, body: str, event: Event, lag_seconds: float = 0) -> dict[str, Any] | None:
        item = Item.model_validate_json(body)
        places, counts, totals = _places(item), counts_of(item), _totals(item)
        change = event(item)
        if change is None:
            return None
        batch_id = self._batch.id
        return {
            "batch": batch_id,
            "index": item.index,
            "before": body,
            "item": stored_form(item),
            "old_places": places,
            "counts": _difference(counts, counts_of(item)),
            "totals": _difference(totals, _totals(item)),
            "opened": change.opened and self._task(item, change.opened),
            "withdrawn": change.withdrawn and task_id(batch_id, item, change.withdrawn),
            "job": change.order and self._job(item, change.order, change.urgent, lag_seconds),
        }

    def _task(self, item: Item, task: Task) -> dict[str, Any]:
        terms = TaskTerms(
            id=task_id(self._batch.id, item, task),
            batch=self._batch.id,
            index=item.index,
            number=task.number,
            kind=task.kind,
            price_ms=task.price_ms,
            image=item.image,
            shape=item.shape,
            hint=item.hint,
            candidates=task.candidates,
            instruction=self._batch.options.instruction,
            category=self._batch.options.category,
        )
        return task_fields(terms, task)

    def _job(self, item: Item, order: Order, is_urgent: bool, lag_seconds: float) -> str:
        batch_id = self._batch.id
        return order_job(
            f"order:{batch_id}:{item.index}:{item.ticket}",
            item.image,
            order,
            queue="refine" if is_urgent else "segment",
            reply_to=Stop(queue="allocate", step="take_outcome"),
            owner=batch_owner(batch_id),
            # Cancelling stops bulk work, but not the refinement of an answer that was paid for.
            guard=batch_key(batch_id, None if is_urgent else "live"),
            lag_seconds=lag_seconds,
            batch=batch_id,
            index=item.index,
            ticket=item.ticket,
        ).model_dump_json()

    def _load(self, indices: Sequence[int]) -> list[Item]:
        return [Item.model_validate_json(body) for body in self._bodies(indices)]

    def _bodies(self, indices: Sequence[int]) -> list[str]:
        found = self._redis.hmget(self._key("items"), list(map(str, indices))) if indices else []
        bodies = cast(list[str], found)
        if not all(bodies):
            raise refusal("unknown_batch")
        return bodies

    def _key(self, part: str) -> str:
        return batch_key(self._batch.id, part)
