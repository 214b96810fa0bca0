"""The rule on addresses: public ones, and those private ones that the settings name."""

import socket
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from ..errors import InvalidInput, MaskwrightError
from ..hosts import HostRule

Address = IPv4Address | IPv6Address

_INTERNET_V6 = ip_network("2000::/3")
_TRANSLATED_V4 = ip_network("64:ff9b::/96")
# Some or all Pythons take these for global.
_NOT_PUBLIC = [
    ip_network(network)
    for network in ("168.63.129.16/32", "192.0.0.0/24", "192.88.99.0/24", "2001::/23", "2002::/16")
]


class Unresolved(MaskwrightError):
    """The name has no address, perhaps only for now."""


def resolve(host: str) -> list[str]:
    return [str(found[4][0]) for found in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


def is_public(address: Address) -> bool:
    if address in _TRANSLATED_V4:
        return is_public(IPv4Address(address.packed[-4:]))
    if address.version == 6 and address not in _INTERNET_V6:
        return False
    is_special = address.is_multicast or any(address in network for network in _NOT_PUBLIC)
    return address.is_global and not is_special


def permitted_addresses(host: str, port: int, allowed: Sequence[HostRule]) -> list[Address]:
    """Connect to these and not to the name, which may resolve otherwise the next time."""
    try:
        addresses = [_plain(ip_address(found)) for found in dict.fromkeys(resolve(host))]
    except (OSError, UnicodeError):
        raise Unresolved(f"The name {host} could not be resolved.") from None
    for address in addresses:
        if not (is_public(address) or any(rule.covers(host, address, port) for rule in allowed)):
            raise InvalidInput(
                f"{host} is not a public address. To call it, add it to MASKWRIGHT_WEBHOOK_ALLOW "
                "on the server.",
                code="private_address",
            )
    return addresses


def _plain(address: Address) -> Address:
    return (address.ipv4_mapped if isinstance(address, IPv6Address) else None) or address
