"""Runs the outside programs that scripts/integration-tools installs."""

import os
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
PROMETHEUS, PROMTOOL = (
    ROOT / ".tools/debian/usr/bin" / name for name in ("prometheus", "promtool")
)
NGINX = ROOT / ".tools/debian/usr/sbin/nginx"
COMPOSE, WEED = (ROOT / ".tools/conda/bin" / name for name in ("docker-compose", "weed"))


@contextmanager
def running(*command, **options):
    process = subprocess.Popen(list(map(str, command)), start_new_session=True, **options)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def answers(url, **options):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False, **options).is_success
