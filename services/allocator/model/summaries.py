"""The little that planning needs to know about an item, packed so that 100,000 load at once."""

import binascii
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json, to_json

from ...common.choices import ITEM_KINDS, TaskKind
from ...common.masks.geometry import centre
from .correction import EVIDENCE
from .items import NO_OBJECT, PURPOSES, Item, Task

CHECK, PICK, BOX, CLICK, OUTLINE, DRAW = range(len(ITEM_KINDS))
WORK, REDUNDANCY, GOLD, AUDIT = range(len(PURPOSES))
NO_TASK = -1
AUTO, ASSISTED, APPROVED, REFUSED, DRAWN, PARTICULAR, CLICKED = range(len(EVIDENCE))

Rows = NDArray[np.void]

ROW = np.dtype(
    [
        ("index", "<u4"),
        ("revision", "<u4"),
        ("has_mask", "?"),
        ("busy", "?"),
        ("accepted", "?"),
        ("gold", "?"),  # the operator offers its mask for testing workers
        ("confirmed", "?"),  # someone has looked at its mask and found it right
        ("confirmed_twice", "?"),
        ("may_be_judged", "?"),  # its mask rests on answers that an opinion could settle
        ("beside_plan", "?"),  # as a task that judged it would be
        ("rough", "?"),
        ("doubtful", "?"),
        ("unstaffed", "?"),
        ("unstaffed_at", "<u4"),
        ("exclusive", "?"),  # the open task shuts some workers out
        ("evidence", "i1"),
        ("open_purpose", "i1"),  # of the open task, unless the operator asked for it
        ("open_ms", "<i8"),
        ("spot_checked", "i1"),  # the evidence of the mask that was last drawn for a spot check
        ("spot_checks", "i1"),
        ("spot_answers", "i1"),
        ("pending", "i1"),  # the kind of work under way
        ("requested", "i1"),
        ("asked", "i1"),  # the kind of the last task, if more people could be given it
        ("answers", "i1"),  # how many have been
        ("first_tasks", "<u2"),
        ("quality", "<f4"),
        ("spread", "<f4"),  # half the width of its interval
        ("first_quality", "<f4"),
        ("unfamiliarity", "<f4"),
        ("at_stake", "<f4"),
        ("prospects", "<f4", (len(ITEM_KINDS),)),  # by kind; NaN where the task is not worth trying
        ("work_ms", "<i8"),  # committed, audits and the operator's requests aside
        ("gold_ms", "<i8"),
        ("audit", "<i8"),  # the audit that the item is in, or -1
        ("audit_evidence", "i1"),
        ("audit_predicted", "<f4"),
        ("audit_agreement", "<f4"),  # NaN until the auditor has answered
        ("finder", "<i4"),  # see `Item.finder`; -1 if it is not to be searched again
        ("searching", "?"),
        ("teaches", "?"),
        ("survey", "<i4"),  # or -1
        ("centre", "<f4", (2,)),
        ("is_sure", "?"),  # a person has said whether it is a wanted object
        ("chance", "<f4"),
    ]
)


class History(NamedTuple):
    """Kept only for items that people have answered on."""

    answers: list[tuple[str, TaskKind, bool]]  # each one's worker, kind, and whether unchanged
    authors: list[str]  # of the answers behind the standing mask
    barred: list[str]
    checks: list[Any]
    observations: list[Any]

    @property
    def workers(self) -> list[str]:
        return [worker for worker, _, _ in self.answers if worker]


@dataclass(frozen=True)
class Table:
    """Every item of a batch, in order."""

    rows: Rows
    histories: dict[int, History]  # by row
    finds: Sequence[tuple[int, History]] = ()  # of surveys, each with a row of its image

    @property
    def every_history(self) -> list[tuple[int, History]]:
        return [*self.histories.items(), *self.finds]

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
    for name, value in (_state(item) | _standing(item) | _audit(item) | _presence(item)).items():
        row[name] = value
    packed = binascii.b2a_base64(row.tobytes(), newline=False).decode()
    if not any(task.answer for task in item.tasks):
        return packed
    history = History(
        [(task.worker, task.kind, task.answer.unchanged) for task in item.tasks if task.answer],
        [item.tasks[number].worker for number in item.versions[-1].answers],
        item.barred,
        [check for task in item.tasks for check in task.checks],
        [
            (worker, topic, round(expected, 3), round(observed, 3), *how)
            for task in item.tasks
            for worker, topic, expected, observed, *how in task.observations
        ],
    )
    return f"{packed} {to_json(history).decode()}"


