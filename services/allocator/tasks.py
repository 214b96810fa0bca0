"""The allocator's tasks, served on the `allocate` queue. Any of them may run twice."""

import time
from collections.abc import Callable
from functools import partial

from ..common.backend import Backend
from ..common.errors import Conflict, Forbidden, NotFound
from ..common.jobs.runner import sweep, task
from ..common.jobs.table import Job
from ..common.masks.patch import MaskPatch
from ..common.messages.annotations import Results
from ..common.messages.objects import Found, Wanted
from ..common.messages.payloads import (
    AnswerTask,
    FailEntry,
    FailItem,
    FailRefit,
    FailSearch,
    ForEntry,
    ForItem,
    ForSurvey,
    LearnFinder,
    NoteDelivery,
    SearchExamples,
    TakeAdaptation,
    TakeFinder,
    TakeRanking,
    TakeResults,
    TakeSearch,
)
from ..common.messages.segmentation import Ranking
from .items.change import Change
from .items.events import Events
from .model.answers import AnswerBody
from .model.items import Item
from .model.plan import Situation
from .planning.planner import plan
from .store.additions import check_batch_size
from .store.batches import BatchRecords
from .store.earnings import EarningRecords
from .store.edits.items import Event, ItemEdits
from .store.edits.lanes import Lanes
from .store.edits.surveys import SurveyEdits, SurveyEvent
from .store.entries import EntryRecords
from .store.finders import FinderRecords
from .store.items import ItemRecords
from .store.leases import TaskRecords
from .store.notices import tell_of_stuck_batches
from .store.payloads import (
    BeginBatch,
    GatherExamples,
    PlanBatch,
    PurgeBatch,
    TakeAnswer,
    TakeFind,
    TakeVerdicts,
)
from .surveys.events import SurveyEvents

# Images of one batch that wait for their first masks at a time; each that ends starts another.
# So a huge batch neither fills the queue nor keeps a small one waiting.
LANES = 256
_TAKE_BACK = ("withdraw", "give_up")


def _edits(backend: Backend, batch_id: str) -> ItemEdits:
    return ItemEdits(backend, BatchRecords(backend).get(batch_id))


def _end_job(
    backend: Backend, ended: ForItem, event: Callable[[Events, Item], Change | None]
) -> None:
    batch = BatchRecords(backend).get(ended.batch)
    edits = ItemEdits(backend, batch)
    edits.edit(ended.index, partial(event, edits.events))
    # After the edit, so that images which join meanwhile are begun either here or by their job.
    if ended.job_number == 1:
        [item] = ItemRecords(backend, batch).load([ended.index])
        Lanes(backend, batch, LANES).advance([item.entry])


def _end_entry(backend: Backend, ended: ForEntry, results: Results, cause: str) -> None:
    """An item of which `results` say nothing fails with `cause`."""
    batch = BatchRecords(backend).get(ended.batch)
    edits, entries = ItemEdits(backend, batch), EntryRecords(backend, batch.id)
    entry = entries.get(ended.entry)

    def event(place: int) -> Event:
        events, job_number = edits.events, ended.job_number
        if finding := results.findings.get(place):
            ranking = results.rankings[place]
            return partial(events.rating, job_number=job_number, ranking=ranking, finding=finding)
        return partial(
            events.failure, job_number=job_number, cause=results.errors.get(place, cause)
        )

    places = range(entry.count) if ended.only is None else [ended.only]
    edits.edit_all({entry.first + place: event(place) for place in places})
    if batch.options.learns and (first := entries.of_images([entry.key])[0][0]) != entry:
        SurveyEdits(backend, batch).edit(first.number, SurveyEvents.search_again)
    if ended.job_number == 1:
        Lanes(backend, batch, LANES).advance([entry.number])


def _end_search(backend: Backend, ended: ForSurvey, event: SurveyEvent, outcome: str) -> None:
    batch = BatchRecords(backend).get(ended.batch)
    if SurveyEdits(backend, batch).edit(ended.survey, event):
        backend.metrics.count("searches", outcome=outcome)
    if ended.job_number == 1:
        Lanes(backend, batch, LANES).advance([ended.survey])


@task
def begin_batch(backend: Backend, job: Job[BeginBatch]) -> None:
    Lanes(backend, BatchRecords(backend).get(job.step.batch), LANES).open(job.step.first)


@task
def take_ranking(backend: Backend, job: Job[TakeRanking]) -> None:
    step = job.step
    ranking = Ranking.model_validate_json(backend.blobs.get(step.ranking))
    _end_job(backend, step, partial(Events.ranking, job_number=step.job_number, ranking=ranking))


@task
def fail_item(backend: Backend, job: Job[FailItem]) -> None:
    step = job.step
    _end_job(backend, step, partial(Events.failure, job_number=step.job_number, cause=step.cause))


@task
def take_results(backend: Backend, job: Job[TakeResults]) -> None:
    results = Results.model_validate_json(backend.blobs.get(job.step.results))
    _end_entry(backend, job.step, results, "The computer gave it no result.")


@task
def fail_entry(backend: Backend, job: Job[FailEntry]) -> None:
    _end_entry(backend, job.step, Results(), job.step.cause)


@task
def take_search(backend: Backend, job: Job[TakeSearch]) -> None:
    step, ended = job.step, job.step.recipient
    found = Found.model_validate_json(backend.blobs.get(step.found)) if step.found else None
    if found:
        check_batch_size(BatchRecords(backend).get(ended.batch).listed_items + 1)
    event = partial(
        SurveyEvents.searched,
        job_number=ended.job_number,
        look=step.look,
        finder=ended.revision,
        found=found,
    )
    _end_search(backend, ended, event, "ok")


