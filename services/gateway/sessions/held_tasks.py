"""The lease of a task that is being answered by a session."""

import time
from contextlib import suppress

from ...allocator.store.crowd_links import LinkRecords
from ...allocator.store.scripts import refusal
from ...common.errors import Conflict, Forbidden, InvalidInput, NotFound, Unauthorized
from ...lexicon.dialogue.sessions import Errand, SessionRecord
from ...lexicon.model.moves import GiveUp, Move
from ...lexicon.store.sessions import SessionRecords
from ..access.guard import Role, caller
from ..context import backend
from ..crowd.leases import task_records

_LEASE_ENDED = (Conflict, Forbidden, NotFound)


def take_errand(task_id: str, lease: str) -> tuple[Errand, str]:
    """The errand for a valid lease, and its image's id."""
    task = task_records().check(task_id, lease)
    if task.kind == "pick":
        raise InvalidInput("A session answers box, outline and draw tasks, and this is a pick.")
    box, point = (task.hint.box, task.hint.point) if task.hint else (None, None)
    errand = Errand(
        task=task_id,
        lease=lease,
        kind=task.kind,
        instruction=task.instruction,
        category=task.category,
        marked=(*point, 0, 0) if point else box,
        link=caller().subject if caller().role is Role.CROWD_LINK else None,
    )
    return errand, task.image


def check_crowd_link(record: SessionRecord) -> None:
    """A session link that was got through a crowd link closes with it."""
    errand = record.setup.errand
    if errand is None or errand.link is None or caller().role is not Role.SESSION_LINK:
        return
    link = LinkRecords(backend()).get(errand.link)
    if link.revoked:
        raise refusal("link_revoked")
    if time.time() > link.expires_at:
        raise Unauthorized("This link has expired. Ask for a new one.", code="link_expired")


def tend_lease(record: SessionRecord, move: Move) -> None:
    """Each move renews the lease, so only an abandoned session lets its task lapse."""
    errand, records = record.setup.errand, SessionRecords(backend())
    if errand is None or record.is_final or move.question < record.turn - 1:
        return
    if isinstance(move, GiveUp):
        records.set_task_status(record.id, record.task_status, "released")
        release_lease(record)
        return
    try:
        task_records().renew(errand.task, errand.lease)
    except _LEASE_ENDED:
        records.set_task_status(record.id, "leased", "lost")


def release_lease(record: SessionRecord) -> None:
    if (errand := record.setup.errand) and not record.is_final:
        with suppress(*_LEASE_ENDED):
            task_records().release(errand.task, errand.lease)
