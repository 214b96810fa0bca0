"""A real Label Studio on loopback, and what its people do through its API."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import httpx

from maskwright.server.private_redis import free_port
from tests.deploy.programs import ROOT, answers, running
from tests.support.system import wait_for

HOME = ROOT / ".tools/label-studio"
MIGRATED = HOME / "migrated.sqlite3"  # kept from the first start, whose migrations take a minute
EMAIL, PASSWORD = "lead@example.com", "a-password-for-tests"
LEGACY_TOKEN = "0123456789abcdef0123456789abcdef01234567"
OFFLINE = {
    "COLLECT_ANALYTICS": "false",
    "LATEST_VERSION_CHECK": "false",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
    "FEATURE_FLAGS_OFFLINE": "true",
}


@dataclass
class Studio:
    url: str
    transport: httpx.BaseTransport

    def __post_init__(self):
        self.http = self.connect(Authorization=f"Token {LEGACY_TOKEN}")

    def connect(self, **headers):
        return httpx.Client(
            base_url=self.url, headers=headers, transport=self.transport, timeout=120
        )

    def call(self, method, path, body=None, **query):
        reply = self.http.request(method, path, json=body, params=query)
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    def tasks(self, project, status=None):
        wanted = {"project": project, "fields": "all", "page_size": 1000}
        tasks = self.call("GET", "/api/tasks/", **wanted)["tasks"]
        return [task for task in tasks if status in (None, task["data"].get("status"))]

    def annotate(self, task, *result, **fields):
        body = {"result": result, **fields}
        return self.call("POST", f"/api/tasks/{task['id']}/annotations/", body)

    @cached_property
    def personal_token(self):
        """As Account & Settings makes one. A user may have only one."""
        session = self.connect()
        session.get("/user/login/")
        form = {"email": EMAIL, "password": PASSWORD}
        session.post("/user/login/", data=form, headers=_csrf(session))
        return session.post("/api/token/", headers=_csrf(session)).json()["token"]


def _csrf(session):
    return {"X-CSRFToken": session.cookies["csrftoken"]}


@contextmanager
def running_studio(folder):
    assert HOME.exists(), "Run scripts/integration-tools, as `make test-integrations` does."
    port, database, log = free_port(), Path(folder, "label_studio.sqlite3"), Path(folder, "log")
    if MIGRATED.exists():
        shutil.copy(MIGRATED, database)
    address = ["--internal-host", "127.0.0.1", "--port", port, "--no-browser"]
    user = ["--username", EMAIL, "--password", PASSWORD]
    token = ["--enable-legacy-api-token", "--user-token", LEGACY_TOKEN]
    environment = os.environ | OFFLINE | {"LABEL_STUDIO_BASE_DATA_DIR": str(folder)}
    url = f"http://127.0.0.1:{port}"
    with (
        log.open("w") as output,
        running(
            *[HOME / "bin/label-studio", "start", *address, *user, *token],
            env=environment,
            stdout=output,
            stderr=subprocess.STDOUT,
        ) as process,
        httpx.HTTPTransport() as transport,
    ):
        wait_for(lambda: process.poll() is not None or answers(f"{url}/health/"), 900, pause=0.5)
        assert process.poll() is None, log.read_text()[-4000:]
        if not MIGRATED.exists():
            with closing(sqlite3.connect(database)) as migrated:
                migrated.execute("VACUUM INTO ?", [str(MIGRATED)])
        yield Studio(url, transport)


def _result(name, type, **value):
    return {"from_name": name, "to_name": "image", "type": type, "value": value}


def choice(text):
    return _result("choice", "choices", choices=[text])


def box(x, y, width, height, rotation=0):
    place = {"x": x, "y": y, "width": width, "height": height, "rotation": rotation}
    return _result("box", "rectanglelabels", rectanglelabels=["Object"], **place)


def polygon(left, top, right, bottom, label="Object"):
    points = [[left, top], [right, top], [right, bottom], [left, bottom]]
    return _result("polygon", "polygonlabels", points=points, closed=True, polygonlabels=[label])


def dot(x, y, label):
    return _result("point", "keypointlabels", x=x, y=y, width=0.4, keypointlabels=[label])
