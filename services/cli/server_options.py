"""Options that the commands for running a server share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from ..common.settings import Settings

DataFolder = Annotated[
    Path | None, typer.Option(help="The server's data folder.  [default: maskwright-data]")
]


def load_settings(**options: Any) -> "Settings":
    """The environment's settings, overridden by the options that were given."""
    from ..common.settings import Settings

    return Settings(**{name: value for name, value in options.items() if value is not None})
