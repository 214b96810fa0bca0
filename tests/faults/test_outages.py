"""Redis down, the disk full, and an image that kills its worker."""

import os
import signal
import subprocess
from contextlib import suppress

import pytest

from maskwright.common.backend import Backend
from maskwright.common.settings import Settings
from maskwright.gateway.app import create_app
from maskwright.server.private_redis import free_port
from tests.support import workload
from tests.support.pictures import encoded, grey_scene
from tests.support.system import TOKEN, running_server, wait_for

PICTURE = {"file": ("a.png", encoded(grey_scene()))}


def test_without_redis_the_gateway_is_alive_but_not_ready(tmp_path):
    nowhere = f"redis://127.0.0.1:{free_port()}"
    client = create_app(
        Backend(Settings(redis_url=nowhere, data=tmp_path, token=TOKEN))
    ).test_client()
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {TOKEN}"
    assert client.get("/healthz").status_code == 200
    for path in ("/readyz", "/metrics", "/v1/batches"):
        reply = client.get(path)
        assert (reply.status_code, reply.json["error"]["code"]) == (503, "unavailable")


def test_a_queue_with_no_worker_is_not_ready(client):
    reply = client.get("/readyz")
    assert reply.status_code == 503
    assert "lexicon" in reply.json["error"]["message"]


def test_a_redis_that_is_out_of_memory_gives_507(client, backend):
    backend.redis.config_set("maxmemory", 1)
    try:
        assert client.post("/v1/tokens", json={"name": "a", "role": "crowd"}).status_code == 507
    finally:
        backend.redis.config_set("maxmemory", 0)


@pytest.mark.faults
def test_a_frozen_redis_gives_503_and_work_goes_on_when_it_thaws(tmp_path):
    with running_server(tmp_path) as server, workload.patient_client(server.url) as client:
        run = workload.start_batch(client, 40)
        os.kill(server.pid("redis"), signal.SIGSTOP)
        assert server.http.get(run.path, timeout=15).status_code == 503
        os.kill(server.pid("redis"), signal.SIGCONT)
        workload.check_batch(client, workload.finish_batch(client, run))


@pytest.fixture
def small_disk(tmp_path):
    if os.geteuid():
        pytest.skip("Only root can mount a small disk")
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", tmp_path], check=True)
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


@pytest.mark.faults
def test_a_full_disk_refuses_writes_and_loses_nothing(small_disk):
    ballast = small_disk / "ballast"
    with (
        running_server(small_disk / "data") as server,
        workload.patient_client(server.url) as client,
    ):
        run = workload.start_batch(client, 60)
        session = workload.play_session(client, workload.start_session(client), answers=3)
        with suppress(OSError), ballast.open("wb", buffering=0) as file:
            while file.write(bytes(4096)):
                pass
        statuses = [
            server.http.post("/v1/images", files=PICTURE, timeout=15).status_code for _ in range(50)
        ]
        assert set(statuses) <= {201, 503, 507}  # a finished job frees a little room
        assert statuses[-1] != 201
        # Redis stops itself rather than acknowledge a write that it cannot keep.
        wait_for(lambda: server.http.post("/v1/signin-links").status_code == 503)
        ballast.unlink()
        workload.check_batch(client, workload.finish_batch(client, run))
        assert workload.play_session(client, session)["outcome"] == "confirmed"
        assert list((server.data / "blobs").glob("*/*/**/.*")) == []  # no half-written file


@pytest.mark.faults
def test_an_image_that_always_kills_its_worker_fails_alone(tmp_path, monkeypatch):
    # Every Python process loads this, so the real workers die on the one 13-pixel-high image.
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "if 'worker' in sys.orig_argv and 'segment' in sys.orig_argv:\n"
        "    from maskwright.segmenter import tasks\n"
        "    real = tasks.find_candidates\n"
        "    tasks.find_candidates = lambda p, o: (\n"
        "        os.kill(os.getpid(), 9) if p.shape[0] == 13 else real(p, o))\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with running_server(tmp_path / "data") as server:
        images = [server.upload(grey_scene()[:rows]) for rows in (60, 13, 50)]
        body = {"images": images, "strategy": "fine", "budget": {"seconds": 0}}
        path = f"/v1/batches/{server.http.post('/v1/batches', json=body).json()['id']}"
        wait_for(lambda: server.http.get(path).json()["state"] == "done", 240, pause=1)
        items = server.http.get(f"{path}/items").json()["items"]
    assert [item["status"] for item in items] == ["ok", "failed", "ok"]
    assert "died" in items[1]["error"]
