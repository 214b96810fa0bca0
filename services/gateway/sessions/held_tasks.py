"""The lease of a task that is being answered by a session."""

import time
from contextlib import suppress

from ...allocator.store.crowd_links import CrowdLinkRecords
from ...allocator.store.scripts import Scripts, refusal
from ...common.errors import Conflict, Forbidden, InvalidInput, NotFound, Unauthorized
from ...lexicon.dialogue.sessions import HeldTask, SessionRecord
from ...lexicon.model.moves import GiveUp, Move
from ...lexicon.store.sessions import SessionRecords
from ..access.guard import Role, caller
from ..context import backend
from ..crowd.leases import task_records

_LEASE_ENDED = (Conflict, Forbidden, NotFound)


def hold_task(task_id: str, lease: str) -> tuple[HeldTask, str]:
    """The task of a valid lease, and its image's id."""
    terms = task_records().check(task_id, lease)
    if terms.kind == "pick":
        raise InvalidInput("A session answers box, outline and draw tasks, and this is a pick.")
    box, point = (terms.hint.box, terms.hint.point) if terms.hint else (None, None)
    task = HeldTask(
        id=task_id,
        lease=lease,
        kind=terms.kind,
        instruction=terms.instruction,
        category=terms.category,
        hint=(*point, 0, 0) if point else box,
        worker=Scripts(backend()).run("inspect", task=task_id, lease=lease)["worker"],
        link=caller().subject if caller().role is Role.CROWD_LINK else None,
    )
    return task, terms.image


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
        with suppress(*_LEASE_ENDED):
            task_records().release(task.id, task.lease)
