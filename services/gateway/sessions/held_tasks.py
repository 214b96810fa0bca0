"""The lease of a task that is being answered by a session."""

import time
from contextlib import suppress
from typing import NamedTuple

from redis.exceptions import OutOfMemoryError

from ...allocator.model.items import Item
from ...allocator.store.batches import BatchRecords
from ...allocator.store.crowd_links import CrowdLinkRecords
from ...allocator.store.items import ItemRecords
from ...allocator.store.scripts import Scripts, refusal
from ...allocator.store.terms import TaskTerms
from ...common.errors import Conflict, Forbidden, InvalidInput, NotFound, Unauthorized
from ...common.messages.windows import WindowCandidates, suggestions_of
from ...lexicon.dialogue.sessions import HeldTask, SessionRecord
from ...lexicon.model.hints import marked_box
from ...lexicon.model.moves import GiveUp, Move
from ...lexicon.store.sessions import SessionRecords
from ..access.guard import Role, caller
from ..context import backend
from ..crowd.screening import task_records

_LEASE_ENDED = (Conflict, Forbidden, NotFound)
_NOT_THE_COMPUTERS = ("person", "consensus", "gold", "no-object")  # a candidate's origins


class Holding(NamedTuple):
    task: HeldTask
    terms: TaskTerms
    suggestions: WindowCandidates | None


def hold_task(task_id: str, lease: str) -> Holding:
    """The task of a valid lease, and what is known of its object."""
    terms = task_records().check(task_id, lease)
    if terms.kind not in ("box", "outline", "draw"):
        raise InvalidInput(f"A session answers box, outline and draw tasks, not a {terms.kind}.")
    task = HeldTask(
        id=task_id,
        lease=lease,
        kind=terms.kind,
        instruction=terms.instruction,
        category=terms.category,
        hint=marked_box(terms.hint),
        worker=Scripts(backend()).run("inspect", task=task_id, lease=lease)["worker"],
        link=caller().subject if caller().role is Role.CROWD_LINK else None,
    )
    return Holding(task, terms, _suggestions(terms))


def _suggestions(terms: TaskTerms) -> WindowCandidates | None:
    """The mask that the task shows anyone, then the computer's. An auditor must see none."""
    items = ItemRecords(backend(), BatchRecords(backend()).get(terms.batch))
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
