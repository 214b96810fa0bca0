from enum import StrEnum
from functools import partial
from typing import IO, TYPE_CHECKING, Annotated, get_args

import typer

from ...common.choices import ExportFormat
from .. import options as shared
from ..terminal import counted, say

if TYPE_CHECKING:
    from ...common.formats.output_folder import OutputFolder

POLL_SECONDS = 1
_CHUNK_BYTES = 2**20

# Typer takes a repeated choice only as an enumeration.
Format = StrEnum("Format", {name: name for name in get_args(ExportFormat)})  # type: ignore[misc]


def export(
    batch: Annotated[str, typer.Argument(help="The id that `maskwright submit` printed.")],
    out: shared.OutFolder,
    formats: Annotated[
        list[Format] | None,
        typer.Option("--format", help="May be repeated.  [default: png and coco]"),
    ] = None,
    wait: Annotated[bool, typer.Option("--wait", help="First wait until no work is left.")] = False,
    url: shared.ServerUrl = None,
) -> None:
    """Download a batch's masks/, results.csv and coco.json, as they are now."""
    import tempfile
    import time

    from ...clients.http import Client, batch_path
    from ...common.formats.exports import FORMATS
    from ...common.formats.output_folder import open_output_folder

    wanted = {str(format) for format in formats or ("png", "coco")}
    path = batch_path(batch)
    with Client.from_settings(url, patience_seconds=2) as client:
        status = client.get(path)  # a wrong address, token or id fails here, at once
    with Client.from_settings(url) as client, open_output_folder(out, f"export {batch}") as folder:
        chosen = {name: format.file_name for name, format in FORMATS.items() if name in wanted}
        folder.check_writable(file for name, file in chosen.items() if name != "png")
        while wait and status["state"] == "running":
            time.sleep(POLL_SECONDS)
            status = client.get(path)
        for name in sorted(chosen, key=lambda name: name != "png"):  # which may yet be refused
            with tempfile.TemporaryFile(dir=out) as file:
                client.download(f"{path}/export", file, format=name)
                if name == "png":
                    _unpack(file, folder)
                else:
                    folder.write(chosen[name], iter(partial(file.read, _CHUNK_BYTES), b""))

    counts = status["counts"]
    say(
        f"Wrote {counted(counts['images'], 'image')} to {out}: {counts['ok']:,} ok, "
        f"{counts['pending']:,} pending, {counts['failed']:,} failed. "
        f"The batch is {status['state']}."
    )
    if counts["failed"]:
        raise typer.Exit(1)


def _unpack(file: IO[bytes], folder: "OutputFolder") -> None:
    import zipfile

    with zipfile.ZipFile(file) as archive:
        folder.check_writable(archive.namelist())
        for name in archive.namelist():
            content = archive.read(name)
            folder.write(name, content if name.endswith(".png") else [content])
