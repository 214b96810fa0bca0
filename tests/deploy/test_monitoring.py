"""The alerts and the dashboard, against a real Prometheus."""

import json
import re
import subprocess
from pathlib import Path

import httpx
import pytest
import yaml

from maskwright.server.private_redis import free_port
from tests.deploy.programs import DEPLOY, PROMETHEUS, PROMTOOL, answers, running
from tests.support import workload
from tests.support.pictures import encoded, grey_scene
from tests.support.receiver import receiving
from tests.support.searches import Search
from tests.support.system import running_server, wait_for

pytestmark = pytest.mark.integrations


def test_each_alert_fires_when_it_should():
    cases = Path(__file__).with_name("alerts.yml")
    subprocess.run([PROMTOOL, "test", "rules", cases], check=True)
    rules = yaml.safe_load((DEPLOY / "alerts.yml").read_text())["groups"][0]["rules"]
    assert {rule["alert"] for rule in rules} == set(
        re.findall(r"alertname: (\w+)", cases.read_text())
    )


def test_every_query_finds_data(tmp_path):
    with (
        receiving() as receiver,
        running_server(
            tmp_path / "data",
            gateway_processes=2,
            metrics_token="reader",
            webhook_allow=receiver.host,
        ) as server,
        workload.patient_client(server.url) as client,
    ):
        (tmp_path / "token").write_text("reader")
        config = (DEPLOY / "prometheus.yml").read_text()
        for theirs, ours in [
            ("gateway:8000", server.url.removeprefix("http://")),
            ("/run/secrets/metrics_token", tmp_path / "token"),
            ("alerts.yml", DEPLOY / "alerts.yml"),
            ("15s", "1s"),
        ]:
            config = config.replace(theirs, str(ours))
        (tmp_path / "prometheus.yml").write_text(config)
        address = f"127.0.0.1:{free_port()}"
        with running(
            PROMETHEUS,
            f"--config.file={tmp_path}/prometheus.yml",
            f"--storage.tsdb.path={tmp_path}/tsdb",
            f"--web.listen-address={address}",
        ):
            wait_for(lambda: answers(f"http://{address}/-/ready"))
            broken = server.http.post("/v1/images", files={"file": encoded(grey_scene())[:900]})
            body = {"images": [broken.json()["id"]], "strategy": "fine", "budget": {"share": 0}}
            client.post("/v1/batches", body)
            options = {"method": "classic", "target_quality": 0.3, "audit_size": 5}
            workload.finish_batch(
                client, workload.start_batch(client, 20, "adaptive", 1, **options)
            )
            workload.start_finding(client)
            workload.play_session(client, workload.start_session(client), answers=5)
            Search(client, receiver).start().finish()
            assist = f"/v1/images/{server.upload(grey_scene())}/assist"
            server.http.post(assist, json={"clicks": [[20, 20, 1]]}).raise_for_status()

            def has_data(query):
                query = {"query": query.replace("$__rate_interval", "1m")}
                reply = httpx.get(f"http://{address}/api/v1/query", params=query, trust_env=False)
                return reply.raise_for_status().json()["data"]["result"]

            panels = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
            queries = [target["expr"] for panel in panels for target in panel["targets"]]
            queries += re.findall(
                r'maskwright_\w+(?:\{basis="\w+"\})?', (DEPLOY / "alerts.yml").read_text()
            )
            for query in queries:
                wait_for(lambda query=query: has_data(query), 30)
        page = server.http.get("/metrics").text
    subprocess.run([PROMTOOL, "check", "metrics"], input=page, text=True, check=True)
    assert not re.search(r"[0-9a-f]{24}", page)
