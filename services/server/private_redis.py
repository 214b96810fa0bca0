"""The configuration of the Redis server that `serve` keeps to itself."""

import secrets
import shutil
import socket
from pathlib import Path

from ..common.errors import InvalidInput
from ..common.files import write_durably


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def address_file(data: Path) -> Path:
    """Where other commands on this machine find the server's URL."""
    return data / "redis-url"


def configure_redis(data: Path, name: str) -> tuple[list[str], str]:
    """Write a configuration with a fresh port and password. Returns the command and the URL."""
    program = shutil.which(name) or shutil.which("redis-server")
    if program is None:
        raise InvalidInput(
            "redis-server is not installed. Install it (`apt install redis-server`, "
            "`brew install redis`), or set MASKWRIGHT_REDIS_URL to a Redis 7 server."
        )
    port, password, folder = free_port(), secrets.token_hex(24), data / "redis"
    lines = [
        "bind 127.0.0.1",
        f"port {port}",
        f"requirepass {password}",
        "appendonly yes",
        "appendfsync always",
        'save ""',
        "maxmemory-policy noeviction",
        "repl-diskless-sync-delay 0",  # a backup starts as a replica
        "loglevel warning",
    ]
    # The password goes in a file, since anyone on the machine can read a command line.
    write_durably(folder / "redis.conf", "\n".join(lines).encode())
    url = f"redis://:{password}@127.0.0.1:{port}/0"
    write_durably(address_file(data), url.encode())
    return [program, str(folder / "redis.conf"), "--dir", str(folder)], url
