"""The tasks of the `lexicon` queue. Any worker can continue any session from its log."""

import json
import time
from functools import lru_cache
from typing import Any

from ..common.backend import Backend
from ..common.jobs.runner import task
from ..common.jobs.table import Job, scratch_of
from ..common.jobs.worker import presence_key
from ..common.masks.patch import MaskPatch, extent
from ..common.messages.payloads import (
    AnswerTask,
    DropTaskSession,
    FailPropose,
    FailRefinement,
    ForSession,
    JoinCandidates,
    KeepRefinement,
    NoteDelivery,
    Propose,
    Segment,
)
from ..common.messages.segmentation import MaskRequest, Ranking
from ..common.messages.windows import WindowCandidates, suggestions_from
from ..common.storage.blobs import BlobStore
from .dialogue.engine import Dialogue, finding, refinement
from .dialogue.judging import Judging
from .dialogue.screens import ending_turn, finishing_tool, offering, refined, screen_of, steadied
from .dialogue.sessions import Refinement, Screen, SessionRecord
from .model.agenda import Conclusion
from .model.log import Answer
from .model.options import Options
from .store.payloads import FailSession, FreeSession, Think
from .store.sessions import History, SessionRecords, session_key, session_owner

_OPENING = 0  # the turn whose masks are a session's suggestions
_PROPOSE_LAG_SECONDS = 2  # nobody waits for candidates, so other work on their queue goes first


def warm_up() -> None:
    """Compile the hot loops before anyone waits for them."""
    for options in (Options(lexicon="geometry"), Options(lexicon="ellipse-low")):
        dialogue = Dialogue((64, 64), options)
        assert dialogue.question
        dialogue.record(Answer(question=dialogue.question, yes=True))
        dialogue.record(Answer(question=dialogue.offer(dialogue.estimate.mask), yes=False))
        screen_of(dialogue, [], [])


@task
def think(backend: Backend, job: Job[Think]) -> None:
    """Bring the screen up to date with the log and the candidates."""
    records = SessionRecords(backend)
    history = records.history(job.step.session)
    record = history.record
    if record.state == "done":
        return None
    if not history.has_sought_suggestions and (request := finding(record.setup.options)):
        return _seek_suggestions(backend, record, request)
    dialogue = _dialogue(backend, history)
    screen = screen_of(dialogue, history.turns, _notices(backend, record))
    if screen.outcome and isinstance(dialogue, Judging):
        conclusion = dialogue.conclusion
        return records.show(
            record, screen, _delivery(backend, record, conclusion) if conclusion else None
        )
    if screen.outcome and isinstance(dialogue, Dialogue):
        return _finish(backend, history, dialogue, screen)
    records.show(record, steadied(screen, record))
    _seek_candidates(backend, history, dialogue)
    if (snapshot := dialogue.snapshot()) != history.snapshot:
        records.keep_snapshot(record.id, snapshot)
    return None


@task
def fail_session(backend: Backend, job: Job[FailSession]) -> None:
    """End the session on its last estimate, from which the person can undo or download."""
    records = SessionRecords(backend)
    record = records.get(job.step.session)
    if record.state == "thinking":
        notices = [f"The session could not go on. {job.step.cause}"]
        changes = {"outcome": "failed", "notices": notices, "can_undo": record.turn > 1}
        records.show(record, record.screen.model_copy(update=changes))


@task
def join_candidates(backend: Backend, job: Job[JoinCandidates]) -> None:
    SessionRecords(backend).join(job.step.session, job.step.joined, job.step.candidates, "")


@task
def fail_propose(backend: Backend, job: Job[FailPropose]) -> None:
    SessionRecords(backend).join(job.step.session, job.step.joined, "", job.step.cause)


@task
def keep_refinement(backend: Backend, job: Job[KeepRefinement]) -> None:
    ranking = Ranking.model_validate_json(backend.blobs.get(job.step.ranking))
    if job.step.turn == _OPENING:
        SessionRecords(backend).suggest(job.step.session, suggestions_from(ranking))
        return
    mask = ranking.best.mask
    is_found = mask.render_part()[0].any()
    result = (
        Refinement(mask=mask) if is_found else Refinement(error="The tool found no object there.")
    )
    SessionRecords(backend).keep_refinement(job.step.session, job.step.turn, result)


@task
def fail_refinement(backend: Backend, job: Job[FailRefinement]) -> None:
    step, records = job.step, SessionRecords(backend)
    if step.turn == _OPENING:
        records.suggest(step.session, None)
    else:
        records.keep_refinement(step.session, step.turn, Refinement(error=step.cause))


@task
def note_delivery(backend: Backend, job: Job[NoteDelivery]) -> None:
    SessionRecords(backend).set_task_status(job.step.session, "sending", job.step.status)


