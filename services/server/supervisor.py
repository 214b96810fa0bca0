"""Keeps child processes running, and leaves none behind."""

import ctypes
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import structlog

_RESTART_PAUSE_SECONDS = 1.0  # between starts of one child, so that a crash loop stays cool
_STOP_SECONDS = 5.0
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
