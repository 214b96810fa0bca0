from collections.abc import Iterator
from enum import StrEnum
from functools import partial
from typing import IO, TYPE_CHECKING, Annotated, get_args

import typer

from ...common.choices import ExportFormat, ExtraFormat
from .. import options as shared
from ..terminal import counted, say

if TYPE_CHECKING:
    from ...common.formats.output_folder import OutputFolder

POLL_SECONDS = 1
_FOR_PEOPLE = "Waiting for people to do the batch's tasks"
_CHUNK_BYTES = 2**20
_SUMMARIES = (".csv", ".yaml")  # which a later export may replace, edited or not

# Typer takes a repeated choice only as an enumeration.
Format = StrEnum("Format", {name: name for name in get_args(ExportFormat)})  # type: ignore[misc]


def export(
    batch: Annotated[str, typer.Argument(help="The id that `maskwright submit` printed.")],
    out: shared.OutFolder,
    formats: Annotated[
        list[Format] | None,
        typer.Option(
            "--format",
            help="May be repeated. coco-polygons, yolo, labels and cutouts come beside the "
            "default, and the others in its place.  [default: png and coco]",
        ),
    ] = None,
    split: shared.Split = None,
    wait: Annotated[bool, typer.Option("--wait", help="First wait until no work is left.")] = False,
    url: shared.ServerUrl = None,
) -> None:
    """Download a batch's masks/, tables and coco.json, as they are now."""
    import tempfile
    import time

    from ...clients.http import Client, batch_path
    from ...common.formats.datasets.splits import parse_split
    from ...common.formats.exports import FORMATS
    from ...common.formats.output_folder import open_output_folder

    wanted = {str(format) for format in formats or ()}
    if wanted.issubset(get_args(ExtraFormat)):
        wanted |= {"png", "coco"}
    if split is not None:
        parse_split(split)
    path = batch_path(batch)
    with Client.from_settings(url, patience_seconds=2) as client:
        client.get(path)  # a wrong address, token or id fails here, at once
    with Client.from_settings(url) as client, open_output_folder(out, f"export {batch}") as folder:
        chosen = {name: format.file_name for name, format in FORMATS.items() if name in wanted}
        folder.check_writable(file for file in chosen.values() if not file.endswith(".zip"))
        for name in wanted.intersection(get_args(ExtraFormat)):
            folder.check_folder(name)
        status, told = client.get(path), set()
        while wait and status["state"] == "running":
            for code, notice in zip(status["notice_codes"], status["notices"], strict=True):
                if code == "model_unavailable" and notice not in told:
                    say(notice, err=True)
                    told.add(notice)
            if status["tasks"]["open"] and _FOR_PEOPLE not in told:
                say(f"{_FOR_PEOPLE}: {client.url}/batches/{batch}", err=True)
                told.add(_FOR_PEOPLE)
            time.sleep(POLL_SECONDS)
            status = client.get(path)
        for name in sorted(chosen, key=lambda name: name != "png"):  # which may yet be refused
            with tempfile.TemporaryFile(dir=out) as file:
                client.download(f"{path}/export", file, format=name, split=split or "")
                if chosen[name].endswith(".zip"):
                    _unpack(file, folder, name)
                else:
                    folder.write(chosen[name], _chunks(file))

    counts = status["counts"]
    written = counted(counts["images"], "image")
    if status["objects"] == "all":
        written = f"{counted(counts['items'], 'object')} of {written}"
    say(
        f"Wrote {written} to {out}: {counts['ok']:,} ok, "
        f"{counts['pending']:,} pending, {counts['failed']:,} failed. "
        f"The batch is {status['state']}."
    )
    if counts["failed"]:
        raise typer.Exit(1)


def _unpack(file: IO[bytes], folder: "OutputFolder", format: str) -> None:
    """A format with a folder of its own replaces all that was there, so that nothing is stale."""
    import zipfile

    with zipfile.ZipFile(file) as archive:
        folder.check_writable(archive.namelist())
        files = (
            (name, _chunks(archive.open(name)) if name.endswith(_SUMMARIES) else archive.read(name))
            for name in archive.namelist()
        )
        folder.write_folder(format, files)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, _CHUNK_BYTES), b"")
