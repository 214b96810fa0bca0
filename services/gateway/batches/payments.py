"""The payments file, and routes for the payments that are kept of deleted batches."""

from collections.abc import Iterable

from apiflask import APIBlueprint, FileSchema
from flask import Response
from pydantic import BaseModel

from ...allocator.store.earnings import EarningRecords
from ...common.formats.datasets.writing import csv_lines
from ..access.guard import allow
from ..attachments import attachment
from ..context import backend
from .workers import Payee, payees

blueprint = APIBlueprint("payments", __name__, url_prefix="/v1/payments")


class KeptPayments(BaseModel):
    batch: str
    name: str
    deleted_at: float
    workers: int
    payable_seconds: float


class PaymentList(BaseModel):
    payments: list[KeptPayments]


def payments_file(rows: Iterable[Payee]) -> Response:
    columns = list(Payee.model_fields)
    lines = csv_lines(columns, ([getattr(row, column) for column in columns] for row in rows))
    return attachment(b"".join(lines), "payments.csv", "text/csv; charset=utf-8")


@blueprint.get("")
@allow()
@blueprint.output(PaymentList)
def list_payments() -> PaymentList:
    """List the deleted batches whose payments are kept, newest first"""
    records, listed = EarningRecords(backend().redis), []
    for batch in records.deleted_batches():
        rows = list(payees(records.of_deleted(batch.id)[1], batch.first_rate))
        seconds = sum(row.payable_seconds for row in rows)
        listed.append(
            KeptPayments(
                batch=batch.id,
                name=batch.name,
                deleted_at=batch.deleted_at,
                workers=len(rows),
                payable_seconds=seconds,
            )
        )
    return PaymentList(payments=listed)


@blueprint.get("/<batch_id>")
@allow()
@blueprint.output(FileSchema(), content_type="text/csv")
def download_payments(batch_id: str) -> Response:
    """Download what a deleted batch's workers are owed"""
    batch, earnings = EarningRecords(backend().redis).of_deleted(batch_id)
    return payments_file(payees(earnings, batch.first_rate))


@blueprint.delete("/<batch_id>")
@allow()
@blueprint.output({}, status_code=204)
def delete_payments(batch_id: str) -> str:
    """Delete the last record of a deleted batch, once its workers have been paid"""
    EarningRecords(backend().redis).forget(batch_id)
    return ""
