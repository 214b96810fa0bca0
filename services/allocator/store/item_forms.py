"""What Redis holds for an item besides its body: its places in listings, and its part in sums."""

from typing import Any

from ..model.correction import weights_of
from ..model.items import Evidence, Item, Status, Task
from ..model.summaries import summarise


def item_id(batch_id: str, item: Item) -> str:
    return f"{batch_id}-{item.index}"


def task_id(batch_id: str, item: Item, task: Task) -> str:
    return f"{item_id(batch_id, item)}-{task.number}"


def stored_form(item: Item) -> dict[str, Any]:
    return {
        "index": item.index,
        "body": item.model_dump_json(exclude_defaults=True),
        "summary": summarise(item),
        "places": places_of(item),
    }


def places_of(item: Item) -> list[str]:
    """Names that sort as the listings do."""
    index = f"{item.index:07}"
    lane = lane_of(item.status, item.accepted, item.evidence)
    return [
        f"all.{index}",
        f"given.{item.status}.{index}",
        f"{lane}{item.quality or 0:.6f}.{index}",
    ]


def lane_of(status: Status, accepted: bool = False, evidence: Evidence = "particular") -> str:
    """Within a lane, the batch's correction keeps masks in the order of their own quality."""
    return f"worst.{status}.{accepted:d}.{evidence}."


def counts_of(item: Item) -> dict[str, int]:
    """What the item adds to its batch's counts."""
    is_busy = item.busy or not item.job_number
    return {
        item.status: 1,
        "accepted": int(item.accepted),
        "busy": int(is_busy),
        **weights_of(item),
    }


def totals_of(item: Item) -> dict[str, float]:
    """What the item adds to the sums behind the quality metrics."""
    if item.current is None or item.status != "ok":
        return {}
    totals = {"masks": 1, "predicted": item.current.quality}
    if item.audited_quality is None:
        return totals
    audit = {"audited": item.audited_quality, "predicted_of_audited": item.current.quality}
    return totals | audit | {"audits": 1}
