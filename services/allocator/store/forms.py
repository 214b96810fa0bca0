"""What Redis holds of an item or a survey besides its body: its places in lists, and its sums."""

import hashlib
import json
from typing import Any, NamedTuple

from ...common.messages.objects import UNLIKE
from ..model.correction import weights_of
from ..model.items import Evidence, Item, Status, Task
from ..model.options import BatchOptions
from ..model.summaries import summarise
from ..model.survey_summaries import summarise_survey
from ..model.surveys import Survey
from ..model.tally import Tally

ANY_PROBLEM = "any"


def item_id(batch_id: str, index: int) -> str:
    return f"{batch_id}-{index}"


def task_id(batch_id: str, item: Item, task: Task) -> str:
    return task.grid or f"{item_id(batch_id, item.index)}-{task.number}"


def find_id(batch_id: str, survey: int, task: Task) -> str:
    return f"{batch_id}-s{survey}-{task.number}"


class Filter(NamedTuple):
    """Which items a listing holds. Each filter has places of its own."""

    category: str | None = None
    problem: str | None = None
    removed: bool = False

    @property
    def prefix(self) -> str:
        return hashlib.sha256(json.dumps(self).encode()).hexdigest()[:8] if any(self) else ""


def stored_form(item: Item, options: BatchOptions) -> dict[str, Any]:
    is_judged = item.imported or item.accepted or any(task.answer for task in item.tasks)
    return {
        "index": item.index,
        "body": item.model_dump_json(exclude_defaults=True),
        "summary": summarise(item),
        "places": places_of(item, options),
    } | ({"teaches": item.survey} if is_judged and item.survey is not None else {})


def places_of(item: Item, options: BatchOptions) -> list[str]:
    """Names that sort as the listings do."""
    if item.dropped:
        return []
    index, lane = f"{item.index:07}", lane_of(item.status, item.accepted, item.evidence)
    places = [
        f"all.{index}",
        f"given.{item.status}.{index}",
        f"{lane}{item.quality or 0:.6f}.{index}",
    ]
    if item.is_present and item.chance < 1:
        places.append(f"doubtful.{item.chance:.6f}.{index}")
    return [each.prefix + place for each in _filters(item, options) for place in places]


def _filters(item: Item, options: BatchOptions) -> list[Filter]:
    category = item.category or (options.category if options.objects == "all" else None)
    categories = [None, category] if category else [None]
    if is_removed(item):
        return [Filter(), *(Filter(name, removed=True) for name in categories)]
    problems = [None, ANY_PROBLEM, item.problem] if item.problem else [None]
    return [Filter(name, problem) for name in categories for problem in problems]


def is_removed(item: Item) -> bool:
    return item.status == "ok" and not item.is_present


def lane_of(status: Status, accepted: bool = False, evidence: Evidence = "particular") -> str:
    """Within a lane, the batch's correction keeps masks in the order of their own quality."""
    return f"worst.{status}.{accepted:d}.{evidence}."


def counts_of(item: Item, options: BatchOptions) -> dict[str, int]:
    """What the item adds to its batch's counts."""
    counts = {item.status: 1, "busy": int(item.busy or not item.job_number)}
    if item.awaiting == "search":
        counts["searching"] = 1
    if item.dropped:
        return counts
    return {**counts, "accepted": int(item.accepted), **sums_of(item, options)}


def sums_of(item: Item, options: BatchOptions) -> dict[str, int]:
    """Those of its counts that follow from its mask."""
    sums = weights_of(item, options.objects) | {"removed": int(is_removed(item))}
    if item.is_present:
        sums[f"category:{item.category or options.category}"] = 1
        sums |= {f"problem:{item.problem}": 1} if item.problem else {}
    return sums | (Tally.of(item).sums() if options.objects == "all" else {})


def totals_of(item: Item) -> dict[str, float]:
    """What the item adds to the sums behind the quality metrics."""
    if item.current is None or item.status != "ok":
        return {}
    totals = {"masks": 1, "predicted": item.current.quality}
    if item.audited_quality is None:
        return totals
    audit = {"audited": item.audited_quality, "predicted_of_audited": item.current.quality}
    return totals | audit | {"audits": 1}


def survey_form(survey: Survey) -> dict[str, Any]:
    return {
        "number": survey.number,
        "body": survey.model_dump_json(exclude_defaults=True),
        "summary": summarise_survey(survey),
        "places": survey_places(survey),
        "teaches": survey.is_example or any(task.answer for task in survey.tasks),
    }


def traits_of(survey: Survey) -> list[str]:
    """What images are counted and listed by."""
    traits = {
        "pending": survey.status == "pending",
        "failed": survey.status == "failed",
        "example": survey.is_example,
        "unlike": survey.unfamiliarity >= UNLIKE and not survey.is_looked_over,
    }
    return [name for name, applies in traits.items() if applies]


def survey_places(survey: Survey) -> list[str]:
    return [f"images.{trait}.{survey.number:07}" for trait in traits_of(survey)]


def survey_counts(survey: Survey) -> dict[str, int]:
    return {
        "busy": int(survey.busy),
        "searching": int(survey.searching or not survey.job_number),
        **{f"images_{trait}": 1 for trait in traits_of(survey)},
        **survey.tally.sums(),
    }
