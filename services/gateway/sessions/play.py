"""Making a move and waiting for what follows, which HTTP and the WebSocket share."""

import threading
import time

from ...common.errors import Forbidden
from ...lexicon.dialogue.sessions import SessionRecord
from ...lexicon.model.moves import Move
from ...lexicon.store.sessions import SessionRecords
from ..access.guard import Role, caller
from ..context import backend
from .changes import session_changes
from .held_tasks import check_crowd_link, tend_lease

PLAYERS = (Role.SESSION, Role.SESSION_LINK)
THINKING_SECONDS = 2.0


def records() -> SessionRecords:
    return SessionRecords(backend())


def opened(session_id: str) -> SessionRecord:
    """The session, if the caller may still see it."""
    record = records().get(session_id)
    if caller().role is Role.SESSION_LINK:
        if caller().edition != record.link_edition:
            raise Forbidden("This link has been revoked. Ask for a new one.", code="link_revoked")
        check_crowd_link(record)
    return record


def play(session_id: str, move: Move) -> SessionRecord:
    """Log the move, then return the session with its next question, or still thinking."""
    record = opened(session_id)
    records().append(record, move)
    tend_lease(record, move)
    return settled(session_id, THINKING_SECONDS)


def settled(session_id: str, seconds: float) -> SessionRecord:
    """The session once it has stopped thinking, or as it is after `seconds`."""
    deadline, changed = time.monotonic() + seconds, threading.Event()
    with session_changes().watch(session_id, changed):
        while True:
            record = records().get(session_id)
            if record.state != "thinking" or not changed.wait(deadline - time.monotonic()):
                return record
            changed.clear()
