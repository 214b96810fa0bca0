"""The little that planning needs to know about an item, packed so that 100,000 load at once."""

import binascii
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json, to_json

from ...common.choices import KINDS, TaskKind
from .items import Item, MaskVersion

PICK, BOX, OUTLINE, DRAW = range(4)
NO_TASK = -1
AUTO, ASSISTED, DRAWN, MEASURED = range(4)  # where a quality figure comes from

Rows = NDArray[np.void]

ROW = np.dtype(
    [
        ("index", "<u4"),
        ("revision", "<u4"),
        ("has_mask", "?"),
        ("busy", "?"),
        ("accepted", "?"),
        ("rough", "?"),
        ("doubtful", "?"),
        ("unstaffed", "?"),
        ("exclusive", "?"),  # the open task shuts some workers out
        ("basis", "i1"),
        ("pending", "i1"),  # the kind of work under way
        ("requested", "i1"),
        ("asked", "i1"),  # the kind of the last question, if more people could be asked it
        ("answers", "i1"),  # how many have been
        ("first_tasks", "<u2"),
        ("quality", "<f4"),
        ("spread", "<f4"),  # half the width of its interval
        ("first_quality", "<f4"),
        ("at_stake", "<f4"),
        ("prospects", "<f4", (4,)),  # by kind; NaN where the task is not worth trying
        ("work_ms", "<i8"),  # committed, audits and the operator's requests aside
        ("gold_ms", "<i8"),
        ("audit", "<i8"),  # the audit that the item is in, or -1
        ("audit_basis", "i1"),
        ("audit_predicted", "<f4"),
        ("audit_agreement", "<f4"),  # NaN until the auditor has answered
    ]
)


class History(NamedTuple):
    """Kept only for items that people have answered on."""

    workers: list[str]  # once for each answer
    authors: list[str]  # of the answers behind the standing mask
    checks: list[Any]
    observations: list[Any]


@dataclass(frozen=True)
class Table:
    """Every item of a batch, in order."""

    rows: Rows
    histories: dict[int, History]  # by row

    @classmethod
    def of(cls, summaries: Iterable[str]) -> Self:
        parts = [summary.partition(" ") for summary in summaries]
        rows = np.frombuffer(b"".join([binascii.a2b_base64(part[0]) for part in parts]), ROW)
        # A scan of a changing store may give an item twice: keep its latest revision.
        latest_first = np.lexsort((-rows["revision"].astype(np.int64), rows["index"]))
        kept = latest_first[np.unique(rows["index"][latest_first], return_index=True)[1]]
        tails = {row: parts[at][2] for row, at in enumerate(kept.tolist()) if parts[at][2]}
        histories = map(History._make, from_json(f"[{','.join(tails.values())}]"))
        return cls(rows[kept], dict(zip(tails, histories, strict=True)))


def summarise(item: Item) -> str:
    """Store this with every change to the item. Only the planner reads it."""
    row = np.zeros((), ROW)
    for name, value in (_state(item) | _standing(item) | _audit(item)).items():
        row[name] = value
    packed = binascii.b2a_base64(row.tobytes(), newline=False).decode()
    if not any(task.answer for task in item.tasks):
        return packed
    first_task = item.versions[-1].first_task
    is_work = first_task is not None and item.tasks[first_task].purpose != "audit"
    history = History(
        [task.answer.worker for task in item.tasks if task.answer and task.answer.worker],
        [answer.worker for answer in item.answers_to(first_task or 0)] if is_work else [],
        [check for task in item.tasks for check in task.checks],
        [
            (worker, topic, round(expected, 3), round(observed, 3), by_drawing)
            for task in item.tasks
            for worker, topic, expected, observed, by_drawing in task.observations
        ],
    )
    return f"{packed} {to_json(history).decode()}"


def prospect_row(prospects: dict[TaskKind, float]) -> list[float]:
    return [prospects.get(kind, math.nan) for kind in KINDS]


def _state(item: Item) -> dict[str, Any]:
    live = [task for task in item.tasks if task.state != "withdrawn" and task.purpose != "audit"]
    last, task = item.last_first_task, item.open_task
    pending = item.tasks[item.settling] if item.awaiting == "answer" else task
    is_current = item.current is not None and last and item.current.first_task == last.number
    asked = last if last and last.purpose == "work" and (is_current or item.busy) else None
    return {
        "index": item.index,
        "revision": item.revision,
        "busy": item.busy,
        "accepted": item.accepted,
        "unstaffed": item.unstaffed,
        "exclusive": bool(task and task.excluded),
        "pending": KINDS.index(pending.kind) if pending and pending.purpose == "work" else NO_TASK,
        "requested": KINDS.index(item.requested) if item.requested else NO_TASK,
        "asked": KINDS.index(asked.kind) if asked else NO_TASK,
        "answers": sum(t.first_task == asked.number and not t.distrusted for t in live)
        if asked
        else 0,
        "first_tasks": len({task.first_task for task in live if task.purpose != "gold"}),
        "work_ms": sum(task.price_ms for task in live if not task.requested),
        "gold_ms": sum(task.price_ms for task in live if task.purpose == "gold"),
    }


def _standing(item: Item) -> dict[str, Any]:
    version = item.current
    if version is None:
        return {"prospects": math.nan}
    return {
        "has_mask": True,
        "rough": version.rough,
        "basis": _basis(version) if item.audited_quality is None else MEASURED,
        "doubtful": version.doubtful,
        "at_stake": version.at_stake,
        "quality": item.quality,
        "spread": (version.high - version.low) / 2,
        "first_quality": item.versions[0].quality,
        "prospects": prospect_row(version.prospects),
    }


def _audit(item: Item) -> dict[str, Any]:
    for task in item.tasks:
        if task.purpose == "audit" and task.state != "withdrawn":
            version = item.versions[task.about]
            return {
                "audit": task.audit,
                "audit_basis": _basis(version),
                "audit_predicted": version.quality,
                "audit_agreement": task.observations[0].observed if task.observations else math.nan,
            }
    return {"audit": -1, "audit_agreement": math.nan}


def _basis(version: MaskVersion) -> int:
    if version.origin in ("person", "consensus", "no-object") and version.prospects == {}:
        return MEASURED if version.doubtful else DRAWN
    if version.origin == "gold":
        return MEASURED
    return AUTO if version.first_task is None else ASSISTED
