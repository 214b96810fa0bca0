"""Who worked on a batch, how well, and what they are owed."""

from apiflask import APIBlueprint
from pydantic import BaseModel, Field

from ...allocator.model.batches import Batch
from ...allocator.store.batches import BatchRecords
from ...allocator.store.leases import TaskRecords
from ...common.choices import KINDS
from ..access.guard import allow
from ..context import backend

blueprint = APIBlueprint("workers", __name__, url_prefix="/<batch_id>/workers")


class Worker(BaseModel):
    worker: str = Field(description="Empty for answers that came with no name")
    answers: int = Field(description="Those that counted")
    pick: int
    box: int
    outline: int
    draw: int
    late_answers: int
    charged_seconds: float = Field(description="The answers that counted, at the price list")
    late_seconds: float = Field(description="Late ones at the price list; not in the budget")
    payable_seconds: float = Field(description="Their sum")
    payment: float | None = Field(description="That sum at the batch's hourly rate")
    real_seconds: float = Field(description="As reported with the answers")
    score: float | None = Field(description="The chance that the worker is careful")
    barred: bool


class Workers(BaseModel):
    workers: list[Worker]


def workers_of(batch: Batch) -> list[Worker]:
    scores = {score.worker: score for score in BatchRecords(backend()).report(batch).workers}
    rate, rows = batch.options.hourly_rate, []
    for name, earned in TaskRecords(backend()).earnings(batch.id).items():
        if payable := (earned.charged_ms + earned.late_ms) / 1000:
            by_kind: dict[str, int] = {kind: getattr(earned, kind) for kind in KINDS}
            row = Worker(
                worker=name,
                answers=sum(by_kind.values()),
                **by_kind,
                late_answers=earned.late,
                charged_seconds=earned.charged_ms / 1000,
                late_seconds=earned.late_ms / 1000,
                payable_seconds=payable,
                payment=round(payable * rate / 3600, 2) if rate else None,
                real_seconds=round(earned.real_seconds, 3),
                score=scores[name].score if name in scores else None,
                barred=name in scores and scores[name].barred,
            )
            rows.append(row)
    return rows


@blueprint.get("")
@allow()
@blueprint.output(Workers)
def list_workers(batch_id: str) -> Workers:
    """List everyone who has answered, with their score and earnings"""
    return Workers(workers=workers_of(BatchRecords(backend()).get(batch_id)))
