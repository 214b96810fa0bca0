"""The allocator's tasks, served on the `allocate` queue. Any of them may run twice."""

import time
from functools import partial

from ..common.backend import Backend
from ..common.errors import Conflict, Forbidden, NotFound
from ..common.jobs.runner import sweep, task
from ..common.jobs.table import Job
from ..common.masks.patch import MaskPatch
from ..common.messages.payloads import AnswerTask, FailItem, ForItem, NoteDelivery, TakeRanking
from ..common.messages.segmentation import Ranking
from .model.plan import Situation
from .planning.planner import plan
from .store.batches import BatchRecords
from .store.earnings import EarningRecords
from .store.item_edits import ItemEdits
from .store.items import ItemRecords
from .store.leases import TaskRecords
from .store.payloads import BeginBatch, PlanBatch, PurgeBatch, TakeAnswer

# Images of one batch that wait for their first masks at a time; each that ends starts another.
# So a huge batch neither fills the queue nor keeps a small one waiting.
LANES = 256


def _edits(backend: Backend, batch_id: str) -> ItemEdits:
    return ItemEdits(backend, BatchRecords(backend).get(batch_id))


def _leave_lane(backend: Backend, ended: ForItem) -> ItemEdits:
    edits = _edits(backend, ended.batch)
    if ended.job_number == 1:
        edits.begin([ended.index + LANES])
    return edits


@task
def begin_batch(backend: Backend, job: Job[BeginBatch]) -> None:
    _edits(backend, job.step.batch).begin(range(LANES))


@task
def take_ranking(backend: Backend, job: Job[TakeRanking]) -> None:
    step, edits = job.step, _leave_lane(backend, job.step)
    ranking = Ranking.model_validate_json(backend.blobs.get(step.ranking))
    event = partial(edits.events.ranking, job_number=step.job_number, ranking=ranking)
    edits.edit(step.index, event)


@task
def fail_item(backend: Backend, job: Job[FailItem]) -> None:
    step, edits = job.step, _leave_lane(backend, job.step)
    event = partial(edits.events.failure, job_number=step.job_number, cause=step.cause)
    edits.edit(step.index, event)


@task
def take_answer(backend: Backend, job: Job[TakeAnswer]) -> None:
    step, edits = job.step, _edits(backend, job.step.batch)
    edits.edit(step.index, partial(edits.events.answer, number=step.number, answer=step.answer))


@task
def answer_task(backend: Backend, job: Job[AnswerTask]) -> NoteDelivery:
    """Answer a leased task with the mask that a session ended on."""
    step = job.step
    mask = MaskPatch.model_validate_json(backend.blobs.get(step.mask))
    try:
        late = TaskRecords(backend).answer(step.task, step.lease, mask, seconds=step.seconds)
    except (Conflict, Forbidden, NotFound):
        return NoteDelivery(session=step.session, status="gone")
    return NoteDelivery(session=step.session, status="late" if late else "accepted")


@task
def plan_batch(backend: Backend, job: Job[PlanBatch]) -> None:
    batches = BatchRecords(backend)
    if not batches.wants_plan(job.step.batch):
        return
    batch = batches.get(job.step.batch)
    edits = ItemEdits(backend, batch)
    if batch.cancelled:
        edits.withdraw_waiting()
    situation = Situation(
        budget_ms=batch.committed_ms if batch.cancelled else batch.budget_ms,
        committed_ms=batch.committed_ms,
        started=batch.started and not batch.cancelled,
        workers=[worker for worker in EarningRecords(backend.redis).of_batch(batch.id) if worker],
        rulings=batches.rulings(batch),
        stalled=batch.stalled > batch.planned,
    )
    decided = plan(batch.options, situation, ItemRecords(backend, batch).summaries())
    edits.follow(decided.directives)
    batches.store_plan(batch, decided)


@task
def purge_batch(backend: Backend, job: Job[PurgeBatch]) -> PurgeBatch | None:
    is_over = BatchRecords(backend).purge(job.step.batch, with_images=job.step.with_images)
    return None if is_over else job.step  # the rest waits its turn, behind people's answers


@sweep
def sweep_batches(backend: Backend, now: float) -> None:
    # Deadlines follow Redis's clock, so that machines whose clocks differ still agree.
    BatchRecords(backend).sweep(ahead_seconds=now - time.time())
