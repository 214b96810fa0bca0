"""Requests, and the jobs that they start, under caps on memory and processor time."""

import re
import resource
import signal
import time
from contextlib import contextmanager
from pathlib import Path

from maskwright.common.jobs.runner import StepFailed, run_step
from maskwright.common.webhooks import addresses
from maskwright.server.workers import load_tasks
from tests.support.fields import Fields
from tests.support.players import never_wait
from tests.support.system import due_job

MEGABYTES = 1500  # beyond what the process held before
REFUSAL_SECONDS = 3
REQUEST_SECONDS = 45  # 100,000 missing images take about half of it
JOBS_SECONDS = 20
_QUEUES = ("allocate", "segment", "refine", "predict", "lexicon")


class OutOfTime(BaseException):
    pass


@contextmanager
def caps(seconds):
    def stop(*_):
        raise OutOfTime

    held = int(re.search(r"VmData:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
    before, handler = resource.getrlimit(resource.RLIMIT_DATA), signal.signal(signal.SIGPROF, stop)
    resource.setrlimit(resource.RLIMIT_DATA, (held + MEGABYTES * 2**20, before[1]))
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)
        resource.setrlimit(resource.RLIMIT_DATA, before)


class Capped(Fields):
    """Each attempt starts from the records as they were at `remember`, and adds to `faults`."""

    def __init__(self, backend, client, monkeypatch):
        super().__init__(backend, client, monkeypatch)
        never_wait(monkeypatch)
        monkeypatch.setattr(addresses, "resolve", lambda _: [])  # and no webhook's job is run
        backend.settings.requests_per_second = 10**6
        monkeypatch.setattr("maskwright.gateway.crowd.assist.CLICKS_PER_SECOND", 10**6)
        load_tasks(_QUEUES)
        self.faults, self.attempts, self._records = [], 0, {}

    def remember(self):
        redis = self.backend.redis
        self._records = {key: redis.dump(key) for key in redis.scan_iter(count=1000)}

    def attempt(self, name, method, path, statuses=None, then=(), work=True, **request):
        """Only `statuses` are right, or else any below 500. After a change, `then` is read."""
        self.attempts += 1
        try:
            started = self._processor_seconds()
            with caps(REQUEST_SECONDS):
                reply = self.client.open(path, method=method, buffered=True, **request)
            seconds, status = self._processor_seconds() - started, reply.status_code
            if status not in (statuses or range(500)):
                self._note(name, f"{status} {reply.data[:200]}")
            elif seconds > REQUEST_SECONDS:
                self._note(name, f"{seconds:.1f} s, with Redis's")
            elif status >= 400 and (seconds > REFUSAL_SECONDS or len(reply.data) > 5000):
                self._note(name, f"a refusal of {len(reply.data)} bytes, after {seconds:.1f} s")
            elif status < 300 and method != "GET" and work:
                with caps(JOBS_SECONDS):
                    self._work_and_read(name, [each.format(**reply.json or {}) for each in then])
        except (OutOfTime, StepFailed) as error:
            self._note(name, repr(error))
            self.backend.redis.connection_pool.disconnect()
            reply = None
        if (seconds := self._processor_seconds() - started) > 1:
            print(f"{seconds:5.1f} s: {name}")
        if method != "GET" and (reply is None or reply.status_code < 400):
            self._go_back()
        return reply

    def _processor_seconds(self):
        used = self.backend.redis.info("cpu")
        return time.process_time() + used["used_cpu_user"] + used["used_cpu_sys"]

    def _work_and_read(self, name, paths):
        while due := [(q, job) for q in _QUEUES if (job := due_job(self.backend, q))]:
            for queue, job in due:
                run_step(self.backend, queue, job.step.name, job.id)
        for path in paths:
            if (reply := self.client.get(path, buffered=True)).status_code >= 500:
                self._note(name, f"{reply.status_code} from {path}")

    def _note(self, name, fault):
        print("fault:", name, fault)
        self.faults.append(f"{name}: {fault}")

    def _go_back(self):
        pipeline = self.backend.redis.pipeline(transaction=False)
        pipeline.flushall()
        for key, dumped in self._records.items():
            pipeline.restore(key, 0, dumped, replace=True)  # metrics may have come since
        pipeline.execute()