@task
def fail_search(backend: Backend, job: Job[FailSearch]) -> None:
    event = partial(SurveyEvents.failure, job_number=job.step.job_number, cause=job.step.cause)
    _end_search(backend, job.step, event, "failed")


@task
def gather_examples(backend: Backend, job: Job[GatherExamples]) -> LearnFinder | SearchExamples:
    step, batch = job.step, BatchRecords(backend).get(job.step.recipient.batch)
    records, is_single = FinderRecords(backend, batch.id), batch.options.adapts
    examples = (
        records.single_examples(batch) if is_single else records.examples(batch, step.distrusted)
    )
    lines = "\n".join(example.model_dump_json() for example in examples)
    key = backend.blobs.put(job.scratch, lines.encode())
    if is_single:
        return SearchExamples(recipient=step.recipient, examples=key)
    wanted = Wanted(categories=batch.category_names, detector=batch.detector)
    return LearnFinder(recipient=step.recipient, wanted=wanted, examples=key)


@task
def take_adaptation(backend: Backend, job: Job[TakeAdaptation]) -> None:
    key, ended = job.step.adaptation, job.step.recipient
    FinderRecords(backend, ended.batch).take_adaptation(
        ended, backend.blobs.get(key) if key else None
    )


@task
def take_finder(backend: Backend, job: Job[TakeFinder]) -> None:
    step, ended = job.step, job.step.recipient
    # A find that nobody has taken would show the old finder's objects, and keep the new one out.
    SurveyEdits(backend, BatchRecords(backend).get(ended.batch)).withdraw_waiting()
    FinderRecords(backend, ended.batch).take(ended, backend.blobs.get(step.finder), step.wanted)


@task
def fail_refit(backend: Backend, job: Job[FailRefit]) -> None:
    FinderRecords(backend, job.step.batch).fail(job.step, job.step.cause)


@task
def take_find(backend: Backend, job: Job[TakeFind]) -> None:
    step, edits = job.step, SurveyEdits(backend, BatchRecords(backend).get(job.step.batch))
    edits.edit(step.survey, partial(SurveyEvents.answer, number=step.number, answer=step.answer))


@task
def take_verdicts(backend: Backend, job: Job[TakeVerdicts]) -> None:
    step, edits = job.step, _edits(backend, job.step.batch)
    edits.edit_all(
        {
            index: partial(edits.events.answer, number=step.numbers[index], answer=answer)
            for index, answer in step.answers.items()
        }
    )


@task
def take_answer(backend: Backend, job: Job[TakeAnswer]) -> None:
    step, edits = job.step, _edits(backend, job.step.batch)
    edits.edit(step.index, partial(edits.events.answer, number=step.number, answer=step.answer))


@task
def answer_task(backend: Backend, job: Job[AnswerTask]) -> NoteDelivery:
    """Answer a leased task with what a session ended on."""
    step = job.step
    stored = backend.blobs.get(step.mask or step.body)
    given = (
        MaskPatch.model_validate_json(stored)
        if step.mask
        else AnswerBody.model_validate_json(stored)
    )
    try:
        late = TaskRecords(backend).answer(step.task, step.lease, given, seconds=step.seconds)
    except (Conflict, Forbidden, NotFound):
        return NoteDelivery(session=step.session, status="gone")
    return NoteDelivery(session=step.session, status="late" if late else "accepted")


@task
def plan_batch(backend: Backend, job: Job[PlanBatch]) -> None:
    batches = BatchRecords(backend)
    if not batches.wants_plan(job.step.batch):
        return
    batch = batches.get(job.step.batch)
    edits, survey_edits = ItemEdits(backend, batch), SurveyEdits(backend, batch)
    if batch.cancelled:
        edits.withdraw_waiting()
        survey_edits.withdraw_waiting()
    situation = Situation(
        budget_ms=batch.committed_ms if batch.cancelled else batch.budget_ms,
        committed_ms=batch.committed_ms,
        started=batch.started and not batch.cancelled,
        workers=[worker for worker in EarningRecords(backend.redis).of_batch(batch.id) if worker],
        by_switch=batches.by_switch(batch),
        rulings=batches.rulings(batch),
        stalled=batch.stalled > batch.planned,
        arrivals=batch.arrivals,
        finder=batch.finder,
        refit=batch.refit,
        is_refitting=batch.refitting,
        can_refit=not batch.cancelled,
    )
    records = ItemRecords(backend, batch)
    decided = plan(batch.options, situation, records.summaries(), records.surveys.summaries())
    following = ("reconsider",) if batch.cancelled else ("reconsider", "search", "find")
    # What is taken back may pay for what is bought.
    survey_edits.follow([each for each in decided.survey_directives if each.action in _TAKE_BACK])
    edits.follow(decided.directives)
    survey_edits.follow([each for each in decided.survey_directives if each.action in following])
    batches.store_plan(batch, decided)


@task
def purge_batch(backend: Backend, job: Job[PurgeBatch]) -> PurgeBatch | None:
    is_over = BatchRecords(backend).purge(job.step.batch, with_images=job.step.with_images)
    return None if is_over else job.step  # the rest waits its turn, behind people's answers


@sweep
def sweep_batches(backend: Backend, now: float) -> None:
    # Deadlines follow Redis's clock, so that machines whose clocks differ still agree.
    BatchRecords(backend).sweep(ahead_seconds=now - time.time())
    tell_of_stuck_batches(backend)