def prospect_row(prospects: dict[TaskKind, float]) -> list[float]:
    return [prospects.get(kind, math.nan) for kind in ITEM_KINDS]


def _state(item: Item) -> dict[str, Any]:
    live = [task for task in item.tasks if not task.withdrawn and task.purpose != "audit"]
    last, task = item.last_work, item.open_task
    pending = item.tasks[item.settling] if item.awaiting == "answer" else task
    is_current = item.current is not None and last and item.current.first_task == last.number
    asked = (
        last if last and (is_current or (pending and pending.first_task == last.number)) else None
    )
    repeats = [t for t in live if asked and t.first_task == asked.number and not t.set_aside]
    spot_checks = [t for t in live if t.spot_check and not t.set_aside]
    return {
        "index": item.index,
        "revision": item.revision,
        "busy": item.busy,
        "accepted": item.accepted,
        "gold": item.offered_as_gold,
        "finder": item.finder if item.finder is not None and item.is_untouched else -1,
        "searching": item.awaiting == "search",
        "teaches": item.teaches,
        "unstaffed": item.unstaffed,
        "unstaffed_at": item.unstaffed_at,
        "unfamiliarity": item.unfamiliarity,
        "exclusive": bool(task and task.excluded and task.purpose != "gold"),
        "open_purpose": PURPOSES.index(task.purpose) if task and not task.requested else NO_TASK,
        "open_ms": task.price_ms if task else 0,
        "pending": ITEM_KINDS.index(pending.kind)
        if pending and pending.purpose == "work"
        else NO_TASK,
        "requested": ITEM_KINDS.index(item.requested) if item.requested else NO_TASK,
        "asked": ITEM_KINDS.index(asked.kind) if asked else NO_TASK,
        "answers": len(repeats),
        "first_tasks": sum(task.purpose == "work" for task in live),
        "spot_checked": _evidence(item, spot_checks[-1]) if spot_checks else NO_TASK,
        "spot_checks": len(spot_checks),
        "spot_answers": sum(task.counts for task in spot_checks),
        "work_ms": sum(task.price_ms for task in live if not task.beside_plan),
        "gold_ms": sum(task.price_ms for task in live if task.purpose == "gold"),
    }


def _standing(item: Item) -> dict[str, Any]:
    version = item.current
    if version is None or item.dropped:
        return {"prospects": math.nan, "evidence": PARTICULAR}
    is_unjudged = version.judged is None and version.evidence != "refused"
    is_open = version.doubtful or (is_unjudged and not version.confirmed_by)
    # Those who are tested on a mask may show that it is not sound after all.
    is_queried = any(t.purpose == "gold" and t.answer and t.answer.is_refusal for t in item.tasks)
    is_plantable = version.origin != NO_OBJECT and not (version.doubtful or is_queried)
    return {
        "has_mask": True,
        "rough": version.rough,
        "evidence": EVIDENCE.index(item.evidence),
        "confirmed": is_plantable
        and (version.evidence == "approved" or bool(version.confirmed_by)),
        "confirmed_twice": is_plantable and bool(version.confirmed_by),
        "may_be_judged": bool(version.answers) and is_open,
        "beside_plan": any(item.tasks[number].beside_plan for number in version.answers),
        "doubtful": version.doubtful,
        "at_stake": version.at_stake,
        "quality": item.quality,
        "spread": (version.high - version.low) / 2,
        "first_quality": item.first.quality,
        "prospects": prospect_row(version.prospects),
    }


def _presence(item: Item) -> dict[str, Any]:
    return {
        "survey": -1 if item.survey is None else item.survey,
        "centre": centre(item.hint.box) if item.hint and item.hint.box else (0, 0),
        "is_sure": item.is_confirmed or not item.is_present,
        "chance": item.chance,
    }


def _audit(item: Item) -> dict[str, Any]:
    for task in item.tasks:
        if task.purpose == "audit" and not (task.withdrawn or task.set_aside):
            return {
                "audit": task.audit,
                "audit_evidence": _evidence(item, task),
                "audit_predicted": item.versions[task.about].quality,
                "audit_agreement": task.observations[0].observed if task.answer else math.nan,
            }
    return {"audit": -1, "audit_agreement": math.nan}


def _evidence(item: Item, task: Task) -> int:
    return EVIDENCE.index(item.versions[task.about].evidence)
