import os
import shutil
import time
from types import SimpleNamespace

import numpy as np
import pytest

from maskwright.segmenter import tasks
from maskwright.segmenter.networks.cache import UNUSED_SECONDS, FeatureCache

ARRAYS = [np.linspace(0, 1, 25_000, dtype=np.float32), np.eye(2, dtype=bool)]  # 100 kB


def fill(cache, keys):
    """Save entries, and make each a minute older than the next."""
    for key in keys:
        cache.save(key, ARRAYS)
        for path in cache.folder.iterdir():
            os.utime(path, (0, path.stat().st_mtime - 60))


def held(cache, keys):
    return "".join(key for key in keys if cache.load(key))


def test_another_process_reads_exactly_what_was_saved(tmp_path):
    FeatureCache(tmp_path).save("a/../key", ARRAYS)
    for loaded, saved in zip(FeatureCache(tmp_path).load("a/../key"), ARRAYS, strict=True):
        np.testing.assert_array_equal(loaded, saved, strict=True)


def test_the_least_recently_used_make_room(tmp_path):
    cache = FeatureCache(tmp_path, 350_000)
    fill(cache, "abc")
    cache.load("a")
    cache.save("d", ARRAYS)
    assert held(cache, "abcd") == "acd"


def test_a_workers_sweep_drops_an_unused_entry(tmp_path, monkeypatch):
    cache = FeatureCache(tmp_path, 10**9)
    fill(cache, "ab")
    monkeypatch.setattr(tasks, "feature_cache", lambda: cache)
    tasks.trim_cache(None, time.time() + UNUSED_SECONDS - 90)
    assert held(cache, "ab") == "b"


def test_it_gives_way_on_a_nearly_full_disk(tmp_path, monkeypatch):
    cache = FeatureCache(tmp_path, 10**9)
    fill(cache, "abcd")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100_000))
    cache.trim(time.time())
    assert held(cache, "abcd") == "d"


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:5000], lambda b: b[:5000] + bytes(99) + b[5099:]]
)
def test_a_damaged_entry_is_a_miss(tmp_path, damage):
    cache = FeatureCache(tmp_path)
    cache.save("a", ARRAYS)
    [path] = tmp_path.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert cache.load("a") is None


def test_a_folder_that_cannot_be_written_is_no_error(tmp_path):
    (tmp_path / "file").touch()
    cache = FeatureCache(tmp_path / "file" / "cache", 1)
    cache.save("a", ARRAYS)
    assert cache.load("a") is None
