"""Human tasks in Redis: their leases and answers."""

import json
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

from pydantic import Json

from ...common.backend import Backend
from ...common.choices import KINDS, QUICK_BY_SWITCH, TaskKind
from ...common.jobs.table import Job, new_id
from ...common.masks.patch import MaskPatch
from ...common.values import Value
from ..model.answers import AnswerBody
from ..model.items import Answer, Item, Task
from ..model.surveys import FindAnswer
from .answers import Receiver
from .forms import task_id
from .masks import MaskBlobs
from .scripts import Reply, Scripts, batch_key, refusal
from .terms import TaskTerms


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
        by_switch: bool = False,
    ) -> Leased:
        """`worker` is empty for a platform that does not know it yet."""
        quick = [kind for kind in kinds or KINDS if kind in QUICK_BY_SWITCH]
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
            quick_kinds=quick if by_switch else None,
            link=self._link or "",
        )
        leases = [Lease.model_validate(lease) for lease in reply.get("leases", ())]
        return Leased(leases, reply.get("finished", False))

    def spelling(self, batch_id: str, typed: str) -> str | None:
        """The name of the batch's worker whom a person means by `typed`, if there is one."""
        names = cast(list[str], self._backend.redis.hkeys(batch_key(batch_id, "workers")))
        plain = _plain(typed)
        alike = sorted(name for name in names if _plain(name) == plain)
        return typed if typed in alike else next(iter(alike), None)

    def check(self, task_id: str, lease: str) -> TaskTerms:
        """The task, if an answer on this lease would count."""
        found = self._on_lease("inspect", task_id, lease)
        if "lost" in found:
            raise refusal(found["lost"])
        return TaskTerms.model_validate_json(found["terms"])

    def shape(self, task_id: str, lease: str) -> tuple[int, int]:
        """Of the task's image, for any lease that was really given."""
        found = self._on_lease("inspect", task_id, lease)
        return TaskTerms.model_validate_json(found["terms"]).shape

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
        signed = Answer(worker=found["worker"] or worker or "", seconds=seconds)
        can_be_kept = "fingerprint" not in found and found.get("lost") != "lease_released"
        received = Receiver(self._backend, terms, signed, can_be_kept).receive(given)
        reply = self._scripts.attempt(
            "answer",
            task=task_id,
            lease=lease,
            worker=signed.worker,
            seconds=seconds,
            price_ms=received.price_ms,
            units=received.units,
            fingerprint=received.fingerprint,
            answer=received.stored,
            job=Job(f"answer:{terms.id}", received.step, guard=batch_key(terms.batch)).to_json(),
        )
        if reply.get("refused") == "unknown_task":  # it was deleted while masks were being stored
            MaskBlobs(self._backend.blobs, terms.batch).delete_all()
        if "refused" in reply:
            raise refusal(reply["refused"])
        return Late(reply["late"], not reply.get("unpaid")) if "late" in reply else None

    def terms(self, task_id: str) -> TaskTerms:
        if not (stored := self._backend.redis.hget(f"task:{task_id}", "terms")):
            raise refusal("unknown_task")
        return TaskTerms.model_validate_json(str(stored))

    def waiting(self, batch_id: str, kinds: Sequence[TaskKind]) -> Iterator[str]:
        """The ids of the tasks that nobody holds."""
        for kind in kinds:
            queue = batch_key(batch_id, f"waiting:{kind}")
            yield from (task for task, _ in self._backend.redis.zscan_iter(queue, count=250))

    def late_answers(self, batch_id: str, item: Item, task: Task) -> list[Answer]:
        kept = self._late(task_id(batch_id, item, task))
        return [
            Answer.model_validate(each[str(item.index)] if task.grid else each) for each in kept
        ]

    def late_finds(self, task_id: str) -> list[FindAnswer]:
        return list(map(FindAnswer.model_validate, self._late(task_id)))

    def _late(self, task_id: str) -> list[Any]:
        fields = cast(dict[str, str], self._backend.redis.hgetall(f"task:{task_id}"))
        leases = (json.loads(fields[name]) for name in fields if name.startswith("lease:"))
        return [json.loads(lease["answer"]) for lease in leases if "late" in lease]

    def _on_lease(self, operation: str, task_id: str, lease: str) -> Reply:
        return self._scripts.run(operation, task=task_id, lease=lease, link=self._link)


def _plain(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
