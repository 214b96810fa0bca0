"""Options that the commands for running a server share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from ...common.settings import Settings

Host = Annotated[str | None, typer.Option(help="Address to listen on.  [default: 127.0.0.1]")]
Port = Annotated[int | None, typer.Option(help="Port to listen on.  [default: 8000]")]
DataFolder = Annotated[
    Path | None, typer.Option(help="The server's data folder.  [default: maskwright-data]")
]


def load_settings(**options: Any) -> "Settings":
    """The environment's settings, overridden by the options that were given."""
    from ...common.settings import Settings

    return Settings(**{name: value for name, value in options.items() if value is not None})
