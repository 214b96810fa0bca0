"""Durable machine work. Redis holds each job; a Celery message only says "look at this queue".

So a lost or repeated message does no harm, and a backlog of any size is one message long.
"""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, Self, get_args

from pydantic import BaseModel
from redis import Redis

from ..choices import Queue

QUEUES: tuple[Queue, ...] = get_args(Queue)
CLAIM_SECONDS = 15.0  # a worker that has been silent for this long is given up for dead

_LUA = files(__package__) / "lua"
ENQUEUE_LUA = (_LUA / "enqueue.lua").read_text()


def new_id() -> str:
    return secrets.token_hex(12)


class Stop(BaseModel):
    queue: Queue
    step: str


class Job(BaseModel):
    """Work that visits each stop of its route in turn. Any step may run more than once.

    Adding a job whose id is already waiting does nothing, and adding one whose id is running makes
    it run once more afterwards. A fixed id such as `plan:<batch>` therefore merges requests.
    """

    id: str
    route: list[Stop]  # what is left of it; the last stop belongs to the owner of the record
    data: dict[str, Any] = {}
    owner: str = "jobs"  # whose blobs the job's scratch files are
    guard: str | None = None  # the job is dropped once this Redis key is gone
    lag_seconds: float = 0  # takes its turn as if it had come this much later, to share fairly

    @property
    def scratch(self) -> str:
        """The owner for blobs that are needed only until the job ends."""
        return f"{self.owner}/scratch/{self.id}"

    def moved_on(self, route: list[Stop], data: dict[str, Any]) -> Self:
        return self.model_copy(update={"route": route, "data": self.data | data, "lag_seconds": 0})


@dataclass(frozen=True)
class Claim:
    job: Job
    queue: Queue
    secret: str
    attempt: int
    waited_seconds: float
    others_waiting: int


class Jobs:
    def __init__(self, redis: Redis, wake: Callable[[Queue], None]) -> None:
        self._redis = redis
        self._run = redis.register_script(ENQUEUE_LUA + (_LUA / "jobs.lua").read_text())
        self.wake = wake

    def add(self, job: Job) -> None:
        """Add a job by itself. A script that changes a record uses ENQUEUE_LUA instead."""
        self._run(args=["add", job.model_dump_json()])
        self.wake(job.route[0].queue)

    def exists(self, job_id: str) -> bool:
        return bool(self._redis.hexists("jobs", job_id))

    def claim(self, queue: Queue) -> Claim | None:
        secret = new_id()
        found = self._run(args=["claim", queue, secret, CLAIM_SECONDS])
        if not found:
            return None
        body, attempt, waited, others = found
        return Claim(Job.model_validate_json(body), queue, secret, attempt, float(waited), others)

    def extend(self, claim: Claim, seconds: float = CLAIM_SECONDS, *, refund: bool = False) -> None:
        """Keep the job from others for `seconds`. With `refund`, this attempt does not count."""
        self._run(args=["extend", claim.queue, claim.job.id, claim.secret, seconds, int(refund)])

    def finish(self, claim: Claim, successor: Job | None) -> bool:
        """Pass the job on, or end it. Whether this call has seen the last of its id."""
        body = successor.model_dump_json() if successor else ""
        held, next_queue = self._run(args=["finish", claim.queue, claim.job.id, claim.secret, body])
        if next_queue:
            self.wake(next_queue)
        return bool(held) and not next_queue

    def recover(self, queue: Queue, ahead_seconds: float = 0) -> int:
        """Take back the jobs of dead workers, repeat a lost wake-up, and count the jobs taken."""
        recovered, waiting = self._run(args=["recover", queue, ahead_seconds])
        if waiting:
            self.wake(queue)
        return int(recovered)

    def backlog(self, queue: Queue) -> tuple[int, int, float]:
        """How many jobs wait, how many run, and the longest wait in seconds."""
        pipeline = self._redis.pipeline()
        pipeline.zcard(f"jobs:{queue}:waiting")
        pipeline.zcard(f"jobs:{queue}:running")
        pipeline.zrange(f"jobs:{queue}:since", 0, 0, withscores=True)
        pipeline.time()
        waiting, running, oldest, (seconds, microseconds) = pipeline.execute()
        return waiting, running, seconds + microseconds / 1e6 - oldest[0][1] if oldest else 0.0
