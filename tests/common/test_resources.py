import os

import pytest

from maskwright.common import resources
from maskwright.common.settings import Settings

GB = 10**9
VERSION_1 = "4:memory:/docker/a\n2:cpu,cpuacct:/docker/a\n0::/"


def version_1(quota, memory):
    """As in a container, which sees its own group at the top."""
    cpu = {"cpu/cpu.cfs_quota_us": quota, "cpu/cpu.cfs_period_us": 100_000}
    return cpu | {"memory/memory.limit_in_bytes": memory}


@pytest.mark.parametrize(
    ("membership", "files", "processes"),
    [
        (None, {}, 8),
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 8),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "10000 100000"}, 1),
        ("0::/", {"memory.max": 4 * GB}, 2),
        ("0::/", {"memory.max": GB}, 1),
        ("0::/pod/a", {"pod/memory.max": 6 * GB, "pod/a/memory.max": "max"}, 4),
        (VERSION_1, version_1(-1, 2**63 - 4096), 8),
        (VERSION_1, version_1(200_000, 2**63 - 4096), 2),
        (VERSION_1, version_1(-1, 5 * GB), 3),
    ],
)
def test_a_containers_limits_bound_the_work_on_a_large_machine(
    membership, files, processes, tmp_path, monkeypatch
):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(os, "sysconf", lambda _: 10**6)
    monkeypatch.setattr(resources, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(resources, "_GROUPS", tmp_path)
    for name, content in (files | {"cgroup": membership} if membership else {}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert Settings().images_at_once == processes
