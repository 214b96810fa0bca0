"""Removes the traces of deleted records: copies kept for a backup, and the append-only file's."""

import structlog
from redis import Redis, ResponseError

from .blobs import NO_TRACES_KEY, BlobStore

TURN_KEY = "traces-erased-lately"
_PAUSE_SECONDS = 60
_PAUSE_A_REWRITE_SECOND = 20  # so a large Redis spends a twentieth of its time on this at most


def erase_traces(redis: Redis, blobs: BlobStore) -> None:
    """Every worker may call this often. It does its work once a minute at most."""
    if redis.exists(TURN_KEY):
        return
    state = redis.info("persistence")
    pause = max(_PAUSE_SECONDS, _PAUSE_A_REWRITE_SECOND * state["aof_last_rewrite_time_sec"])
    if not redis.set(TURN_KEY, 1, nx=True, ex=pause):
        return
    # A rewrite that is under way may have begun before the deletion.
    if not (state["aof_rewrite_in_progress"] or state["aof_rewrite_scheduled"]):
        _rewrite_log(redis, has_failed=state["aof_last_bgrewrite_status"] != "ok")
    blobs.delete_set_aside()


def _rewrite_log(redis: Redis, *, has_failed: bool) -> None:
    if redis.set(NO_TRACES_KEY, 1, nx=True) or has_failed:
        try:
            redis.bgrewriteaof()
        except ResponseError as error:  # hosted servers keep this command to themselves
            structlog.get_logger().warning("append-only file not rewritten", cause=str(error))
