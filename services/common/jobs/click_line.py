"""Carries clicks to a worker and masks back, on Redis channels, which never wait for the disk.

A click is no job: nothing is stored, and whoever loses one asks again.
"""

import hashlib
import threading
import time
from collections.abc import Iterator
from typing import cast

from redis import Redis

from ..errors import MaskwrightError, Unavailable
from ..masks.rle import Rle
from ..messages.clicks import Assist, Assisted
from .table import new_id

PATIENCE_SECONDS = 25
MOST_WAITING = 32  # each holds one of the process's connections to Redis

_LOOK_SECONDS = 0.25  # between checks that the worker is still there
_ABSENCE_SECONDS = 3  # a worker that starts again is back within this


class ClickLine:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._places = threading.BoundedSemaphore(MOST_WAITING)
        # Unlike keys, channels are shared by all of a server's databases.
        self._prefix = f"clicks:{redis.get_connection_kwargs().get('db', 0)}"

    def workers(self) -> list[str]:
        return cast(list[str], self._redis.pubsub_channels(f"{self._prefix}:worker:*"))

    def tell(self, assist: Assist) -> None:
        """Ask for no reply."""
        if worker := self._worker_for(assist.image):
            self._redis.publish(worker, assist.model_dump_json())

    def ask(self, assist: Assist) -> list[Rle]:
        """The worker's masks. Its error is raised here."""
        if not self._places.acquire(blocking=False):
            raise _not_ready("Too many clicks are waiting.")
        try:
            reply = self._exchange(assist)
        finally:
            self._places.release()
        if reply.error:
            status, code, message = reply.error
            error = MaskwrightError(message, code=code)
            error.status = status
            raise error
        return reply.masks

    def _exchange(self, assist: Assist) -> Assisted:
        channel = f"{self._prefix}:reply:{new_id()}"
        message = assist.model_copy(update={"reply_to": channel}).model_dump_json()
        started = served = time.monotonic()
        asked = None
        with self._redis.pubsub() as replies:
            replies.subscribe(channel)
            replies.get_message(timeout=_ABSENCE_SECONDS)  # Redis confirms it
            while time.monotonic() - started < PATIENCE_SECONDS:
                if worker := self._worker_for(assist.image):
                    served = time.monotonic()
                    if worker != asked and self._redis.publish(worker, message):
                        asked = worker
                elif time.monotonic() - served > _ABSENCE_SECONDS:
                    raise Unavailable("No worker serves: clicks.", code="no_worker")
                if reply := replies.get_message(True, _LOOK_SECONDS):
                    return Assisted.model_validate_json(reply["data"])
        raise _not_ready("The picture is still being prepared.")

    def _worker_for(self, image: str) -> str | None:
        """Always the same one while it lives, since it has the picture in memory."""
        return max(
            self.workers(),
            key=lambda worker: hashlib.sha256(f"{worker} {image}".encode()).digest(),
            default=None,
        )

    def listen(self, pause_seconds: float) -> Iterator[Assist | None]:
        """A worker's requests, with None after each pause that brought none."""
        with self._redis.pubsub() as requests:
            requests.subscribe(channel := f"{self._prefix}:worker:{new_id()}")
            while True:
                message = requests.get_message(timeout=pause_seconds)
                if message and message["type"] == "message":
                    yield Assist.model_validate_json(message["data"])
                elif message or channel in self.workers():
                    yield None
                else:  # a connection that only listens never learns that it is dead
                    raise Unavailable("Redis has forgotten this worker.")

    def reply(self, assist: Assist, assisted: Assisted) -> None:
        if assist.reply_to:
            self._redis.publish(assist.reply_to, assisted.model_dump_json())


def _not_ready(cause: str) -> Unavailable:
    return Unavailable(f"{cause} Try again.", code="not_ready")
