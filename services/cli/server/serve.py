"""`maskwright serve`: the whole system on this machine."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from ..terminal import say
from .options import DataFolder, Host, Port, load_settings
from .posix import exit_on_signals, need_posix

if TYPE_CHECKING:
    from ...common.backend import Backend


def serve(
    port: Port = None,
    data: DataFolder = None,
    host: Host = None,
    sample: Annotated[bool, typer.Option(help="Add sample batches if there is none.")] = False,
) -> None:
    """Run a private Redis, every worker and the gateway. Ctrl-C stops them all."""
    need_posix()
    say("Starting Maskwright...", err=True)
    from ...common.logs import configure_logs
    from ...gateway.access.tokens import Tokens
    from ...server import launcher
    from ...server.startup import ensure_token

    settings = load_settings(port=port, data=data, host=host)
    configure_logs(settings.log_level)
    ensure_token(settings)

    def announce(backend: "Backend") -> None:
        url = settings.local_url
        if sample:
            from ...server.sample import add_sample_batches

            add_sample_batches(url, settings.admin_token())
        code = Tokens(backend).create_signin_code()
        typer.echo(
            f"Maskwright is running at {url}\n"
            f"  Sign in:    {(settings.public_url or url).rstrip('/')}/signin?code={code}\n"
            f"  API token:  {'$MASKWRIGHT_TOKEN' if settings.token else settings.token_file}\n"
            f"  Log:        {settings.log_file}\n"
            "Press Ctrl-C to stop."
        )

    exit_on_signals(status=0)
    launcher.serve(settings, announce, partial(say, err=True))
