"""What an unfinished submission has done so far, kept until it has ended."""

import hashlib
import json
import threading
import uuid
from contextlib import suppress
from pathlib import Path

import typer


def fingerprint(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:32]


class Journal:
    """Safe to share between threads. Where it cannot be written, all but resuming works."""

    def __init__(self, command: object) -> None:
        folder = Path(typer.get_app_dir("maskwright")) / "submissions"
        self._path = folder / fingerprint(command)
        self._lock = threading.Lock()
        self._notes: dict[str, str] = {}
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            self._notes = dict(
                line.partition(" ")[::2] for line in self._path.read_text().split("\n")
            )

    def recall(self, subject: object) -> str | None:
        return self._notes.get(fingerprint(subject))

    def note(self, subject: object, value: str) -> None:
        name = fingerprint(subject)
        with self._lock, suppress(OSError):
            self._notes[name] = value
            with self._path.open("a") as file:
                file.write(f"\n{name} {value}")  # a line that was cut short ends here

    def key(self, subject: object, *, renew: bool = False) -> str:
        """An idempotency key that is the same in each run of this submission."""
        if renew or not (key := self.recall(subject)):
            self.note(subject, key := uuid.uuid4().hex)
        return key

    def end(self) -> None:
        with suppress(OSError):
            self._path.unlink()
