"""Keeps child processes running, and leaves none behind."""

import ctypes
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import structlog
from redis import RedisError

from ..common.errors import Unavailable

_RESTART_PAUSE_SECONDS = 1.0  # between starts of one child, so that a crash loop stays cool
_START_SECONDS = 300
_STOP_SECONDS = 5.0
_LOG_BYTES = 64 * 2**20
_PR_SET_PDEATHSIG = 1

_log = structlog.get_logger()


def _end_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


@dataclass
class _Child:
    command: list[str]
    environment: dict[str, str]
    process: subprocess.Popen[bytes]
    started: float

    def kill_group(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


class Supervisor:
    def __init__(self, log_file: Path, pid_file: Path, lock: int) -> None:
        """Every child inherits the descriptor `lock`, and so holds it even if we are killed."""
        self._lock = lock
        self._children: dict[str, _Child] = {}
        self._log_file = log_file
        self._pid_file = pid_file

    def start(self, name: str, command: list[str], environment: dict[str, str]) -> None:
        with self._log_file.open("ab") as log:
            process = subprocess.Popen(
                command,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=0,  # not a session, which Linux would shield from niceness
                pass_fds=[self._lock],
                preexec_fn=_end_with_parent,
            )
        self._children[name] = _Child(command, environment, process, time.monotonic())
        with suppress(OSError):  # a full disk must not stop the restarts
            pids = {name: child.process.pid for name, child in self._children.items()}
            self._pid_file.write_text(json.dumps(pids))

    def dead(self) -> list[str]:
        return [name for name, child in self._children.items() if child.process.poll() is not None]

    def wait_until(self, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while time.monotonic() < deadline and not self.dead():
            with suppress(RedisError):
                if is_ready():
                    return
            time.sleep(0.05)
        culprit = ", ".join(self.dead()) or "The system"
        raise Unavailable(f"{culprit} did not start. The cause is in {self._log_file}.")

    def trim_log(self) -> None:
        """Keep one older copy. The children hold the log open, so it is emptied in place."""
        with suppress(OSError):
            if self._log_file.stat().st_size > _LOG_BYTES:
                shutil.copyfile(self._log_file, self._log_file.with_suffix(".log.1"))
                os.truncate(self._log_file, 0)

    def restart_dead(self) -> None:
        for name in self.dead():
            child = self._children[name]
            if time.monotonic() - child.started >= _RESTART_PAUSE_SECONDS:
                _log.warning("restarting", process=name, status=child.process.returncode)
                child.kill_group()  # a killed parent leaves its pool behind
                self.start(name, child.command, child.environment)

    def stop(self, *, last: str) -> None:
        """Stop every child, and the one named `last` only after the others."""
        for is_last in (False, True):
            group = [child for name, child in self._children.items() if (name == last) == is_last]
            deadline = time.monotonic() + _STOP_SECONDS
            for child in group:
                child.process.terminate()
            for child in group:
                with suppress(subprocess.TimeoutExpired):
                    child.process.wait(max(0, deadline - time.monotonic()))
                child.kill_group()
        self._pid_file.unlink(missing_ok=True)
