"""The job table. Redis holds each job, and a Celery message names the one whose turn it is.

So a lost or repeated message does no harm, and a backlog of any size is one message long.
"""

import json
import secrets
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from typing import Generic, TypeVar, cast, get_args

from kombu.exceptions import OperationalError
from redis import Redis, RedisError

from ..choices import Queue
from ..messages.step import Step
from .broker import Broker

QUEUES: tuple[Queue, ...] = get_args(Queue)
CLAIM_SECONDS = 15.0  # a worker that has been silent for this long is given up for dead

_LUA = files(__package__) / "lua"
ENQUEUE_LUA = (_LUA / "enqueue.lua").read_text()


StepT = TypeVar("StepT", bound=Step, covariant=True)


def new_id() -> str:
    return secrets.token_hex(12)


@dataclass(frozen=True)
class Job(Generic[StepT]):
    """Machine work at one of its steps. The worker that runs a step returns the next.

    Adding a job whose id is already waiting does nothing, and adding one whose id is running makes
    it run once more afterwards. A fixed id such as `plan:<batch>` therefore merges requests.
    """

    id: str
    step: StepT
    owner: str = "jobs"  # whose blobs the job's scratch files are
    guard: str | None = None  # the job is dropped once this Redis key is gone
    lag_seconds: float = 0  # takes its turn as if it had come this much later, to share fairly

    @property
    def scratch(self) -> str:
        """The owner for blobs that are needed only until the job ends."""
        return scratch_of(self.id, self.owner)

    def then(self, step: Step) -> "Job[Step]":
        """A job that has waited its turn does not lag again. One that goes ahead stays ahead."""
        return Job(self.id, step, self.owner, self.guard, min(self.lag_seconds, 0))

    def to_json(self) -> str:
        return json.dumps(vars(self) | {"step": self.step.model_dump(mode="json")})

    @staticmethod
    def from_json(body: str) -> "Job[Step]":
        fields = json.loads(body)
        step = Step.kinds[fields["step"]["name"]].model_validate(fields.pop("step"))
        return Job(step=step, **fields)


def scratch_of(job_id: str, owner: str = "jobs") -> str:
    return f"{owner}/scratch/{job_id}"


@dataclass(frozen=True)
class Claim:
    job: Job[Step]
    secret: str
    attempt: int
    waited_seconds: float

    @property
    def queue(self) -> Queue:
        return self.job.step.queue


class Jobs:
    def __init__(self, redis: Redis, broker: Broker) -> None:
        self._redis, self._broker = redis, broker
        # The table must keep moving on a Redis that is full, since it takes a job to free it.
        source = "#!lua flags=allow-oom\n" + ENQUEUE_LUA + (_LUA / "jobs.lua").read_text()
        self._run = redis.register_script(source)

    def add(self, job: Job[Step]) -> None:
        """Add a job by itself. A script that changes a record uses ENQUEUE_LUA instead."""
        self._run(args=["add", job.to_json()])
        self.dispatch(job.step.queue)

    def exists(self, job_id: str) -> bool:
        return bool(self._redis.hexists("jobs", job_id))

    def dispatch(self, queue: Queue) -> None:
        """Send the task of the job whose turn it is, unless a message is already waiting.

        The sweeper makes up for a failure here.
        """
        with suppress(OperationalError, RedisError):
            if due := self._run(args=["due", queue, self._broker.list_key(queue)]):
                self._broker.send(queue, *due)

    def claim(self, queue: Queue, step: str, job_id: str) -> Claim | None:
        """Take a job, provided that it is at this step and that it is still its turn."""
        secret = new_id()
        found = self._run(args=["claim", queue, step, job_id, secret, CLAIM_SECONDS])
        self.dispatch(queue)
        if not found:
            return None
        body, attempt, waited = found
        return Claim(Job.from_json(body), secret, attempt, float(waited))

    def extend(self, claim: Claim, seconds: float = CLAIM_SECONDS, *, refund: bool = False) -> None:
        """Keep the job from others for `seconds`. With `refund`, this attempt does not count."""
        self._run(args=["extend", claim.queue, claim.job.id, claim.secret, seconds, int(refund)])

    def note_delay(self, queue: Queue, cause: str, seconds: float) -> None:
        self._redis.set(f"jobs:{queue}:delay", cause, ex=round(seconds))

    def delay(self, queue: Queue) -> str | None:
        """Why the queue's jobs have lately been put off, if they have."""
        return cast(str | None, self._redis.get(f"jobs:{queue}:delay"))

    def finish(self, claim: Claim, successor: Job[Step] | None) -> bool:
        """Pass the job on, or end it. Whether this call has seen the last of its id."""
        body = successor.to_json() if successor else ""
        held, next_queue = self._run(args=["finish", claim.queue, claim.job.id, claim.secret, body])
        if next_queue:
            self.dispatch(next_queue)
        return bool(held) and not next_queue

    def recover(self, queue: Queue, ahead_seconds: float = 0) -> int:
        """Take back the jobs of dead workers, repeat a lost message, and count the jobs taken."""
        recovered, waiting = self._run(args=["recover", queue, ahead_seconds])
        if waiting:
            self.dispatch(queue)
        return int(recovered)

    def backlog(self, queue: Queue) -> tuple[int, int, float]:
        """How many jobs wait, how many run, and the longest wait in seconds."""
        pipeline = self._redis.pipeline(transaction=False)  # a full Redis refuses a transaction
        pipeline.zcard(f"jobs:{queue}:waiting")
        pipeline.zcard(f"jobs:{queue}:running")
        pipeline.zrange(f"jobs:{queue}:since", 0, 0, withscores=True)
        pipeline.time()
        waiting, running, oldest, (seconds, microseconds) = pipeline.execute()
        return waiting, running, seconds + microseconds / 1e6 - oldest[0][1] if oldest else 0.0
