"""Starts and drives the real system, for tests and benchmarks."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

from maskwright.common.jobs.runner import StepFailed, run_step
from maskwright.common.jobs.table import QUEUES, Job
from maskwright.server.private_redis import free_port
from maskwright.server.workers import load_tasks
from tests.support.pictures import encoded

TOKEN = "a-token-for-tests"
MASKWRIGHT = [sys.executable, "-m", "maskwright.cli"]


def wait_for(condition, seconds=120, pause=0.05):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still false after {seconds} s"
        time.sleep(pause)
    return value


def due_job(backend, queue):
    """The job whose turn it is, which a Celery message would name."""
    while waiting := backend.redis.zrange(f"jobs:{queue}:waiting", 0, 0):
        if body := backend.redis.hget("jobs", waiting[0]):  # unless another thread has run it
            return Job.from_json(body)
    return None


def claim_next(backend, queue):
    job = due_job(backend, queue)
    return job and backend.jobs.claim(queue, job.step.name, job.id)


def run_next(backend, queue):
    """Run one job in this process. False if none was waiting."""
    if job := due_job(backend, queue):
        with suppress(StepFailed):
            run_step(backend, queue, job.step.name, job.id)
    return bool(job)


def run_jobs(backend, queues=QUEUES):
    """Do every waiting job in this process, with the workers' own steps."""
    load_tasks(queues)
    while any(run_next(backend, queue) for queue in queues):
        pass


@dataclass
class Server:
    url: str
    data: Path
    process: subprocess.Popen
    http: httpx.Client  # sends the admin token
    token: str = TOKEN

    @property
    def environment(self):
        """For client commands."""
        return os.environ | {"MASKWRIGHT_URL": self.url, "MASKWRIGHT_TOKEN": self.token}

    def upload(self, pixels, name="image.png"):
        reply = self.http.post("/v1/images", files={"file": (name, encoded(pixels))})
        return reply.raise_for_status().json()["id"]

    def signin_url(self):
        return self.http.post("/v1/signin-links").raise_for_status().json()["url"]

    def pid(self, name):
        """The process of `redis`, `gateway` or a queue."""
        return json.loads(wait_for((self.data / "processes.json").read_text))[name]

    def megabytes(self):
        """Of each process with its pool, by name. Shared memory is shared out."""
        groups = json.loads((self.data / "processes.json").read_text())
        held = Counter()
        for path in Path("/proc").glob("[0-9]*/smaps_rollup"):
            with suppress(OSError, IndexError):
                if (group := os.getpgid(int(path.parent.name))) in groups.values():
                    held[group] += int(path.read_text().split("Pss:")[1].split()[0]) / 1000
        return {name: round(held[group]) for name, group in groups.items()}

    def kill(self, name):
        """SIGKILL a process and its pool. `serve` starts it again."""
        os.killpg(self.pid(name), signal.SIGKILL)

    def megabytes_each(self, name, field="RssAnon"):
        """Of a service's process and of each of its children. The default is private memory."""
        pid = self.pid(name)
        family = [pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
        texts = (Path(f"/proc/{each}/status").read_text() for each in family)
        return [int(kb) // 1024 for text in texts for kb in re.findall(rf"{field}:\s+(\d+)", text)]

    def metric(self, pattern):
        """The sum of the series whose name and labels start like this."""
        page = self.http.get("/metrics").text
        values = re.findall(rf"^maskwright_{pattern}.* (\S+)$", page, re.MULTILINE)
        assert values, pattern
        return sum(map(float, values))

    def tracebacks(self):
        """The log's lines about errors that nothing expected."""
        lines = (self.data / "server.log").read_text().splitlines()
        return [line[-1500:] for line in lines if "Traceback" in line]

    def is_ready(self):
        assert self.process.poll() is None, (self.data / "server.log").read_text()[-4000:]
        try:
            return self.http.get("/readyz").is_success
        except httpx.TransportError:
            return False


@contextmanager
def running_server(data, *arguments, command=MASKWRIGHT, **settings):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    variables = {f"MASKWRIGHT_{name.upper()}": str(value) for name, value in settings.items()}
    process = subprocess.Popen(
        [*command, "serve", "--port", str(port), "--data", str(data), *arguments],
        env=os.environ | {"MASKWRIGHT_TOKEN": TOKEN} | variables,
        stdout=subprocess.PIPE,
        text=True,
    )
    headers = {"Authorization": f"Bearer {TOKEN}"}
    try:
        with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as http:
            server = Server(url, Path(data), process, http)
            assert process.stdout.readline() or server.is_ready()
            yield server
    finally:
        process.terminate()
        process.communicate(timeout=60)
