"""Who worked on a batch, how well, and what they are owed."""

from collections.abc import Iterator, Mapping
from typing import Any

from apiflask import APIBlueprint
from pydantic import BaseModel, Field

from ...allocator.model.batches import Batch
from ...allocator.model.items import Test
from ...allocator.model.options import WorkerName
from ...allocator.model.plan import Ruling
from ...allocator.store.batches import BatchRecords
from ...allocator.store.earnings import EarningRecords, Earnings
from ...allocator.store.forms import item_id
from ...allocator.store.items import ItemRecords
from ...common.choices import KINDS
from ...common.values import Choice
from ..access.guard import allow
from ..context import backend

blueprint = APIBlueprint("workers", __name__, url_prefix="/<batch_id>/workers")


_FAILURES: dict[Test, str] = {
    "gold": "got one of your known masks wrong",
    "planted": "passed a damaged copy of a mask that others had confirmed",
    "refusal": "turned down a mask that others had confirmed",
    "peer": "was outvoted by other people",
}


class Payee(BaseModel):
    """A row of the payments file."""

    worker: str = Field(description="Empty for answers that came with no name")
    answers: int = Field(description="Those that counted")
    pick: int
    box: int
    outline: int
    check: int
    click: int
    find: int
    draw: int
    late_answers: int
    charged_seconds: float = Field(description="The answers that counted, at the price list")
    late_seconds: float = Field(description="Late ones at the price list; not in the budget")
    payable_seconds: float = Field(description="Their sum")
    payment: float | None = Field(description="That sum, each answer at the rate of its day")
    real_seconds: float = Field(description="As reported with the answers")
    score: float | None = Field(None, description="The chance that the worker is careful")
    barred: bool = False


class DoubtReply(BaseModel):
    test: Test
    reason: str
    item: str
    image: str
    name: str


class Worker(Payee):
    ruling: Ruling | None = Field(description="Whether the operator has barred or restored them")
    checks: int = 0
    failed_checks: int = 0
    doubts: list[DoubtReply] = Field([], description="The first few of those that they failed")


class Workers(BaseModel):
    workers: list[Worker]


class RulingRequest(Choice):
    worker: WorkerName


def payees(earnings: Mapping[str, Earnings], first_rate: float | None) -> Iterator[Payee]:
    for name, earned in earnings.items():
        by_kind: dict[str, Any] = {kind: getattr(earned, kind) for kind in KINDS}
        if earned.payable_ms or earned.late:
            yield Payee(
                worker=name,
                answers=sum(by_kind.values()),
                **by_kind,
                late_answers=earned.late,
                charged_seconds=earned.charged_ms / 1000,
                late_seconds=earned.late_ms / 1000,
                payable_seconds=earned.payable_ms / 1000,
                payment=earned.payment(first_rate),
                real_seconds=round(earned.real_seconds, 3),
            )


def workers_of(batch: Batch) -> list[Worker]:
    records = BatchRecords(backend())
    scores, rulings = {s.worker: s for s in records.report(batch).workers}, records.rulings(batch)
    indices = sorted({doubt.item for score in scores.values() for doubt in score.doubts})
    items = dict(zip(indices, ItemRecords(backend(), batch).load(indices), strict=True))
    workers = []
    for payee in payees(EarningRecords(backend().redis).of_batch(batch.id), batch.first_rate):
        worker = Worker(**dict(payee), ruling=rulings.get(payee.worker))
        if score := scores.get(payee.worker):
            worker.score, worker.barred = score.score, score.barred
            worker.checks, worker.failed_checks = score.checks, score.failed
            worker.doubts = [
                DoubtReply(
                    test=doubt.test,
                    reason=_FAILURES[doubt.test],
                    item=item_id(batch.id, item.index),
                    image=item.image,
                    name=item.name,
                )
                for doubt in score.doubts
                for item in [items[doubt.item]]
            ]
        if worker.ruling:  # which the next plan has yet to follow
            worker.barred = worker.ruling == "barred"
        workers.append(worker)
    return workers


@blueprint.get("")
@allow()
@blueprint.output(Workers)
def list_workers(batch_id: str) -> Workers:
    """List everyone who has answered, with their earnings, their score and the reasons for it"""
    return Workers(workers=workers_of(BatchRecords(backend()).get(batch_id)))


@blueprint.post("/restore")
@allow()
@blueprint.input(RulingRequest, arg_name="wanted")
@blueprint.output(Workers)
def restore_worker(batch_id: str, wanted: RulingRequest) -> Workers:
    """Lift a worker's bar for good, and put back their work that was set aside"""
    return _rule(batch_id, wanted.worker, "restored")


@blueprint.post("/bar")
@allow()
@blueprint.input(RulingRequest, arg_name="wanted")
@blueprint.output(Workers)
def bar_worker(batch_id: str, wanted: RulingRequest) -> Workers:
    """Give a worker no more tasks, and set aside their answers that nobody has backed"""
    return _rule(batch_id, wanted.worker, "barred")


def _rule(batch_id: str, worker: str, ruling: Ruling) -> Workers:
    records = BatchRecords(backend())
    batch = records.get(batch_id)
    records.rule_on(batch, worker, ruling)
    return Workers(workers=workers_of(batch))
