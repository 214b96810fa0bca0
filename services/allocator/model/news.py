"""What a batch's webhook is told."""

from collections.abc import Iterable, Iterator
from typing import Any

from ...common.choices import ITEM_KINDS
from ...common.webhooks.model import Event
from .batches import Batch
from .plan import Notice, Plan, Report

_NEEDS_BUDGET = "needs_budget"
# These describe the batch, and ask nothing of the operator.
_REMARKS = ("not_checked", "not_audited", "one_annotator", "target_uncertain", "unfamiliar")


def news_of_plan(before: Batch, plan: Plan) -> tuple[list[Event], list[Event]]:
    """What holds in any case, and what holds only if nothing has changed since `before`."""
    changes = {"planned": before.changes, "done": bool(plan.done), "headline": plan.report}
    batch = before.model_copy(update=changes | ({"refitting": True} if plan.refit else {}))
    facts, milestones = _facts(batch), []
    is_searching = any(each.action == "search" for each in plan.survey_directives)
    state = "running" if plan.refit or is_searching else batch.state
    if state == "planned":
        milestones.append(Event("batch.planned", batch.grown, facts))
    if state == "done" and _lacks_budget(batch, plan.report):
        milestones.append(Event("batch.out_of_budget", batch.budget_ms, facts))
    if state == "done":
        milestones.append(Event("batch.done", batch.reopenings, facts))
    as_it_stands = before.model_copy(update={"headline": plan.report})
    return list(news_of_notices(as_it_stands, plan.report.notices)), milestones


def news_of_notices(batch: Batch, notices: Iterable[Notice]) -> Iterator[Event]:
    """Each is told once, and again after a top-up if it still holds."""
    if batch.cancelled:
        return
    failures = Notice(code="items_failed", message=f"Items that failed: {batch.failed}.")
    for notice in [*notices, *([failures] if batch.failed else [])]:
        if notice.code == _NEEDS_BUDGET:
            yield Event("batch.out_of_budget", batch.budget_ms, _facts(batch))
        elif notice.code not in _REMARKS:
            data = _facts(batch) | {"notice": notice.model_dump()}
            yield Event("batch.needs_attention", [notice.code, batch.budget_ms], data)


def _lacks_budget(batch: Batch, report: Report) -> bool:
    """Whether a finished batch would go on if it were topped up."""
    if not report.curve or report.curve[-1].quality <= report.curve[0].quality:
        return False
    if batch.options.target_quality is not None:
        return any(notice.code == "target_missed" for notice in report.notices)
    return batch.budget_ms - batch.committed_ms < max(map(batch.options.prices.ms, ITEM_KINDS))


def _facts(batch: Batch) -> dict[str, Any]:
    return {
        "id": batch.id,
        "name": batch.name,
        "state": batch.state,
        "quality": batch.quality.mean if batch.quality else None,
        "budget_seconds": batch.budget_ms / 1000,
        "spent_seconds": sum(batch.spent_ms.values()) / 1000,
    }
