"""A batch's exports, written into a folder without harming what the user has there."""

import io
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, get_args

from ..common.choices import FINDER_FILE, ExtraFormat
from ..common.errors import InvalidInput
from ..common.formats.datasets.splits import parse_split
from ..common.formats.exports import FORMATS
from ..common.formats.mask_names import MASK_FOLDER
from ..common.formats.output_folder import OutputFolder, open_output_folder
from .http import Connection, batch_path

_CHUNK_BYTES = 2**20
_SUMMARIES = (".csv", ".yaml")  # which a later export may replace, edited or not


@contextmanager
def exporting(
    connection: Connection, batch: str, out: Path, formats: Iterable[str], split: str | None
) -> Iterator[None]:
    """Checks on entering, so that no wait ends in a refusal, and downloads on leaving."""
    wanted = set(formats)
    if unknown := wanted.difference(FORMATS):
        raise InvalidInput(f"There is no format {min(unknown)!r}. Use {', '.join(FORMATS)}.")
    if wanted.issubset(get_args(ExtraFormat)):
        wanted |= {"png", "coco"}
    if split is not None:
        parse_split(split)
    path = batch_path(batch)
    learns = connection.get(path)["learns"]  # a wrong id must leave no folder behind
    with open_output_folder(out, f"export {batch}") as folder:
        chosen = {name: format.file_name for name, format in FORMATS.items() if name in wanted}
        folder.check_writable(file for file in chosen.values() if not file.endswith(".zip"))
        for name in wanted.intersection(get_args(ExtraFormat)):
            folder.check_folder(name)
        folder.check_writable([FINDER_FILE] * (learns and "png" in wanted))
        yield
        for name in sorted(chosen, key=lambda name: name != "png"):  # which may yet be refused
            with tempfile.TemporaryFile(dir=out) as file:
                connection.download(f"{path}/export", file, format=name, split=split or "")
                if chosen[name].endswith(".zip"):
                    _unpack(file, folder, MASK_FOLDER if name == "png" else name)
                else:
                    folder.write(chosen[name], _chunks(file))
        if learns and "png" in wanted and connection.get(path)["finder"]["revision"]:
            with io.BytesIO() as saved:
                connection.download(f"{path}/finder", saved)
                folder.write(FINDER_FILE, saved.getvalue())


def _unpack(file: IO[bytes], folder: OutputFolder, subfolder: str) -> None:
    """In place of all that an earlier export wrote in `subfolder`, so that nothing is stale."""
    with zipfile.ZipFile(file) as archive:
        folder.check_writable(archive.namelist())
        files = (
            (name, _chunks(archive.open(name)) if name.endswith(_SUMMARIES) else archive.read(name))
            for name in archive.namelist()
        )
        folder.write_folder(subfolder, files)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, _CHUNK_BYTES), b"")
