"""The lease of a task that is being answered by a session."""

import time
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from redis.exceptions import OutOfMemoryError

from ...allocator.model.budgets import Prices
from ...allocator.model.items import Item
from ...allocator.store.batches import BatchRecords
from ...allocator.store.crowd_links import CrowdLinkRecords
from ...allocator.store.forms import item_id
from ...allocator.store.items import ItemRecords
from ...allocator.store.scripts import Scripts, refusal
from ...allocator.store.terms import TaskTerms
from ...common.errors import Conflict, Forbidden, NotFound, Unauthorized
from ...common.messages.windows import WindowCandidates, suggestions_of, whole_image
from ...lexicon.dialogue.sessions import HeldTask, SessionRecord
from ...lexicon.model.agenda import Agenda, Shown
from ...lexicon.model.hints import marked_box
from ...lexicon.model.moves import GiveUp, Move
from ...lexicon.store.sessions import SessionRecords
from ..access.guard import Role, caller
from ..context import backend
from ..crowd.screening import task_records

_LEASE_ENDED = (Conflict, Forbidden, NotFound)
_NOT_THE_COMPUTERS = ("person", "consensus", "gold", "no-object", "clicks")  # a candidate's origins


class Holding(NamedTuple):
    task: HeldTask
    terms: TaskTerms
    suggestions: WindowCandidates | None


def hold_task(task_id: str, lease: str) -> Holding:
    """The task of a valid lease, and what is known of its object."""
    terms = task_records().check(task_id, lease)
    items = ItemRecords(backend(), batch := BatchRecords(backend()).get(terms.batch))
    agenda = _agenda(terms, items, batch.category_names)
    task = HeldTask(
        id=task_id,
        lease=lease,
        kind=terms.kind,
        instruction=terms.instruction,
        category=terms.category,
        hint=marked_box(terms.hint),
        worker=Scripts(backend()).run("inspect", task=task_id, lease=lease)["worker"],
        link=caller().subject if caller().role is Role.CROWD_LINK else None,
        agenda=agenda,
    )
    return Holding(task, terms, None if agenda else _suggestions(terms, items))


def _agenda(terms: TaskTerms, items: ItemRecords, categories: list[str]) -> Agenda | None:
    whole = whole_image(terms.shape)
    if terms.kind == "pick":
        masks = map(items.masks.get, terms.candidates)
        offered = [Shown(category=terms.category, image=terms.image, mask=mask) for mask in masks]
        return Agenda(kind="pick", shown=offered, view=whole, categories=[terms.category])
    if terms.kind != "check" and terms.kind != "find":
        return None
    shown = [
        Shown(
            id=item_id(terms.batch, each.index),
            category=each.category,
            image=each.image or terms.image,
            mask=items.masks.get(each.mask),
        )
        for each in terms.objects
    ]
    counts = Counter(each.category for each in shown)
    paid_for = (terms.allowance_ms or 0) // (terms.prices or Prices()).ms("draw")
    return Agenda(
        kind=terms.kind,
        shown=shown,
        view=terms.view or whole,
        categories=sorted(categories, key=lambda name: -counts[name]),
        most_added=max(paid_for, 1),
    )


def _suggestions(terms: TaskTerms, items: ItemRecords) -> WindowCandidates | None:
    """The mask that the task shows anyone, then the computer's. An auditor must see none."""
    item = Item.model_validate_json(items.bodies([terms.index])[0])
    task = item.tasks[terms.number]
    if task.purpose == "audit":
        return None
    version = item.versions[task.about]
    qualities = {
        candidate.mask: candidate.quality
        for candidate in (version, *version.candidates)
        if candidate.mask in terms.candidates or candidate.origin not in _NOT_THE_COMPUTERS
    }
    if task.purpose == "gold":  # the item's own masks would give a planted task away
        qualities = dict.fromkeys(terms.candidates, version.quality)
    return suggestions_of((items.masks.get(key), quality) for key, quality in qualities.items())


def check_crowd_link(record: SessionRecord) -> None:
    """A session link that was got through a crowd link closes with it."""
    task = record.setup.task
    if task is None or task.link is None:
        return
    link = CrowdLinkRecords(backend()).get(task.link)
    if link.revoked:
        raise refusal("link_revoked")
    if time.time() > link.expires_at:
        raise Unauthorized("This link has expired. Ask for a new one.", code="link_expired")


def tend_lease(record: SessionRecord, move: Move) -> None:
    """Each move renews the lease, so only an abandoned session lets its task lapse."""
    task, records = record.setup.task, SessionRecords(backend())
    if task is None or record.is_final or move.question < record.turn - 1:
        return
    if isinstance(move, GiveUp):
        records.set_task_status(record.id, record.task_status, "released")
        release_lease(record)
        return
    try:
        task_records().renew(task.id, task.lease)
    except _LEASE_ENDED:
        records.set_task_status(record.id, "leased", "lost")


def release_lease(record: SessionRecord) -> None:
    if (task := record.setup.task) and not record.is_final:
        with suppress(*_LEASE_ENDED, OutOfMemoryError):  # then it lapses, and deleting goes on
            task_records().release(task.id, task.lease)
