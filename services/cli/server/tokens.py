"""`maskwright token ...` and `maskwright signin`, which act on a running server."""

from typing import TYPE_CHECKING, Annotated, Literal
from urllib.parse import quote

import typer

if TYPE_CHECKING:
    from ...clients.client import Client


def _connect() -> "Client":
    from ...clients.client import Client

    return Client(patience_seconds=2)


def signin() -> None:
    """Print a link that signs one browser in."""
    with _connect() as client:
        typer.echo(client.post("/v1/signin-links")["url"])


def create_token(
    name: Annotated[str, typer.Argument(help="Who or what will use it.")],
    role: Annotated[Literal["admin", "crowd", "session", "metrics"], typer.Option()],
) -> None:
    """Print a new token. It cannot be shown again."""
    with _connect() as client:
        typer.echo(client.post("/v1/tokens", {"name": name, "role": role})["token"])


def list_tokens() -> None:
    """Print each token's id, role and name."""
    with _connect() as client:
        for token in client.get("/v1/tokens")["tokens"]:
            typer.echo(f"{token['id']}  {token['role']:<7}  {token['name']!r}")


def revoke_token(token_id: Annotated[str, typer.Argument(metavar="ID")]) -> None:
    """Stop a token from working, at once."""
    with _connect() as client:
        client.request("DELETE", f"/v1/tokens/{quote(token_id, safe='')}")
