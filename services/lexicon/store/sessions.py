"""Sessions in Redis. The log is the record; the screen and the snapshot can be rebuilt from it.

session:<id>              hash of a SessionRecord's fields
session-log:<id>          list of Turns
session-candidates:<id>   list of blob keys, in order of arrival
session-suggestions:<id>  the masks that it opens on, or null; missing until they are found
session-refinements:<id>  hash: turn number -> Refinement
session-snapshot:<id>     the posterior, for an hour
sessions                  sorted set of ids, by time of creation
session-states            hash: state -> how many sessions are in it
session-changes           channel that carries the id of each session that changes
"""

import base64
import json
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, cast, get_args

from pydantic import TypeAdapter

from ...common.backend import Backend
from ...common.errors import Conflict, NotFound
from ...common.jobs.table import ENQUEUE_LUA, Job
from ...common.messages.payloads import TaskStatus
from ...common.messages.step import Step
from ...common.messages.windows import WindowCandidates
from ...common.webhooks.model import Event, Webhook
from ...common.webhooks.records import WEBHOOKS_LUA, to_tell
from ..dialogue.sessions import Refinement, Screen, SessionRecord, Setup, State
from ..model.moves import Move, Turn
from .payloads import FreeSession, Think

CHANGES_CHANNEL = "session-changes"
_SNAPSHOT_SECONDS = 3600
_SUGGESTIONS: TypeAdapter[WindowCandidates | None] = TypeAdapter(WindowCandidates | None)
_SCRIPT = ENQUEUE_LUA + WEBHOOKS_LUA + (files(__package__) / "lua/sessions.lua").read_text()


def session_owner(session_id: str) -> str:
    return f"sessions/{session_id}"


def session_key(session_id: str) -> str:
    return f"session:{session_id}"


@dataclass(frozen=True)
class History:
    """All that a worker needs to continue a session, read at one moment."""

    record: SessionRecord
    turns: list[Turn]
    candidate_keys: list[str]
    refinements: dict[int, Refinement]
    snapshot: bytes
    suggestions: WindowCandidates | None
    has_sought_suggestions: bool


