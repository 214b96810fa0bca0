"""Which machines may answer.

LSL has no authentication, and a stream's host name is only what it claims. So a stream that a
search finds is asked for again at each admitted address, and read from there or not at all.
"""

import socket
from collections.abc import Iterable
from contextlib import suppress
from xml.etree import ElementTree

from ...common.errors import InvalidInput

_REPLY_SECONDS = 5.0
_THIS_MACHINE = ("127.0.0.1", "::1")


class Senders:
    """This machine, and the named hosts."""

    def __init__(self, hosts: Iterable[str] = ()) -> None:
        self._addresses = [*_THIS_MACHINE, *(each for host in hosts for each in _resolve(host))]

    def locate(self, description: str) -> str | None:
        """A stream's XML as an admitted machine gives it, with that address. None if none does."""
        found = ElementTree.fromstring(description)
        for address in self._addresses:
            version = "v6" if ":" in address else "v4"
            with suppress(OSError, ValueError, OverflowError, ElementTree.ParseError):
                port = int(found.findtext(f"{version}data_port", ""))
                own = _ask(address, port) if port else None
                if own is not None and own.findtext("uid") == found.findtext("uid"):
                    for field in own.findall("v4address") + own.findall("v6address"):
                        field.text = address if field.tag.startswith(version) else None
                    return ElementTree.tostring(own, "unicode")
        return None


def _ask(address: str, port: int) -> ElementTree.Element:
    with socket.create_connection((address, port), _REPLY_SECONDS) as connection:
        connection.sendall(b"LSL:fullinfo\r\n")
        with connection.makefile("rb") as reply:
            return ElementTree.parse(reply).getroot()


def _resolve(host: str) -> list[str]:
    try:
        return sorted({str(found[4][0]) for found in socket.getaddrinfo(host, None)})
    except (OSError, UnicodeError):
        raise InvalidInput(f"No address was found for the host {host!r}.") from None
