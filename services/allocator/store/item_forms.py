"""What Redis holds for an item besides its body: its places in listings, and its part in sums."""

from typing import Any

from ..model.items import Item, Task
from ..model.summaries import summarise


def task_id(batch_id: str, item: Item, task: Task) -> str:
    return f"{batch_id}-{item.index}-{task.number}"


def stored_form(item: Item) -> dict[str, Any]:
    return {
        "index": item.index,
        "image": item.image,
        "body": item.model_dump_json(exclude_defaults=True),
        "summary": summarise(item),
        "places": places_of(item),
    }


def places_of(item: Item) -> list[str]:
    """Names that sort as the listings do. Worst first is failed, ok, accepted, then pending."""
    index, quality = f"{item.index:07}", f"{(item.quality or 0) + 2 * item.accepted:.6f}"
    return [
        f"all.{index}",
        f"given.{item.status}.{index}",
        f"worst.{item.status}.{quality}.{index}",
    ]


def counts_of(item: Item) -> dict[str, int]:
    """What the item adds to its batch's counts."""
    is_busy = item.busy or not item.job_number
    return {item.status: 1, "accepted": int(item.accepted), "busy": int(is_busy)}


def totals_of(item: Item) -> dict[str, float]:
    """What the item adds to the sums behind the quality metrics."""
    if item.current is None:
        return {}
    totals = {"masks": 1, "predicted": item.current.quality}
    if item.audited_quality is None:
        return totals
    audit = {"audited": item.audited_quality, "predicted_of_audited": item.current.quality}
    return totals | audit | {"audits": 1}
