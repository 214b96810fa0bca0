"""Tells this process's waiting requests and sockets when their session changes.

All of them share one subscription, so an idle socket costs no Redis connection and no CPU.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import cast

from flask import current_app
from redis import Redis, RedisError

from ...lexicon.store.sessions import CHANGES_CHANNEL

_QUIET_SECONDS = 5.0
_RETRY_SECONDS = 0.5


class SessionChanges:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._lock = threading.Lock()
        self._watchers: defaultdict[str, list[threading.Event]] = defaultdict(list)
        self._is_listening = False

    @contextmanager
    def watch(self, session_id: str, changed: threading.Event) -> Iterator[None]:
        """Set `changed` whenever the session may have changed."""
        with self._lock:
            self._watchers[session_id].append(changed)
            if not self._is_listening:  # started here, since a thread does not survive a fork
                self._is_listening = True
                threading.Thread(target=self._listen_while_watched, daemon=True).start()
        try:
            yield
        finally:
            with self._lock:
                self._watchers[session_id].remove(changed)
                if not self._watchers[session_id]:
                    del self._watchers[session_id]

    def _listen_while_watched(self) -> None:
        while True:
            with suppress(RedisError, ValueError, OSError):  # the last two: closed under our feet
                self._listen()
            time.sleep(_RETRY_SECONDS)
            with self._lock:
                if not self._watchers:
                    self._is_listening = False
                    return

    def _listen(self) -> None:
        """Returns when even a ping gets no reply, which is how a half-open connection shows."""
        with self._redis.pubsub() as subscription:
            subscription.subscribe(CHANGES_CHANNEL)
            while True:
                message = subscription.get_message(timeout=_QUIET_SECONDS)
                if message is None:
                    subscription.ping()
                    message = subscription.get_message(timeout=_QUIET_SECONDS)
                if message is None:
                    return
                if message["type"] == "message":
                    self._wake(message["data"])
                elif message["type"] == "subscribe":
                    self._wake(None)  # anything may have changed while nobody was listening

    def _wake(self, session_id: str | None) -> None:
        with self._lock:
            for watched in self._watchers if session_id is None else [session_id]:
                for changed in self._watchers.get(watched, ()):
                    changed.set()


def session_changes() -> SessionChanges:
    return cast(SessionChanges, current_app.extensions["session_changes"])
