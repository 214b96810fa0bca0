"""A folder that a command writes into, with a ledger of which files there are its own.

Only its own files are ever replaced. A mask stops being its own when someone edits it.
"""

import hashlib
import os
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path, PurePosixPath

from ..errors import InvalidInput, MaskwrightError

LEDGER = ".maskwright/ledger.sqlite"

_AFTER = "BETWEEN ?1 AND ?1 || char(1114111)"  # starts with the first parameter, by the index
_SCHEMA = """
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = TRUNCATE;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS purpose (name TEXT);
CREATE TABLE IF NOT EXISTS files (path TEXT PRIMARY KEY, digest TEXT);
CREATE TABLE IF NOT EXISTS notes (key TEXT PRIMARY KEY, value BLOB);
"""


class OutputFolder:
    """Paths are relative to `root`, with forward slashes."""

    def __init__(self, root: Path, ledger: sqlite3.Connection) -> None:
        self.root = root
        self._ledger = ledger

    def check_writable(self, paths: Iterable[str]) -> None:
        for path in paths:
            if self.is_occupied(path):
                raise InvalidInput(
                    f"{self.root / path} was not written by Maskwright, or has been edited since, "
                    "and would be lost. Move it, or choose another --out folder."
                )

    def check_folder(self, folder: str) -> None:
        """As `check_writable`, for a folder that `write_folder` is to fill."""
        if self._locate(folder).exists() and not self._paths_in(folder):
            self.check_writable([folder])
        self.check_writable(self._paths_in(folder))

    def write_folder(
        self, folder: str, files: Iterable[tuple[str, bytes | Iterable[bytes]]]
    ) -> None:
        """Write the files in place of all that `folder` held of ours, so that none is stale."""
        for path in self._paths_in(folder):
            self.discard(path)
        for path, content in files:
            self.write(path, content)

    def is_occupied(self, path: str) -> bool:
        """Whether something stands at `path` that must not be replaced."""
        return os.path.lexists(self._locate(path)) and not self.holds(path)

    def holds(self, path: str) -> bool:
        """Whether the file that was written at `path` is still there."""
        row = self._ledger.execute("SELECT digest FROM files WHERE path = ?", [path]).fetchone()
        target = self._locate(path)
        return bool(row) and target.is_file() and row[0] in (None, row[0] and digest_of(target))

    def write(self, path: str, content: bytes | Iterable[bytes]) -> None:
        """Write a whole file or none. A stream is a summary, which any later run may replace."""
        self.check_writable([path])
        draft = (self.root / LEDGER).with_name("draft")
        with draft.open("wb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
        digest = hashlib.sha256(content).hexdigest() if isinstance(content, bytes) else None
        target = self._locate(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        # In this order, a kill at any point leaves no file that the ledger does not know.
        target.unlink(missing_ok=True)
        self._ledger.execute("REPLACE INTO files VALUES (?, ?)", [path, digest])
        shutil.move(draft, target)

    def discard(self, path: str) -> None:
        if self.holds(path):
            self._locate(path).unlink()

    def paths(self) -> list[str]:
        return _paths(self._ledger)

    def remember(self, key: str, value: bytes) -> None:
        self._ledger.execute("REPLACE INTO notes VALUES (?, ?)", [key, value])

    def recall(self, key: str) -> bytes | None:
        row = self._ledger.execute("SELECT value FROM notes WHERE key = ?", [key]).fetchone()
        return row[0] if row else None

    def recall_all(self, prefix: str) -> list[bytes]:
        rows = self._ledger.execute(f"SELECT value FROM notes WHERE key {_AFTER}", [prefix])
        return [value for (value,) in rows]

    def forget_all(self, prefix: str) -> None:
        self._ledger.execute(f"DELETE FROM notes WHERE key {_AFTER}", [prefix])

    def remember_only(self, key: str, value: bytes) -> None:
        """Remember this in place of every note whose key starts with `key`."""
        self.remember(key, value)
        self._ledger.execute(f"DELETE FROM notes WHERE key {_AFTER} AND key != ?1", [key])

    def _paths_in(self, folder: str) -> list[str]:
        rows = self._ledger.execute(f"SELECT path FROM files WHERE path {_AFTER}", [f"{folder}/"])
        return [path for (path,) in rows]

    def _locate(self, path: str) -> Path:
        relative = PurePosixPath(path)
        if relative.is_absolute() or ".." in relative.parts or "\\" in path:
            raise InvalidInput(f"The path {path!r} leads out of {self.root}.")
        return self.root / os.fsdecode(path.encode())  # UTF-8, whatever the locale


@contextmanager
def open_output_folder(root: Path, purpose: str) -> Iterator[OutputFolder]:
    """Claim `root` for one purpose, such as `segment`, and for one process at a time."""
    location = root / LEDGER
    with ExitStack() as stack:
        try:
            location.parent.mkdir(parents=True, exist_ok=True)
            # SQLite's lock is portable, and dies with its process.
            lock = sqlite3.connect(location.with_name("lock"), timeout=0)
            stack.enter_context(closing(lock)).execute("BEGIN EXCLUSIVE")
            ledger = stack.enter_context(closing(sqlite3.connect(location, isolation_level=None)))
            ledger.executescript(_SCHEMA)
            _claim(ledger, root, purpose)
        except (OSError, sqlite3.Error) as error:
            is_busy = getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY"
            cause = "another command is writing there" if is_busy else error
            raise InvalidInput(f"Cannot write to {root}: {cause}.") from error
        try:
            yield OutputFolder(root, ledger)
        except (OSError, sqlite3.Error) as error:
            raise MaskwrightError(f"Cannot write to {root}: {error}.") from error


def _claim(ledger: sqlite3.Connection, root: Path, purpose: str) -> None:
    earlier = ledger.execute("SELECT name FROM purpose").fetchone()
    if earlier and earlier[0] != purpose and any((root / p).exists() for p in _paths(ledger)):
        raise InvalidInput(
            f"{root} holds the results of `maskwright {earlier[0]}`. Choose another --out folder."
        )
    ledger.execute("REPLACE INTO purpose (rowid, name) VALUES (1, ?)", [purpose])


def written_files(root: Path) -> set[Path]:
    """The real paths of what Maskwright has written in `root`, if that is an output folder."""
    if not os.path.isfile(root / LEDGER):  # noqa: PTH113 (Path.is_file raises in a closed folder)
        return set()
    root = root.resolve()
    try:
        with closing(sqlite3.connect(f"{(root / LEDGER).as_uri()}?mode=ro", uri=True)) as ledger:
            return {root / path for path in _paths(ledger)}
    except sqlite3.Error as error:
        raise InvalidInput(f"Cannot read {root / LEDGER}: {error}.") from error


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _paths(ledger: sqlite3.Connection) -> list[str]:
    return [path for (path,) in ledger.execute("SELECT path FROM files")]
