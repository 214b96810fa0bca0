"""Hosts as a setting names them: a name, an address or a network, with or without a port."""

import re
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_network

_WITH_PORT = re.compile(r"(?:\[(.+)\]|([^:]+))(?::([0-9]{1,5}))?")
_NAME = re.compile(r"([a-z0-9_-]+\.)*[a-z_][a-z0-9_-]*")


@dataclass(frozen=True)
class HostRule:
    host: str | IPv4Network | IPv6Network
    port: int | None = None

    def covers(self, name: str, address: IPv4Address | IPv6Address, port: int) -> bool:
        is_host = name == self.host if isinstance(self.host, str) else address in self.host
        return is_host and self.port in (None, port)


def parse_hosts(text: str) -> list[HostRule]:
    return [_rule(entry) for entry in text.lower().replace(",", " ").split()]


def _rule(entry: str) -> HostRule:
    parts = _WITH_PORT.fullmatch(entry)
    host, port = (parts[1] or parts[2], parts[3]) if parts else (entry, None)
    try:
        named = host if _NAME.fullmatch(host) else ip_network(host)
    except ValueError:
        raise ValueError(f"{entry!r} is not like ci.lab, 127.0.0.1:9000 or 10.1.0.0/16") from None
    return HostRule(named, int(port) if port else None)
