"""Changes to stored records that are safe to repeat, and to race with another process."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from typing import Any, Protocol

from redis import Redis

from ...common.jobs.table import ENQUEUE_LUA

_SOURCE = ENQUEUE_LUA + (files(__package__) / "lua/rewrite.lua").read_text()
_AT_ONCE = 250


class Rewrite(Protocol):
    def __call__(self, operation: str, *arguments: Any) -> None: ...


@contextmanager
def rewriting(redis: Redis) -> Iterator[Rewrite]:
    """Runs the operations of `lua/rewrite.lua`, many to a round trip."""
    script, pipeline = redis.register_script(_SOURCE), redis.pipeline(transaction=False)

    def rewrite(operation: str, *arguments: Any) -> None:
        script(args=[operation, *arguments], client=pipeline)
        if len(pipeline) >= _AT_ONCE:
            pipeline.execute()

    yield rewrite
    pipeline.execute()


Json = dict[str, Any]


def rename(record: Json, **names: str) -> Json:
    for old, new in names.items():
        if old in record:
            record[new] = record.pop(old)
    return record
