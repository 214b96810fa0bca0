"""Connections to Redis that find the new primary after a failover."""

from typing import Any

from redis import BlockingConnectionPool, Redis, exceptions


def following_failovers(kind: type[Any]) -> type[Any]:
    """A kind of connection that takes a replica's refusal for a lost connection.

    A failover moves the address to another server, and leaves open connections with the old one.
    """

    class Following(kind):  # type: ignore[misc]
        failovers = 0  # that any connection of this class has met
        _failovers_known = 0

        def connect(self) -> None:
            """A pool calls this each time that it lends a connection."""
            if self._failovers_known != Following.failovers:
                self._failovers_known = Following.failovers
                self.disconnect()
            super().connect()

        def read_response(self, *args: Any, **kwargs: Any) -> Any:
            try:
                return super().read_response(*args, **kwargs)
            except (exceptions.ReadOnlyError, exceptions.MasterDownError) as error:
                Following.failovers += 1
                self.disconnect()
                raise exceptions.ConnectionError("This Redis is a replica.") from error

    return Following


def connect_redis(url: str) -> Redis:
    # No retries: one could repeat a write whose reply was lost. Callers decide instead.
    pool = BlockingConnectionPool.from_url(
        url,
        decode_responses=True,
        max_connections=64,
        timeout=5,
        socket_timeout=5,
        socket_connect_timeout=2,
    )
    pool.connection_class = following_failovers(pool.connection_class)
    return Redis(connection_pool=pool)
