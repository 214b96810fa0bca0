"""`maskwright backup` and `maskwright restore`."""

from pathlib import Path
from typing import Annotated

import typer

from ...common.errors import Conflict, InvalidInput
from .options import DataFolder, load_settings
from .posix import exit_on_signals, need_posix


def backup(
    file: Annotated[Path, typer.Argument(help="The zip file to write.")], data: DataFolder = None
) -> None:
    """Save every record and image to one file. The server may keep running."""
    need_posix()
    from ...common.backend import Backend
    from ...server.backups import back_up
    from ...server.data_folder import open_storage
    from ...server.private_redis import address_file

    settings = load_settings(data=data)
    exit_on_signals(status=1)
    if settings.redis_url:
        back_up(Backend(settings), file)
    elif not address_file(settings.data).exists():
        raise InvalidInput(
            f"{settings.data} holds no Maskwright data. Name the folder with --data."
        )
    else:
        try:
            with open_storage(settings) as (_, backend):
                back_up(backend, file)
        except Conflict as conflict:
            if conflict.code != "in_use":
                raise
            running = address_file(settings.data).read_text()
            back_up(Backend(load_settings(data=data, redis_url=running)), file)
    typer.echo(f"Saved {file} ({file.stat().st_size / 1e6:,.1f} MB).")


def restore(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A backup.")],
    data: DataFolder = None,
) -> None:
    """Load a backup into a new data folder, or into an empty Redis and blob store."""
    need_posix()
    from ...server import backups
    from ...server.data_folder import open_storage

    with open_storage(load_settings(data=data)) as (_, backend):
        backups.restore(backend, file)
    typer.echo(f"Restored {file}.")
