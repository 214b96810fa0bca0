"""The cores and the memory that this process may use, which a container can limit."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from math import ceil, inf
from pathlib import Path, PurePosixPath

_MEMBERSHIP = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = [*_limits("", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([cores or 1, *(ceil(quota / period) for quota, period in quotas)])


def usable_memory() -> float:
    """In bytes. Infinite where the system does not say."""
    installed = inf
    if hasattr(os, "sysconf"):
        installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = [*_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]
    return min([installed, *(limit for (limit,) in limits)])


def _limits(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in these files, for each control group around us that sets a limit.

    Version 2 has one tree, with no controller's name. No limit is `max` there, and -1 in version 1.
    """
    memberships = _MEMBERSHIP.read_bytes().splitlines() if _MEMBERSHIP.exists() else []
    for _, controllers, path in (os.fsdecode(line).split(":", 2) for line in memberships):
        group = PurePosixPath(path.lstrip("/"))
        for part in (group, *group.parents) if controller in controllers.split(",") else ():
            with suppress(OSError, ValueError):
                files = (_GROUPS / controller / part / name for name in names)
                numbers = [int(word) for file in files for word in file.read_bytes().split()]
                if min(numbers) > 0:
                    yield numbers


def give_back_memory() -> None:
    """glibc keeps what has been freed below anything that is still in use, unless it is asked."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
