import json
import os
import re
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from maskwright.clients.client import Client
from maskwright.common import waits
from maskwright.common.settings import Settings
from maskwright.server import launcher, startup
from maskwright.server.data_folder import open_storage
from maskwright.server.private_redis import free_port
from tests.support.pictures import colour_scene, grey_scene
from tests.support.system import MASKWRIGHT, TOKEN, running_server, wait_for


def run(*arguments, **options):
    return subprocess.run(
        [*MASKWRIGHT, *map(str, arguments)], capture_output=True, text=True, **options
    )


def groups_alive(groups):
    alive = set()
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, group = path.read_text().rpartition(")")[2].split()[:3]
            if state != "Z":
                alive.add(int(group))
    return alive & set(groups)


def test_a_first_start_makes_a_private_token_and_a_sample_and_ctrl_c_stops_all(tmp_path):
    port, data = free_port(), tmp_path / "data"
    command = [*MASKWRIGHT, "serve", "--port", str(port), "--data", data, "--sample"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            banner = server.stdout.readline() + server.stdout.readline()
            groups = json.loads((data / "processes.json").read_text()).values()
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as browser:
                assert browser.get("/v1/batches").status_code == 401
                assert browser.get(re.search(r"http\S+signin\S+", banner)[0]).status_code == 303
                coins, subjects = browser.get("/v1/batches").json()["batches"]
            assert (coins["counts"]["images"], coins["learns"]) == (12, True)
            assert (subjects["counts"]["images"], subjects["objects"]) == (9, "one")
            for path in (data, data / "token", data / "redis-url"):
                assert path.stat().st_mode & 0o077 == 0
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0
    wait_for(lambda: not groups_alive(groups), 10)
    assert (data / "token").read_text().strip() not in (data / "server.log").read_text()


def test_a_folder_or_a_port_in_use_is_refused(server, tmp_path):
    assert "Another Maskwright" in run("serve", "--data", server.data).stderr
    taken = run("serve", "--data", tmp_path, "--port", httpx.URL(server.url).port)
    assert (taken.returncode, "--port" in taken.stderr) == (2, True)


def test_a_gateway_tells_commands_its_port_but_only_once_it_has_it(server, tmp_path):
    settings = Settings(data=tmp_path, token=None, url=None)
    environment = {name: text for name, text in server.environment.items() if "_TOKEN" not in name}
    environment |= {
        "MASKWRIGHT_DATA": str(tmp_path),
        "MASKWRIGHT_REDIS_URL": (server.data / "redis-url").read_text().strip(),
        "MASKWRIGHT_BLOB_URL": str(server.data / "blobs"),
    }
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        assert run("gateway", "--port", stranger.getsockname()[1], env=environment).returncode
    assert not settings.url_file.exists()
    port = free_port()
    with subprocess.Popen(
        [*MASKWRIGHT, "gateway", "--port", str(port)], env=environment
    ) as gateway:
        try:
            wait_for(settings.url_file.exists, 60)
        finally:
            gateway.terminate()
    assert settings.server_url() == f"http://127.0.0.1:{port}"


def test_a_stop_empties_our_cache_and_leaves_a_folder_of_the_users(tmp_path):
    settings = Settings(data=tmp_path, redis_url=None)
    theirs, ours = tmp_path / "cache" / "notes.txt", settings.cache_folder / "embedding.npz"
    with open_storage(settings):
        for path in (theirs, ours):
            path.parent.mkdir()
            path.touch()
    assert (theirs.exists(), ours.exists()) == (True, False)


def test_a_bad_setting_is_named_and_its_value_is_not(tmp_path):
    result = run("serve", cwd=tmp_path, env=os.environ | {"MASKWRIGHT_THREADS": "hunter2"})
    assert result.returncode == 2
    assert "MASKWRIGHT_THREADS" in result.stderr
    assert "hunter2" not in result.stderr


def test_tokens_are_managed_from_the_command_line(server):
    token = run("token", "create", "Reader", "--role", "metrics", env=server.environment).stdout
    headers = {"Authorization": f"Bearer {token.strip()}"}
    assert server.http.get("/metrics", headers=headers).status_code == 200
    listed = run("token", "list", env=server.environment).stdout
    run(
        "token", "revoke", re.search(r"(\w+) +metrics +'Reader'", listed)[1], env=server.environment
    )
    assert server.http.get("/metrics", headers=headers).status_code == 401


@pytest.mark.slow
def test_a_killed_serve_leaves_no_process_and_starts_again(tmp_path):
    with running_server(tmp_path) as server:
        groups = json.loads((tmp_path / "processes.json").read_text()).values()
        image = server.upload(grey_scene())
        server.process.kill()
    with running_server(tmp_path) as server:
        assert not groups_alive(groups)
        assert server.http.get(f"/v1/images/{image}").status_code == 200


def test_an_overlong_address_gets_the_usual_error_shape(server):
    reply = server.http.get("/v1/images?cursor=" + "x" * 5000)
    assert (reply.status_code, reply.json()["error"]["code"]) == (400, "malformed_request")


def test_what_a_worker_waits_for_is_said_once_by_the_launcher(backend, monkeypatch):
    monkeypatch.setattr(startup, "configure_logs", lambda level: None)
    monkeypatch.setattr(waits, "LISTENERS", listeners := [])
    monkeypatch.setattr(startup, "LISTENERS", listeners)
    startup.connect(backend.settings)
    relay = launcher._Relay(backend, (said := []).append)
    relay.pass_on()
    for text in ("a tenth", "a tenth", "a fifth"):
        waits.explain_wait(text)
        relay.pass_on()
    assert said == ["a tenth", "a fifth"]


@pytest.mark.slow
def test_idle_workers_give_their_memory_back_and_go_on(tmp_path):
    with running_server(tmp_path, idle_seconds=3) as server, Client(server.url, TOKEN) as client:

        def segment():
            batch = client.create([server.upload(colour_scene())])
            wait_for(lambda: client.get(f"/v1/batches/{batch['id']}")["counts"]["ok"])

        worker, before = server.pid("segment"), server.megabytes()["segment"]
        segment()
        assert server.megabytes()["segment"] > before + 150
        wait_for(lambda: server.megabytes()["segment"] < before + 50, pause=0.5)
        segment()
        assert server.pid("segment") == worker  # it did not die, to be started again
