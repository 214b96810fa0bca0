"""Runs the migrations that a store needs. Every process may do so at once, and any may be killed.

Each rewrite leaves a record of the new format as it is, and commits only if the record is
unchanged. So doing it twice does no harm, and no lock is needed.
"""

import structlog

from ...common.backend import FORMAT_VERSION, Backend
from . import format_2

_MIGRATIONS = {2: format_2.migrate}
_UNFINISHED = "migrating-from"


def migrate(backend: Backend) -> None:
    redis = backend.redis
    if (stored := backend.stored_format) < FORMAT_VERSION:
        # From here on, an older release refuses the store instead of misreading half of it.
        redis.mset({"format": FORMAT_VERSION, _UNFINISHED: redis.get(_UNFINISHED) or stored})
    if oldest := redis.get(_UNFINISHED):
        for version in range(int(str(oldest)) + 1, FORMAT_VERSION + 1):
            structlog.get_logger().info("migrating", format=version)
            _MIGRATIONS[version](backend)
        redis.delete(_UNFINISHED)
