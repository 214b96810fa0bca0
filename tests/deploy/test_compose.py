"""The compose file, checked by Compose itself and then run as local processes."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from maskwright.common.choices import WORKERS
from maskwright.server.private_redis import free_port
from tests.deploy.programs import COMPOSE, DEPLOY, answers, running
from tests.support import workload
from tests.support.system import TOKEN, wait_for

pytestmark = pytest.mark.integrations

SECRETS = {
    "MASKWRIGHT_TOKEN": TOKEN,
    "MASKWRIGHT_METRICS_TOKEN": "for-prometheus",
    "REDIS_PASSWORD": "for-redis",
    "GRAFANA_PASSWORD": "for-grafana",
}


def compose(secrets):
    command = [COMPOSE, "-f", DEPLOY / "compose.yaml", "config", "--format", "json"]
    return subprocess.run(command, env=secrets, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services():
    return json.loads(compose(SECRETS).stdout)["services"]


@pytest.mark.parametrize("name", SECRETS)
def test_no_secret_has_a_default(name):
    result = compose({key: value for key, value in SECRETS.items() if key != name})
    assert result.returncode != 0
    assert name in result.stderr


def test_each_service_has_its_files_a_health_check_and_no_open_port(services):
    assert set(services) == {"gateway", *WORKERS, "redis", "prometheus", "grafana"}
    for service in services.values():
        assert service["healthcheck"]["test"]
        assert {port["host_ip"] for port in service.get("ports", [])} <= {"127.0.0.1"}
        assert all(Path(v["source"]).exists() for v in service["volumes"] if v["type"] == "bind")
        if build := service.get("build"):
            assert (
                f"AS {build['target']}\n" in Path(build["context"], build["dockerfile"]).read_text()
            )


def test_a_model_that_is_set_reaches_the_workers():
    chosen = {"MASKWRIGHT_QUALITY_MODEL": "/models/own.json"}
    services = json.loads(compose(SECRETS | chosen).stdout)["services"]
    assert chosen.items() <= services["predict"]["environment"].items()


def test_the_commands_run_a_batch_and_pass_their_health_checks(services, tmp_path):
    redis_port, port = free_port(), free_port()
    config = (DEPLOY / "redis.conf").read_text().replace("0.0.0.0", "127.0.0.1")
    (tmp_path / "redis.conf").write_text(f"{config}port {redis_port}\n")

    def here(text, name):
        """What the container's network and file system would give, on this machine."""
        for theirs, ours in [
            ("/tmp/alive", tmp_path / f"{name}.alive"),
            ("$$", "$"),
            ("/etc/redis", tmp_path),
            ("redis:6379", f"127.0.0.1:{redis_port}"),
            ("redis-cli", f"redis-cli -p {redis_port}"),
            ("0.0.0.0", "127.0.0.1"),
            (":8000", f":{port}"),
        ]:
            text = text.replace(theirs, str(ours))
        return text

    def environment(name):
        own = {
            key: here(value, name) for key, value in services[name]["environment"].items() if value
        }
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        return os.environ | own | {"PATH": path, "MASKWRIGHT_PORT": str(port)}

    def is_healthy(name):
        form, *words = (here(word, name) for word in services[name]["healthcheck"]["test"])
        command = ["sh", "-c", *words] if form == "CMD-SHELL" else words
        return subprocess.run(command, env=environment(name), capture_output=True).returncode == 0

    names = ["redis", "gateway", *WORKERS]
    assert not any(map(is_healthy, names))
    with ExitStack() as stack:
        for name in names:
            words = [here(word, name) for word in services[name]["command"]]
            entrypoint = [] if name == "redis" else ["maskwright"]
            stack.enter_context(running(*entrypoint, *words, env=environment(name), cwd=tmp_path))
        url = f"http://127.0.0.1:{port}"
        wait_for(lambda: answers(f"{url}/readyz"))
        wait_for(lambda: all(map(is_healthy, names)))
        assert answers(f"{url}/metrics", headers={"Authorization": "Bearer for-prometheus"})
        with workload.patient_client(url) as client:
            run = workload.finish_batch(client, workload.start_batch(client, 5, "coarse"))
            workload.check_batch(client, run)