class SessionRecords:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._redis = backend.redis
        self._script = backend.redis.register_script(_SCRIPT)

    def create(
        self,
        session_id: str,
        setup: Setup,
        suggestions: WindowCandidates | None = None,
        webhook: Webhook | None = None,
    ) -> None:
        """Does nothing if the session exists. A task's session has only the suggestions given."""
        self._backend.images.hold([setup.image], session_owner(session_id))
        suggested = _SUGGESTIONS.dump_json(suggestions) if setup.task else b""
        self._run_then_think(
            "create",
            session_id,
            setup.model_dump_json(),
            Screen().model_dump_json(),
            suggested,
            webhook.stored() if webhook else "",
        )

    def get(self, session_id: str) -> SessionRecord:
        return _read(session_id, cast(dict[str, str], self._redis.hgetall(session_key(session_id))))

    def newest(self, before: float, count: int) -> list[SessionRecord]:
        ids = self._redis.zrevrangebyscore("sessions", f"({before}", "-inf", 0, count)
        pipeline = self._redis.pipeline(transaction=False)
        for session_id in cast(list[str], ids):
            pipeline.hgetall(session_key(session_id))
        found = zip(cast(list[str], ids), pipeline.execute(), strict=True)
        return [_read(session_id, fields) for session_id, fields in found if fields]

    def count_by_state(self) -> dict[State, int]:
        counts = cast(dict[str, str], self._redis.hgetall("session-states"))
        return {state: int(counts.get(state, 0)) for state in get_args(State)}

    def append(self, record: SessionRecord, move: Move) -> None:
        """Log a move durably. A repeat counts once, and one that contradicts the log is refused."""
        if move.question >= record.turn:
            seconds, microseconds = self._redis.time()  # as `asked_at` is
            now = seconds + microseconds / 1e6
            turn = record.turn_for(move, now).model_dump_json(exclude_none=True)
            if self._run_then_think("append", record.id, move.question, turn):
                return
        logged = self._redis.lindex(f"session-log:{record.id}", move.question - 1)
        if logged is None:
            raise _unknown(record.id)
        if Turn.model_validate_json(str(logged)).move != move:
            raise Conflict(
                f"Question {move.question} already has a different reply. Use the current one.",
                code="stale_question",
            )

    def history(self, session_id: str) -> History:
        stored = self._run("history", session_id)
        fields, turns, candidate_keys, refinements, snapshot, suggested = stored
        fields, refinements = _paired(fields), _paired(refinements)
        return History(
            _read(session_id, fields),
            [Turn.model_validate_json(turn) for turn in turns],
            candidate_keys,
            {int(turn): Refinement.model_validate_json(body) for turn, body in refinements.items()},
            base64.b64decode(snapshot or ""),
            _SUGGESTIONS.validate_json(suggested or "null"),
            suggested is not None,
        )

    def show(
        self, record: SessionRecord, screen: Screen, delivery: Job[Step] | None = None
    ) -> None:
        """Replace the screen of `record` if it is still current, and queue its task's answer."""
        state: State = "done" if screen.outcome else "asking"
        arguments = [record.turn, record.state, state, screen.model_dump_json(exclude_none=True)]
        arguments.append(
            json.dumps(to_tell(session_key(record.id), record.created_at, _news(record, screen)))
        )
        jobs = [delivery] if delivery else []
        waited = self._run("show", record.id, *arguments, *(job.to_json() for job in jobs))
        if waited and not screen.outcome:
            self._backend.metrics.observe("session_answer_seconds", float(waited))
        if screen.outcome:
            self._backend.jobs.dispatch("notify")
        for job in jobs:
            self._backend.jobs.dispatch(job.step.queue)

    def request_candidates(self, session_id: str, joined: int, job: Job[Step]) -> None:
        """Queue `job`, unless one is in flight or has come back since `joined` were counted."""
        self._run("request_candidates", session_id, joined, job.to_json())
        self._backend.jobs.dispatch(job.step.queue)

    def join(self, session_id: str, joined: int, key: str, failure: str) -> None:
        """Record stored candidates, or why there will be no more."""
        self._run_then_think("join", session_id, joined, key, failure)

    def suggest(self, session_id: str, suggestions: WindowCandidates | None) -> None:
        self._run_then_think("suggest", session_id, _SUGGESTIONS.dump_json(suggestions))

    def keep_refinement(self, session_id: str, turn: int, refinement: Refinement) -> None:
        self._run_then_think("keep_refinement", session_id, turn, refinement.model_dump_json())

    def keep_snapshot(self, session_id: str, snapshot: bytes) -> None:
        self._run("keep_snapshot", session_id, base64.b64encode(snapshot), _SNAPSHOT_SECONDS)

    def set_task_status(self, session_id: str, was: TaskStatus, status: TaskStatus) -> None:
        self._run("set_task_status", session_id, was, status)

    def revoke_links(self, session_id: str) -> None:
        self._run("revoke_links", session_id)

    def delete(self, record: SessionRecord, with_image: bool = False) -> None:
        """Forget a session. A job queued in the same step frees what a crash here leaves."""
        step = FreeSession(session=record.id, image=record.setup.image, with_image=with_image)
        self._run("delete", record.id, Job(f"free:{record.id}", step).to_json())
        self.free(step)

    def free(self, step: FreeSession) -> None:
        # A task's session always has the same id, so it may have been made again since.
        if self._redis.exists(session_key(step.session)):
            return
        self._backend.images.release([step.image], session_owner(step.session))
        self._backend.blobs.delete_owner(session_owner(step.session))
        if step.with_image:
            with suppress(Conflict, NotFound):  # something else holds it, or it is gone
                self._backend.images.delete(step.image)

    def _run(self, operation: str, session_id: str, *arguments: Any) -> Any:
        return self._script(args=[operation, session_id, *arguments])

    def _run_then_think(self, operation: str, session_id: str, *arguments: Any) -> Any:
        """Run an operation that, in the same step, asks a worker for the next screen."""
        job = Job(f"think:{session_id}", Think(session=session_id), guard=session_key(session_id))
        result = self._run(operation, session_id, *arguments, job.to_json())
        self._backend.jobs.dispatch("lexicon")
        return result


def _news(record: SessionRecord, screen: Screen) -> list[Event]:
    facts = {
        "id": record.id,
        "image": record.setup.image,
        "outcome": screen.outcome,
        "turn": record.turn,
        "answers": screen.answers,
    }
    return [Event("session.done", record.turn, facts)] if screen.outcome else []


def _paired(flat: list[str]) -> dict[str, str]:
    return dict(zip(flat[::2], flat[1::2], strict=True))


def _read(session_id: str, fields: dict[str, str]) -> SessionRecord:
    if not fields:
        raise _unknown(session_id)
    nested = {name: json.loads(fields[name]) for name in ("setup", "screen")}
    return SessionRecord.model_validate({"id": session_id, **fields, **nested})


def _unknown(session_id: str) -> NotFound:
    return NotFound(f"There is no session with the id {session_id[:64]!r}.", code="unknown_session")