@task
def drop_task_session(backend: Backend, job: Job[DropTaskSession]) -> None:
    records = SessionRecords(backend)
    record = records.get(job.step.session)
    if record.setup.task and record.setup.task.id.startswith(f"{job.step.batch}-"):
        records.delete(record, with_image=True)


@task
def free_session(backend: Backend, job: Job[FreeSession]) -> None:
    SessionRecords(backend).free(job.step)


def _dialogue(backend: Backend, history: History) -> Dialogue | Judging:
    record, setup = history.record, history.record.setup
    candidates = [_stored_candidates(backend.blobs, key) for key in history.candidate_keys]
    state = candidates, record.screen.question, history.snapshot
    if setup.task and setup.task.agenda:
        return Judging(setup.shape, setup.options, setup.task.agenda, history.turns, *state)
    log = [turn.entry for turn in history.turns]
    return Dialogue(setup.shape, setup.options, log, *state, history.suggestions)


@lru_cache(maxsize=512)
def _stored_candidates(blobs: BlobStore, key: str) -> WindowCandidates:
    return WindowCandidates.model_validate_json(blobs.get(key))


def _notices(backend: Backend, record: SessionRecord) -> list[str]:
    cause = record.propose_error
    if record.proposing and not backend.redis.exists(presence_key("refine")):
        cause = "No worker is serving the refine queue."
    return [f"The neural model is not helping, so outlines will be rough. {cause}"] if cause else []


def _seek_suggestions(backend: Backend, record: SessionRecord, request: MaskRequest) -> None:
    """The one wait for the model: an offer of its mask saves most of the questions."""
    if all(backend.redis.exists(presence_key(queue)) for queue in ("refine", "predict")):
        backend.jobs.add(_mask_job(record, _OPENING, request))
    else:
        SessionRecords(backend).suggest(record.id, None)


def _seek_candidates(backend: Backend, history: History, dialogue: Dialogue | Judging) -> None:
    record = history.record
    if record.proposing or record.propose_error or record.setup.options.lexicon != "objects":
        return
    waiting, _, _ = backend.jobs.backlog("refine")
    if request := dialogue.wanted(spare_time=not waiting):
        joined = len(history.candidate_keys)
        job = Job(
            f"propose:{record.id}:{joined}",
            Propose(session=record.id, image=record.setup.image, request=request, joined=joined),
            owner=session_owner(record.id),
            guard=session_key(record.id),
            lag_seconds=_PROPOSE_LAG_SECONDS,
        )
        SessionRecords(backend).request_candidates(record.id, joined, job)


def _finish(backend: Backend, history: History, dialogue: Dialogue, screen: Screen) -> None:
    record, turn = history.record, ending_turn(history.turns)
    assert screen.estimate
    number = turn.move.question
    # In a task a tool's mask is itself put to the person, so the usual tool has one go.
    has_had_its_go = record.setup.task and history.refinements.keys() - {number}
    tool = finishing_tool(screen, turn, None if has_had_its_go else record.setup.tool)
    if tool and extent(screen.estimate.mask)[2]:
        if number not in history.refinements:
            backend.jobs.add(_mask_job(record, number, refinement(screen.estimate.mask, tool)))
            return
        screen = refined(screen, history.refinements[number])
        if record.setup.task:
            SessionRecords(backend).show(record, offering(screen, dialogue))
            return
    assert screen.estimate
    is_answer = record.setup.task and screen.outcome != "given_up"
    delivery = _delivery(backend, record, screen.estimate.mask) if is_answer else None
    SessionRecords(backend).show(record, screen, delivery)


def _mask_job(record: SessionRecord, turn: int, request: MaskRequest) -> Job[Segment]:
    step = Segment(
        queue="refine",
        image=record.setup.image,
        request=request,
        recipient=ForSession(session=record.id, turn=turn),
    )
    return Job(f"finish:{record.id}:{turn}", step, session_owner(record.id), session_key(record.id))


def _delivery(
    backend: Backend, record: SessionRecord, result: MaskPatch | Conclusion
) -> Job[AnswerTask]:
    """The job that answers the session's task. It outlives the session, since it is paid work."""
    held = record.setup.task
    assert held
    job_id = f"deliver:{record.id}"
    if isinstance(result, MaskPatch):
        given: dict[str, Any] = {
            "mask": backend.blobs.put(scratch_of(job_id), result.model_dump_json().encode())
        }
    else:
        body = json.dumps(result.as_answer(held.kind)).encode()
        given = {"body": backend.blobs.put(scratch_of(job_id), body)}
    seconds = max(0, time.time() - record.created_at)
    step = AnswerTask(session=record.id, task=held.id, lease=held.lease, seconds=seconds, **given)
    return Job(job_id, step)
