"""The lease of a task that is being answered by a session."""

from contextlib import suppress

from ..common.errors import Conflict, InvalidInput, NotFound
from ..lexicon.moves import GiveUp, Move
from ..lexicon.records import SessionRecords
from ..lexicon.sessions import Errand, SessionRecord
from .context import backend


def TaskRecords(backend):  # TEMPORARY
    from ..allocator.task_records import TaskRecords

    return TaskRecords(backend)


def take_errand(task_id: str, lease: str) -> tuple[Errand, str]:
    """The errand for a valid lease, and its image's id."""
    task = TaskRecords(backend()).check(task_id, lease)
    if task.kind == "pick":
        raise InvalidInput("A session answers box, outline and draw tasks, and this is a pick.")
    return Errand(
        task=task_id, lease=lease, kind=task.kind, instruction=task.instruction
    ), task.image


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
        TaskRecords(backend()).renew(errand.task, errand.lease)
    except (Conflict, NotFound):
        records.set_task_status(record.id, "leased", "lost")


def release_lease(record: SessionRecord) -> None:
    if (errand := record.setup.errand) and not record.is_final:
        with suppress(Conflict, NotFound):
            TaskRecords(backend()).release(errand.task, errand.lease)
