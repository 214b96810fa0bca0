"""A job of format 1 had a route of stops and a dictionary. This finds the step that it was at."""

from typing import Any

from ...allocator.store.payloads import BeginBatch, PlanBatch, PurgeBatch, TakeAnswer
from ...common.jobs.table import Job
from ...common.messages.payloads import (
    AnswerTask,
    CutOut,
    Display,
    ForItem,
    ForSession,
    JoinCandidates,
    NoteDelivery,
    Propose,
    Segment,
)
from ...common.messages.step import FallibleStep, Step
from ...lexicon.store.payloads import FreeSession, Think

# Their dictionaries held the same names as their payloads do.
_UNCHANGED: dict[str, type[Step]] = {
    "begin_batch": BeginBatch,
    "plan_batch": PlanBatch,
    "purge_batch": PurgeBatch,
    "take_answer": TakeAnswer,
    "answer_task": AnswerTask,
    "think": Think,
    "propose": Propose,
    "free_session": FreeSession,
    "display": Display,
    "cut_out": CutOut,
}


def typed_job(old: dict[str, Any]) -> Job[Step] | None:
    """None for a job that is in format 2 already."""
    if "route" not in old:
        return None
    step, cause = _step(old["route"][0]["step"], old["data"]), old["data"].get("error")
    if cause and isinstance(step, FallibleStep):
        step = step.on_failure(cause) or step
    return Job(old["id"], step, old["owner"], old["guard"], old["lag_seconds"])


def _step(name: str, data: dict[str, Any]) -> Step:
    """For a job that had failed, a step whose failure is recorded as the job's was to be."""
    has_failed = "error" in data
    if name in _UNCHANGED:
        return _UNCHANGED[name](**data)
    if name == "join_proposals":
        if has_failed:
            return Propose(**data)
        return JoinCandidates(**data, candidates=data["proposals"])
    if name == "note_delivery":
        return NoteDelivery(**data, status="failed" if has_failed else data["task_outcome"])
    recipient = (
        ForItem(**data, job_number=data["ticket"]) if "batch" in data else ForSession(**data)
    )
    if name in ("take_outcome", "keep_refinement") and not has_failed:
        return recipient.deliver(data["outcome"])
    # One that awaited the predictor is segmented again, since its candidates have the old form.
    return Segment(**data, request=data["order"], recipient=recipient, earlier=data.get("outcome"))
