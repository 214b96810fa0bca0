"""`maskwright label-studio`."""

import os
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from ..common.errors import InvalidInput
from .options import ServerUrl
from .terminal import say

TOKEN_VARIABLE = "LABEL_STUDIO_API_KEY"


def label_studio(
    batch: Annotated[str, typer.Argument(help="The batch's id.")],
    studio: Annotated[
        str, typer.Option(envvar="LABEL_STUDIO_URL", metavar="URL", help="Label Studio's address.")
    ] = "http://127.0.0.1:8080",
    token_file: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            dir_okay=False,
            help=f"Holds Label Studio's token.  [default: the token is in {TOKEN_VARIABLE}]",
        ),
    ] = None,
    ahead: Annotated[int, typer.Option(min=1, max=400, help="Tasks to keep open there.")] = 50,
    poll: Annotated[float, typer.Option(min=0.1, max=30, help="Seconds between looks.")] = 2,
    lease_seconds: Annotated[
        float, typer.Option(min=1, max=604_800, help="How long tasks stay held if this stops.")
    ] = 300,
    url: ServerUrl = None,
) -> None:
    """Have a batch's tasks done in Label Studio.

    It makes a project, keeps it supplied and brings the answers back, until the batch is done. It
    can be stopped and started again at any time.
    """
    token = token_file.read_text("latin-1") if token_file else os.environ.get(TOKEN_VARIABLE, "")
    if not token.strip():
        raise InvalidInput(f"Put Label Studio's token in {TOKEN_VARIABLE}, or give --token-file.")
    from ..clients.client import Client
    from ..clients.label_studio.api import LabelStudio
    from ..clients.label_studio.bridge import Bridge, open_project

    with Client(url) as client, closing(LabelStudio(studio, token.strip())) as server:
        found = client.batch(batch)
        project = open_project(server, found)
        say(f"The tasks are at {project.url}")
        if not found["started"]:
            say("The batch has not been started. Its tasks will come once it is.")
        bridge = Bridge(client, project, batch, _warn, ahead=ahead, lease_seconds=lease_seconds)
        for tally in bridge.run(poll):
            say(", ".join(f"{count:,} {status}" for status, count in tally.items()))
        say(f"The batch is {client.batch(batch).state}.")


def _warn(message: str) -> None:
    say(message, err=True)
