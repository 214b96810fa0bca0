"""Kombu's Redis transport, made to work through a failover and on a Redis that is full."""

from contextlib import suppress
from typing import Any

from kombu.transport import redis as kombu_redis
from kombu.utils.json import dumps
from redis import Connection, SSLConnection
from redis.exceptions import OutOfMemoryError

from ..storage.connections import following_failovers

_PUSH_REGARDLESS = "#!lua flags=allow-oom\nredis.call('LPUSH', KEYS[1], ARGV[1])"


class Channel(kombu_redis.Channel):  # type: ignore[misc]
    connection_class = following_failovers(Connection)
    connection_class_ssl = following_failovers(SSLConnection)

    def _put(self, queue: str, message: Any, **options: Any) -> None:
        """Only a job can free a large batch. A queue holds about one message, so this is safe."""
        try:
            super()._put(queue, message, **options)
        except OutOfMemoryError:
            with self.conn_or_acquire() as client:
                client.eval(_PUSH_REGARDLESS, 1, self.global_keyprefix + queue, dumps(message))

    def _size(self, queue: str) -> int:
        """Kombu asks in a transaction, which a full Redis refuses. We use no priorities."""
        with self.conn_or_acquire() as client:
            return int(client.llen(queue))

    def _queue_bind(self, *binding: Any) -> None:
        with suppress(OutOfMemoryError):  # tasks are sent straight to their queue, and need none
            super()._queue_bind(*binding)


class Transport(kombu_redis.Transport):  # type: ignore[misc]
    Channel = Channel
