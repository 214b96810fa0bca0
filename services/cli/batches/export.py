from enum import StrEnum
from functools import partial
from typing import Annotated, get_args

import typer

from ...common.choices import ExportFormat
from .. import options as shared
from ..terminal import counted, say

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
    """Download a batch's masks/, tables, coco.json and finder, as they are now."""
    from ...clients.client import Client
    from ...clients.http import batch_path

    with Client(url) as client:
        client.reach(batch_path(batch))
        names = [str(format) for format in formats or ()]
        status = client.export(
            batch, out, names, split=split, wait=wait, say=partial(say, err=True)
        )

    counts = status["counts"]
    written = counted(counts["images"], "image")
    if status["objects"] == "all":
        written = f"{counted(counts['items'] - counts['removed'], 'object')} of {written}"
    say(
        f"Wrote {written} to {out}: {counts['objects']:,} ok, "
        f"{counts['pending']:,} pending, {counts['failed']:,} failed. "
        f"The batch is {status['state']}."
    )
    if counts["failed"]:
        raise typer.Exit(1)
