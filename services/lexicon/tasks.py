"""The steps of the `lexicon` queue. Any worker can continue any session from its log."""

import time
from functools import lru_cache

from ..common.backend import Backend
from ..common.jobs.order_jobs import order_job, read_outcome
from ..common.jobs.runner import step
from ..common.jobs.table import Job, Stop
from ..common.jobs.worker import presence_key
from ..common.masks.patch import MaskPatch
from ..common.messages.windows import Proposals
from ..common.storage.blobs import BlobStore
from .dialogue.engine import Dialogue, refinement
from .dialogue.screens import ending_turn, finishing_tool, refined, screen_of
from .dialogue.sessions import Refinement, Screen, SessionRecord, TaskStatus
from .model.log import Answer, Options
from .model.moves import FinishingTool
from .store.sessions import History, SessionRecords, session_key, session_owner

_PROPOSAL_LAG_SECONDS = 2  # nobody waits for proposals, so other work on their queue goes first


def warm_up() -> None:
    """Compile the hot loops before anyone waits for them."""
    for options in (Options(lexicon="geometry"), Options(lexicon="ellipse-low")):
        dialogue = Dialogue((64, 64), options)
        assert dialogue.question
        dialogue.record(Answer(question=dialogue.question, yes=True))
        screen_of(dialogue, [], [])


@step("think")
def think(backend: Backend, job: Job) -> None:
    """Bring the screen up to date with the log and the proposals."""
    records = SessionRecords(backend)
    if "error" in job.data:
        return _show_failure(records, records.get(job.data["session"]), job.data["error"])
    history = records.history(job.data["session"])
    record = history.record
    if record.state == "done":
        return None
    dialogue = Dialogue(
        record.setup.shape,
        record.setup.options,
        [turn.entry for turn in history.turns],
        [_stored_proposals(backend.blobs, key) for key in history.proposal_keys],
        record.screen.question,
        history.snapshot,
    )
    screen = screen_of(dialogue, history.turns, _notices(backend, record))
    if screen.outcome:
        return _finish(backend, history, screen)
    records.show(record, screen)
    _seek_proposals(backend, history, dialogue)
    if (snapshot := dialogue.snapshot()) != history.snapshot:
        records.keep_snapshot(record.id, snapshot)
    return None


@step("join_proposals")
def join_proposals(backend: Backend, job: Job) -> None:
    data = job.data
    key, failure = data.get("proposals", ""), data.get("error", "")
    SessionRecords(backend).join(data["session"], data["joined"], key, failure)


@step("keep_refinement")
def keep_refinement(backend: Backend, job: Job) -> None:
    if "error" in job.data:
        result = Refinement(error=job.data["error"])
    elif (mask := read_outcome(backend, job).best.mask).render_part()[0].any():
        result = Refinement(mask=mask)
    else:
        result = Refinement(error="The tool found no object there.")
    SessionRecords(backend).keep_refinement(job.data["session"], job.data["turn"], result)


@step("note_delivery")
def note_delivery(backend: Backend, job: Job) -> None:
    status: TaskStatus = "failed" if "error" in job.data else job.data["task_outcome"]
    SessionRecords(backend).set_task_status(job.data["session"], "sending", status)


@step("free_session")
def free_session(backend: Backend, job: Job) -> None:
    SessionRecords(backend).free(job.data["session"], job.data["image"])


@lru_cache(maxsize=512)
def _stored_proposals(blobs: BlobStore, key: str) -> Proposals:
    return Proposals.model_validate_json(blobs.get(key))


def _notices(backend: Backend, record: SessionRecord) -> list[str]:
    cause = record.proposal_error
    if record.proposing and not backend.redis.exists(presence_key("refine")):
        cause = "No worker is serving the refine queue."
    return [f"The neural model is not helping, so outlines will be rough. {cause}"] if cause else []


def _seek_proposals(backend: Backend, history: History, dialogue: Dialogue) -> None:
    record = history.record
    if record.proposing or record.proposal_error or record.setup.options.lexicon != "objects":
        return
    waiting, _, _ = backend.jobs.backlog("refine")
    if request := dialogue.wanted(spare_time=not waiting):
        joined = len(history.proposal_keys)
        job = Job(
            id=f"propose:{record.id}:{joined}",
            route=[
                Stop(queue="refine", step="propose"),
                Stop(queue="lexicon", step="join_proposals"),
            ],
            data={
                "session": record.id,
                "image": record.setup.image,
                "request": request.model_dump(mode="json"),
                "joined": joined,
            },
            owner=session_owner(record.id),
            guard=session_key(record.id),
            lag_seconds=_PROPOSAL_LAG_SECONDS,
        )
        SessionRecords(backend).request_proposals(record.id, joined, job)


def _finish(backend: Backend, history: History, screen: Screen) -> None:
    record, turn = history.record, ending_turn(history.turns)
    assert screen.estimate
    if tool := finishing_tool(screen, turn, record.setup.tool):
        number = turn.move.question
        if number not in history.refinements:
            backend.jobs.add(_refinement_job(record, number, screen.estimate.mask, tool))
            return
        screen = refined(screen, history.refinements[number])
    SessionRecords(backend).show(record, screen, _delivery(backend, record, screen))


def _refinement_job(record: SessionRecord, turn: int, mask: MaskPatch, tool: FinishingTool) -> Job:
    return order_job(
        f"finish:{record.id}:{turn}",
        record.setup.image,
        refinement(mask, tool),
        queue="refine",
        reply_to=Stop(queue="lexicon", step="keep_refinement"),
        owner=session_owner(record.id),
        guard=session_key(record.id),
        session=record.id,
        turn=turn,
    )


def _delivery(backend: Backend, record: SessionRecord, screen: Screen) -> Job | None:
    """The job that answers the session's task. It outlives the session, since it is paid work."""
    errand = record.setup.errand
    if errand is None or screen.outcome == "given_up":
        return None
    assert screen.estimate
    job = Job(
        id=f"deliver:{record.id}",
        route=[
            Stop(queue="allocate", step="answer_task"),
            Stop(queue="lexicon", step="note_delivery"),
        ],
    )
    mask = backend.blobs.put(job.scratch, screen.estimate.mask.model_dump_json().encode())
    data = {"session": record.id, "task": errand.task, "lease": errand.lease, "mask": mask}
    return job.moved_on(job.route, data | {"seconds": max(0, time.time() - record.created_at)})


def _show_failure(records: SessionRecords, record: SessionRecord, cause: str) -> None:
    """End the session on its last estimate, from which the person can undo or download."""
    if record.state == "thinking":
        notices = [f"The session could not go on. {cause}"]
        changes = {"outcome": "failed", "notices": notices, "can_undo": record.turn > 1}
        records.show(record, record.screen.model_copy(update=changes))
