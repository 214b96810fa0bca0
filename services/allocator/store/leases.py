"""Human tasks in Redis: their leases and answers."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

from pydantic import Json

from ...common.backend import Backend
from ...common.choices import KINDS, TaskKind
from ...common.jobs.table import Job, new_id
from ...common.masks.geometry import Shape
from ...common.masks.hints import Hint
from ...common.masks.patch import MaskPatch
from ...common.values import Value
from ..model.answers import AnswerBody, CheckedAnswer, is_unchanged
from ..model.items import Answer, Task
from .masks import MaskBlobs
from .payloads import TakeAnswer
from .scripts import Reply, Scripts, batch_key, refusal


class TaskTerms(Value):
    """All that it takes to show a task and to check its answer. Its purpose stays secret."""

    id: str
    batch: str
    index: int
    number: int
    kind: TaskKind
    price_ms: int
    pick_ms: int | None = None  # the price of a mere judgement; format 1 charged them in full
    image: str
    shape: Shape
    hint: Hint | None
    candidates: list[str]
    instruction: str
    category: str


class Lease(Value):
    terms: Json[TaskTerms]
    secret: str
    seconds: float
    expires_at: float


class Leased(NamedTuple):
    leases: list[Lease]
    is_finished: bool  # there is no use in asking again


class Late(NamedTuple):
    reason: str  # the code of a refusal
    is_payable: bool


def task_fields(terms: TaskTerms, task: Task) -> dict[str, Any]:
    """A new task's hash."""
    return {
        "id": terms.id,
        "batch": terms.batch,
        "kind": task.kind,
        "purpose": task.purpose,
        "price_ms": task.price_ms,
        "precedence": task.precedence,
        "excluded": json.dumps(task.excluded),
        "only": json.dumps(task.only),
        "terms": terms.model_dump_json(),
    }


class TaskRecords:
    def __init__(self, backend: Backend, link: str | None = None) -> None:
        """With a crowd link's id, this gives and honours only that link's leases."""
        self._backend = backend
        self._scripts = Scripts(backend)
        self._link = link

    def lease(
        self,
        worker: str,
        batch_id: str | None = None,
        kinds: Sequence[TaskKind] | None = None,
        *,
        count: int = 1,
        seconds: float | None = None,
        request_id: str | None = None,
        reclaim: bool = False,
    ) -> Leased:
        """`worker` is empty for a platform that does not know it yet."""
        reply = self._scripts.run(
            "lease",
            worker=worker,
            batch=batch_id,
            kinds=sorted(set(kinds or KINDS)),
            count=count,
            seconds=seconds,
            secrets=[new_id() for _ in range(count)],
            request=request_id,
            reclaim=reclaim,
            link=self._link or "",
        )
        leases = [Lease.model_validate(lease) for lease in reply.get("leases", ())]
        return Leased(leases, reply.get("finished", False))

    def check(self, task_id: str, lease: str) -> TaskTerms:
        """The task, if an answer on this lease would count."""
        found = self._on_lease("inspect", task_id, lease)
        if "lost" in found:
            raise refusal(found["lost"])
        return TaskTerms.model_validate_json(found["terms"])

    def renew(self, task_id: str, lease: str) -> Lease:
        return Lease.model_validate(self._on_lease("renew", task_id, lease))

    def release(self, task_id: str, lease: str) -> None:
        self._on_lease("release", task_id, lease)

    def answer(
        self,
        task_id: str,
        lease: str,
        given: AnswerBody | MaskPatch,
        worker: str | None = None,
        seconds: float | None = None,
    ) -> Late | None:
        """Store an answer. It may be kept only as late work.

        `worker` counts only on a lease that was taken without one.
        """
        found = self._on_lease("inspect", task_id, lease)
        terms = TaskTerms.model_validate_json(found["terms"])
        if isinstance(given, MaskPatch):
            checked = CheckedAnswer.from_mask(given, terms.kind)
        else:
            checked = given.read(terms.kind, terms.shape, len(terms.candidates))
        masks = MaskBlobs(self._backend.blobs, terms.batch)
        can_be_kept = "fingerprint" not in found and found.get("lost") != "lease_released"
        start = terms.candidates[0] if terms.kind == "draw" and terms.candidates else None
        answer = Answer(
            worker=found["worker"] or worker or "",
            seconds=seconds,
            choice=checked.choice,
            box=checked.box,
            mask=masks.put(checked.mask) if checked.mask and can_be_kept else None,
            no_object=checked.no_object,
            unchanged=bool(start and checked.mask and is_unchanged(checked.mask, masks.get(start))),
        )
        reply = self._scripts.attempt(
            "answer",
            task=task_id,
            lease=lease,
            worker=answer.worker,
            seconds=seconds,
            price_ms=answer.price_ms(terms.price_ms, terms.pick_ms or terms.price_ms),
            fingerprint=checked.fingerprint,
            answer=answer.model_dump_json(),
            job=_answer_job(terms, answer).to_json(),
        )
        if reply.get("refused") == "unknown_task":
            masks.delete_all()  # the batch was deleted while the mask was being stored
        if "refused" in reply:
            raise refusal(reply["refused"])
        return Late(reply["late"], not reply.get("unpaid")) if "late" in reply else None

    def late_answers(self, task_id: str) -> list[Answer]:
        fields = cast(dict[str, str], self._backend.redis.hgetall(f"task:{task_id}"))
        leases = (json.loads(fields[name]) for name in fields if name.startswith("lease:"))
        return [Answer.model_validate_json(lease["answer"]) for lease in leases if "late" in lease]

    def _on_lease(self, operation: str, task_id: str, lease: str) -> Reply:
        return self._scripts.run(operation, task=task_id, lease=lease, link=self._link)


def _answer_job(terms: TaskTerms, answer: Answer) -> Job[TakeAnswer]:
    step = TakeAnswer(
        batch=terms.batch, task=terms.id, index=terms.index, number=terms.number, answer=answer
    )
    return Job(f"answer:{terms.id}", step, guard=batch_key(terms.batch))
