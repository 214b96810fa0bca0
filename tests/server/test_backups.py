import json
import os
import signal
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from maskwright.common.backend import RESTORE_KEY, Backend
from maskwright.common.errors import Conflict, InvalidInput, MaskwrightError
from maskwright.common.jobs.worker import sweep_once
from maskwright.common.settings import Settings
from maskwright.common.storage.blobs import BACKUP_KEY
from maskwright.server import backups
from maskwright.server.data_folder import open_storage
from tests.deploy.programs import ROOT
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


PAUSING_BACKUP = """
import time
from maskwright.cli.main import main
from maskwright.server import backups
backups._read_records = lambda _: (print("copied", flush=True), time.sleep(60))
main()
"""


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_backup_keeps_no_deleted_image(backend, tmp_path, stop):
    backend.images.add("i", "a-private-name.png", b"pixels", (1, 1))
    target, scratch = tmp_path / "backups/backup.zip", tmp_path / "scratch"
    scratch.mkdir()
    environment = os.environ | {
        "MASKWRIGHT_REDIS_URL": backend.settings.redis_url.get_secret_value(),
        "TMPDIR": str(scratch),
    }
    command = [sys.executable, "-c", PAUSING_BACKUP, "backup", target, "--data", tmp_path / "data"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        backend.images.delete("i")
        backend.blobs.delete_set_aside()  # spares the running backup's
        assert len(backend.blobs.keys()) == 1
        process.send_signal(stop)
    assert process.returncode != 0
    assert list(tmp_path.rglob("*.rdb")) == list(scratch.rglob("*.base.rdb"))  # its empty start
    assert not any(b"a-private-name" in path.read_bytes() for path in tmp_path.rglob("*.?[do][bf]"))
    if stop == signal.SIGKILL:
        assert [path.name for path in target.parent.iterdir()] == ["backup.zip.unfinished"]
        assert backend.redis.ttl(BACKUP_KEY) > 0
        backend.redis.delete(BACKUP_KEY)  # ten minutes pass
        sweep_once(backend, [], 0)
    else:
        assert [*target.parent.iterdir(), *scratch.iterdir()] == []
    assert backend.blobs.keys() == []
    backups.back_up(backend, target)
    assert list(target.parent.iterdir()) == [target]


def test_what_an_earlier_backup_set_aside_is_not_in_the_next(backend, tmp_path):
    backend.blobs.write("set-aside/images/i/pixels", b"pixels")
    backups.back_up(backend, tmp_path / "backup.zip")
    assert zipfile.ZipFile(tmp_path / "backup.zip").namelist() == ["manifest.json", "records.jsonl"]
    assert backend.blobs.keys() == []


def test_a_redis_that_refuses_replicas_says_so_at_once(backend, tmp_path):
    backend.redis.execute_command("ACL", "SETUSER", "default", "-psync", "-sync")
    try:
        with pytest.raises(MaskwrightError, match=r"must allow replicas.*NOPERM"):
            backups.back_up(backend, tmp_path / "backup.zip")
    finally:
        backend.redis.execute_command("ACL", "SETUSER", "default", "+@all")


@pytest.mark.integrations
@pytest.mark.parametrize("name", ["redis", "valkey"])
def test_a_newer_server_needs_its_own_program_and_says_so(name, tmp_path, monkeypatch):
    program = ROOT / f".tools/{name}/bin/{name}-server"
    with open_storage(Settings(data=tmp_path / "data"), str(program)) as (_, backend):
        backend.images.add("i", "a.png", b"pixels", (1, 1))
        with pytest.raises(InvalidInput, match=rf"is {name.title()} [89].*Put a {name}-server"):
            backups.back_up(backend, tmp_path / "backup.zip")
        monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)
        backups.back_up(backend, tmp_path / "backup.zip")
    assert b"a.png" in zipfile.ZipFile(tmp_path / "backup.zip").read("records.jsonl")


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
