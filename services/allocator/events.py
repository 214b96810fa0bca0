"""What happens to one item. Each event edits it in place and says what the world must do next.

An event that comes twice, or too late, returns None and leaves the item as it was.
"""

from typing import NamedTuple

import numpy as np

from ..common.choices import TaskKind
from ..common.errors import Conflict
from ..common.masks import MaskPatch
from ..common.orders import Order, Outcome
from .items import Answer, Item, MaskStore, MaskVersion, Offer, Source, Task
from .options import BatchOptions
from .plans import Directive


class Change(NamedTuple):
    """To be committed in one step with the item."""

    order: Order | None = None  # its outcome comes back with `Item.ticket`
    urgent: bool = False  # the order follows a person's answer, so it must not queue behind bulk
    opened: Task | None = None  # reserve its price, or drop the whole change
    withdrawn: Task | None = None  # release its price; drop the change if it has been answered


class Events:
    def __init__(self, options: BatchOptions, masks: MaskStore) -> None:
        self.options = options
        self.masks = masks

    def begin(self, item: Item) -> Change:
        """Ask for a new item's first masks."""
        box, point = (item.hint.box, item.hint.point) if item.hint else (None, None)
        order = Order(
            method=self.options.chosen_method, box=box, point=point, primary=item.hint is None
        )
        item.awaiting = "find"
        item.ticket += 1
        return Change(order)

    def outcome(self, item: Item, ticket: int, outcome: Outcome) -> Change | None:
        if ticket != item.ticket or not item.awaiting:
            return None
        item.revision += 1
        stage, item.awaiting = item.awaiting, None
        best = outcome.best
        answered = [task for task in item.tasks if task.answer]
        source: Source = answered[-1].kind if answered else "auto"
        item.offers = [
            Offer(
                mask=self.masks.put(r.mask),
                origin=r.origin,
                quality=r.quality,
                low=r.low,
                high=r.high,
            )
            for r in (outcome.ranked[i] for i in outcome.shortlist)
        ]
        item.prospects = outcome.prospects
        item.versions.append(
            MaskVersion(
                mask=self.masks.put(best.mask),
                source=source,
                origin=best.origin,
                quality=best.quality,
                low=best.low,
                high=best.high,
            )
        )
        if stage == "find" and self.options.strategy == "fine":
            return self._refine(item, best.mask, None)
        return Change()

    def failure(self, item: Item, ticket: int, cause: str) -> Change | None:
        """An order kept failing. An item that already has a mask keeps it."""
        if ticket != item.ticket or not item.awaiting:
            return None
        item.revision += 1
        item.awaiting, item.error = None, cause
        return Change()

    def answer(self, item: Item, number: int, answer: Answer) -> Change | None:
        task = item.tasks[number]
        if task.state != "open":
            return None
        item.revision += 1
        task.state, task.answer = "answered", answer
        if answer.no_object:
            key = self.masks.put(MaskPatch.of(np.zeros((1, 1), bool), item.shape))
        elif answer.choice is not None:
            key = task.candidates[answer.choice]
        elif answer.mask and task.kind == "draw":
            key = answer.mask
        elif task.kind == "pick":
            return Change()
        else:
            return self._refine(item, self.masks.get(answer.mask) if answer.mask else None, answer)
        quality = self.options.workforce_quality
        item.versions.append(
            MaskVersion(
                mask=key,
                source=task.kind,
                origin="person",
                quality=quality,
                low=quality,
                high=quality,
                workers=[answer.worker],
            )
        )
        return Change()

    def accept(self, item: Item) -> Change:
        """The operator approves the standing mask."""
        if not item.versions:
            raise Conflict("This image has no mask to accept.")
        item.accepted, item.requested, item.awaiting = True, None, None
        return self.withdraw(item)

    def send_to_person(self, item: Item, kind: TaskKind = "draw") -> Change:
        """The operator wants a person on this image. The next plan buys that first."""
        if not item.versions:
            raise Conflict("This image has no mask to improve.")
        item.revision += 1
        item.accepted, item.requested = False, kind
        return Change()

    def withdraw(self, item: Item) -> Change:
        """Take back the open task, if there is one."""
        item.revision += 1
        if task := item.open_task:
            task.state = "withdrawn"
        return Change(withdrawn=task)

    def follow(self, item: Item, directive: Directive) -> Change | None:
        if directive.revision != item.revision or not item.current:
            return None
        item.revision += 1
        if directive.action == "refine":
            return self._refine(item, self.masks.get(item.current.mask), None)
        shown = {"pick": [offer.mask for offer in item.offers], "draw": [item.current.mask]}
        task = Task(
            number=len(item.tasks),
            kind=directive.kind,
            purpose=directive.purpose,
            price_ms=self.options.prices.ms(directive.kind),
            candidates=shown.get(directive.kind, []),
        )
        item.tasks.append(task)
        item.requested = None
        return Change(opened=task)

    def _refine(self, item: Item, mask: MaskPatch | None, answer: Answer | None) -> Change:
        item.awaiting = "refine"
        item.ticket += 1
        order = Order(
            kind="refine",
            method=self.options.chosen_method,
            tool=self.options.chosen_tool,
            mask=mask,
            box=answer.box if answer else None,
            primary=answer is None,
        )
        return Change(order, urgent=answer is not None)
