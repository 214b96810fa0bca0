"""The allocator's steps, served on the `allocate` queue. Any of them may run twice."""

import time
from functools import partial

from ..common.backend import Backend
from ..common.errors import Conflict, Forbidden, NotFound
from ..common.jobs.order_jobs import read_outcome
from ..common.jobs.runner import step, sweep
from ..common.jobs.table import Job
from ..common.masks.patch import MaskPatch
from .model.items import Answer
from .model.plan import Situation
from .planning.planner import plan
from .store.batches import BatchRecords
from .store.items import ItemRecords
from .store.leases import TaskRecords

# Images of one batch that wait for their first masks at a time; each that ends starts another.
# So a huge batch neither fills the queue nor keeps a small one waiting.
LANES = 256


def _items(backend: Backend, job: Job) -> ItemRecords:
    return ItemRecords(backend, BatchRecords(backend).get(job.data["batch"]))


@step("begin_batch")
def begin_batch(backend: Backend, job: Job) -> None:
    _items(backend, job).begin(range(LANES))


@step("take_outcome")
def take_outcome(backend: Backend, job: Job) -> None:
    items, index, ticket = _items(backend, job), job.data["index"], job.data["ticket"]
    if ticket == 1:
        items.begin([index + LANES])
    if "error" in job.data:
        items.edit(index, partial(items.events.failure, ticket=ticket, cause=job.data["error"]))
    else:
        outcome = read_outcome(backend, job)
        items.edit(index, partial(items.events.outcome, ticket=ticket, outcome=outcome))


@step("take_answer")
def take_answer(backend: Backend, job: Job) -> None:
    items, answer = _items(backend, job), Answer.model_validate(job.data["answer"])
    event = partial(items.events.answer, number=job.data["number"], answer=answer)
    items.edit(job.data["index"], event)


@step("answer_task")
def answer_task(backend: Backend, job: Job) -> dict[str, str]:
    """Answer a leased task with the mask that a session ended on."""
    mask = MaskPatch.model_validate_json(backend.blobs.get(job.data["mask"]))
    try:
        late = TaskRecords(backend).answer(
            job.data["task"], job.data["lease"], mask, seconds=job.data["seconds"]
        )
    except (Conflict, Forbidden, NotFound):
        return {"task_outcome": "gone"}
    return {"task_outcome": "late" if late else "accepted"}


@step("plan_batch")
def plan_batch(backend: Backend, job: Job) -> None:
    batches = BatchRecords(backend)
    if not batches.wants_plan(job.data["batch"]):
        return
    batch = batches.get(job.data["batch"])
    items = ItemRecords(backend, batch)
    if batch.cancelled:
        items.withdraw_waiting()
    situation = Situation(
        budget_ms=batch.committed_ms if batch.cancelled else batch.budget_ms,
        committed_ms=batch.committed_ms,
        started=batch.started and not batch.cancelled,
        workers=[worker for worker in TaskRecords(backend).earnings(batch.id) if worker],
        stalled=batch.stalled > batch.planned,
    )
    decided = plan(batch.options, situation, items.summaries())
    items.follow(decided.directives)
    batches.store_plan(batch, decided)


@step("purge_batch")
def purge_batch(backend: Backend, job: Job) -> None:
    with_images = job.data.get("with_images", False)
    if not BatchRecords(backend).purge(job.data["batch"], with_images=with_images):
        job.route.append(job.route[0])  # the rest waits its turn, behind people's answers


@sweep
def sweep_batches(backend: Backend, now: float) -> None:
    # Deadlines follow Redis's clock, so that machines whose clocks differ still agree.
    BatchRecords(backend).sweep(ahead_seconds=now - time.time())
