import json
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from maskwright.common.backend import RESTORE_KEY, Backend
from maskwright.common.errors import Conflict, InvalidInput, MaskwrightError
from maskwright.server import backups
from tests.support import workload
from tests.support.system import MASKWRIGHT, running_server


def contents(backend):
    records = sorted(
        json.dumps([key, kind, member, life > 0])
        for key, kind, members, life in backups._read_records(backend.redis)
        for member in members
    )
    return records, {key: backend.blobs.get(key) for key in backend.blobs.keys()}  # noqa: SIM118


def wipe(backend):
    backend.redis.flushall()
    backend.blobs.delete_owner("images")


@pytest.fixture
def saved(backend, tmp_path):
    backend.redis.hset("h", mapping={str(n): "é" for n in range(2500)})
    backend.redis.zadd("z", {"a": 0.1, "b": float("inf")})
    backend.redis.rpush("l", "b", "a", "b")
    backend.redis.sadd("s", "x")
    backend.redis.set("brief", "x", ex=1000)
    backend.images.add("i", "a.png", b"pixels", (1, 1))
    backups.back_up(backend, tmp_path / "backup.zip")
    return tmp_path / "backup.zip"


def test_a_round_trip_keeps_every_record_and_blob(backend, saved):
    before = contents(backend)
    wipe(backend)
    backups.restore(backend, saved)
    assert contents(backend) == before
    assert backend.redis.lrange("l", 0, -1) == ["b", "a", "b"]
    assert saved.stat().st_mode & 0o077 == 0


def test_an_image_deleted_during_a_backup_is_whole_in_it(backend, tmp_path, monkeypatch):
    record = backend.images.add("i", "a.png", b"pixels", (1, 1))
    copy_blobs = backups._copy_blobs
    monkeypatch.setattr(
        backups, "_copy_blobs", lambda *a: (backend.images.delete("i"), copy_blobs(*a))
    )
    backups.back_up(backend, tmp_path / "backup.zip")
    assert backend.blobs.keys() == []
    wipe(backend)
    backups.restore(backend, tmp_path / "backup.zip")
    assert backend.blobs.get(backend.images.get("i").original) == b"pixels"
    assert backend.images.get("i") == record


def test_nothing_is_overwritten(backend, saved):
    before = contents(backend)
    with pytest.raises(InvalidInput, match="exists"):
        backups.back_up(backend, saved)
    with pytest.raises(Conflict, match="not empty"):
        backups.restore(backend, saved)
    assert contents(backend) == before


def test_a_cut_off_file_is_refused_before_anything_is_written(backend, saved):
    wipe(backend)
    saved.write_bytes(saved.read_bytes()[:-30])
    with pytest.raises(InvalidInput, match="not a whole"):
        backups.restore(backend, saved)
    assert backend.redis.dbsize() == 0


def test_an_unfinished_restore_does_not_open_and_can_be_repeated(backend, saved):
    backend.redis.set(RESTORE_KEY, 1)
    with pytest.raises(Conflict, match="did not finish"):
        backend.open()
    backups.restore(backend, saved)
    backend.open()
    assert backend.redis.llen("l") == 3


def test_a_newer_format_is_refused(backend, tmp_path):
    with zipfile.ZipFile(tmp_path / "future.zip", "w") as archive:
        archive.writestr("manifest.json", '{"format": 999}')
    with pytest.raises(MaskwrightError, match="Upgrade Maskwright"):
        backups.restore(backend, tmp_path / "future.zip")
    backend.redis.set("format", 999)
    with pytest.raises(MaskwrightError, match="Upgrade Maskwright"):
        backend.open()


@pytest.mark.slow
def test_work_backed_up_in_mid_flight_finishes_after_a_restore(tmp_path):
    file, first, second = tmp_path / "backup.zip", tmp_path / "first", tmp_path / "second"
    with running_server(first) as server, workload.patient_client(server.url) as client:
        done = workload.finish_batch(client, workload.start_batch(client, 10))
        session = workload.play_session(client, workload.start_session(client), answers=5)
        busy = workload.start_batch(client, 300, "coarse", share=0.02)
        with ThreadPoolExecutor() as pool:
            other = pool.submit(
                workload.play_session, client, workload.start_session(client), pause=0.1
            )
            subprocess.run([*MASKWRIGHT, "backup", file, "--data", first], check=True)
            other.result()
    subprocess.run([*MASKWRIGHT, "backup", tmp_path / "stopped.zip", "--data", first], check=True)
    subprocess.run([*MASKWRIGHT, "restore", file, "--data", second], check=True)
    with running_server(second) as server, workload.patient_client(server.url) as client:
        workload.check_batch(client, done)
        workload.check_batch(client, workload.finish_batch(client, busy))
        assert client.get(f"/v1/sessions/{session['id']}")["question"] == session["question"]
        assert workload.play_session(client, session)["outcome"] == "confirmed"


def test_the_wrong_blob_store_is_refused(backend, tmp_path):
    astray = Backend(backend.settings.model_copy(update={"data": tmp_path / "elsewhere"}))
    with pytest.raises(InvalidInput, match="another blob store"):
        backups.back_up(astray, tmp_path / "backup.zip")
