"""Runs the Lua in `lua/`, through which every change to these keys goes as one atomic step.

batches                    sorted set of all batches, by creation time
batches:drafts             sorted set of those still being written, by when to give up on them
batches:running            set of those that are started and neither done nor cancelled
batches:offering           sorted set of those with a waiting task, by creation time
batches:stalling           sorted set of those whose tasks no asker may take, by end of patience
batches:totals             hash of sums over all batches, for metrics
batch:<id>                 hash: options, the ledger, counts and the planner's marks
batch:<id>:live            exists until it is cancelled; guards its bulk machine work
batch:<id>:items           hash: index -> Item
batch:<id>:summaries       hash: index -> what the planner needs of the item
batch:<id>:surveys         hash: the number of an image's first entry -> Survey
batch:<id>:survey-summaries  hash: that number -> what the planner needs of the survey
batch:<id>:touched         set of the surveys that a finder may have something to learn from
batch:<id>:entries         hash: number -> Entry, which is an image and the items that came with it
batch:<id>:indices         hash: image id -> the numbers of its entries
batch:<id>:fields          sorted set of the blobs that hold imported files' own fields, by arrival
batch:<id>:places          set sorted by name, which holds each order of items and images listed
batch:<id>:waiting:<kind>  sorted set of the tasks that nobody holds, by turn
batch:<id>:report          the latest plan's Report
batch:<id>:workers         hash: worker -> what they did and earned
batch:<id>:barred          set of the workers who get no more tasks
batch:<id>:cleared         set of the workers who are not due for a planted task
batch:<id>:by_switch       set of the workers who answer by yes and no
batch:<id>:rulings         hash: worker -> whether the operator has barred or restored them
batch:<id>:tried           set of workers who have been offered what is in doubt since they answered
batch:<id>:top-ups         set of the requests that have added to the budget
batch:<id>:links           list of its crowd links
batch:<id>:receipts        sorted set of the lease receipts that name its tasks, by expiry
task:<id>                  hash: a task's terms and state, each lease that it has had, who was paid
leases                     sorted set of the leased tasks, by expiry
leases:lapsed              sorted set of the places in late reserves, by when each is freed
payments                   hash: a deleted batch -> its name and first hourly rate
payments:<id>              what was its hash of workers
asked-kinds:<id>:<worker>  the kinds that they last asked for, if not all
lease-receipt:<request>    the leases given to a request, in case it is repeated
link:<id>                  hash: a crowd link's terms, and how much of it each worker has used
"""

import json
from importlib.resources import files
from typing import Any

from ...common.backend import Backend
from ...common.choices import KINDS
from ...common.errors import Conflict, Forbidden, InvalidInput, MaskwrightError, NotFound
from ...common.jobs.table import ENQUEUE_LUA
from ...common.webhooks.records import WEBHOOKS_LUA
from ..model.items import PURPOSES

Reply = dict[str, Any]


def _lua_list(name: str, words: tuple[str, ...]) -> str:
    return f"local {name} = {{{', '.join(map(repr, words))}}}"


_PARTS = (
    "shared",
    "late",
    "finders",
    "batches",
    "entries",
    "commits",
    "leases",
    "answers",
    "links",
)
_SOURCE = "\n".join(
    [
        ENQUEUE_LUA,
        WEBHOOKS_LUA,
        _lua_list("KINDS", KINDS),
        _lua_list("PURPOSES", PURPOSES),
        *((files(__package__) / f"lua/{part}.lua").read_text() for part in _PARTS),
        "return run()",
    ]
).encode()

_REFUSALS: dict[str, tuple[type[MaskwrightError], str]] = {
    "unknown_batch": (NotFound, "There is no batch with that id."),
    "unknown_item": (NotFound, "The batch has no item or image with that id."),
    "unknown_image": (NotFound, "One of the images has just been deleted."),
    "several_items": (Conflict, "That image has several items. Name one of them by its id."),
    "has_its_object": (Conflict, "The batch has one object an image, and an image has its own."),
    "not_in_batch": (NotFound, "The batch has no image with that id."),
    "no_finder": (NotFound, "The batch has no finder yet."),
    "unknown_task": (NotFound, "There is no task with that id."),
    "unknown_link": (NotFound, "The batch has no link with that id."),
    "unknown_worker": (NotFound, "Nobody of that name has come to this batch."),
    "unknown_payments": (NotFound, "No payments are kept for a deleted batch with that id."),
    "task_waiting": (Conflict, "A task is waiting for you."),
    "batch_deleted": (Conflict, "This request's batch was discarded. Use a new Idempotency-Key."),
    "batch_cancelled": (Conflict, "The batch has been cancelled."),
    "already_started": (Conflict, "The batch has started. Top it up to change budget or target."),
    "budget_too_large": (InvalidInput, "That would make the budget too large to count."),
    "budget_spent": (Conflict, "The budget cannot pay for this task. Top it up first."),
    "just_answered": (Conflict, "An answer for this image has just come. Look at it again."),
    "mask_changed": (Conflict, "The mask has changed since it was shown. Look at it again."),
    "in_hand": (Conflict, "Someone is working on this image."),
    "unknown_lease": (Conflict, "That lease was never given for this task."),
    "lease_released": (Conflict, "That lease was released. Lease a task again."),
    "already_answered": (Conflict, "This lease has been used for an answer already."),
    "task_taken": (Conflict, "The lease ran out, and the task went to someone else."),
    "task_withdrawn": (Conflict, "The task is no longer needed, and was withdrawn."),
    "same_worker": (Conflict, "This task needs a worker who has not seen its image."),
    "too_many_links": (Conflict, "The batch has as many links as it may. Use one of them."),
    "link_revoked": (Forbidden, "This link has been revoked."),
    "link_full": (Forbidden, "This link has given out all the tasks that it may."),
    "other_link": (Forbidden, "This link opens only its own tasks."),
}


def batch_key(batch_id: str, part: str | None = None) -> str:
    return f"batch:{batch_id}:{part}" if part else f"batch:{batch_id}"


def refusal(code: str, addition: str = "") -> MaskwrightError:
    kind, message = _REFUSALS[code]
    return kind(message + addition, code=code)


class Scripts:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._script = backend.redis.register_script(_SOURCE)

    def run(self, operation: str, **call: Any) -> Reply:
        """Raises the operation's refusal."""
        reply = self.attempt(operation, **call)
        if "refused" in reply:
            raise refusal(reply["refused"])
        return reply

    def attempt(self, operation: str, **call: Any) -> Reply:
        return self._finish([self._script(args=_arguments(operation, call))])[0]

    def attempt_each(self, operation: str, calls: list[dict[str, Any]]) -> list[Reply]:
        """One round trip and one wait for the disk. Each call is still atomic by itself."""
        pipeline = self._backend.redis.pipeline(transaction=False)
        for call in calls:
            self._script(args=_arguments(operation, call), client=pipeline)
        return self._finish(pipeline.execute())

    def _finish(self, results: list[Any]) -> list[Reply]:
        for queue in {queue for _, *queues in results for queue in queues}:
            self._backend.jobs.dispatch(queue)
        return [json.loads(reply) for reply, *_ in results]


def _arguments(operation: str, call: dict[str, Any]) -> list[str]:
    # Lua would read JSON's null as a value that is true.
    return [operation, json.dumps({name: call[name] for name in call if call[name] is not None})]
