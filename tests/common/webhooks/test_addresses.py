"""The rule alone. Nothing here resolves a name or opens a connection."""

import socket

import pytest

from maskwright.common.errors import InvalidInput
from maskwright.common.hosts import parse_hosts
from maskwright.common.settings import Settings
from maskwright.common.webhooks import addresses

PRIVATE = """
    0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 127.0.0.1 127.255.255.254 169.254.169.254 168.63.129.16
    172.16.0.1 192.0.0.192 192.168.1.1 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255
    :: ::1 ::127.0.0.1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2001::1 2001:db8::1
    2002:7f00:1::1 fc00::1 fd00:ec2::254 fe80::1 fe80::1%eth0 fec0::1 ff0e::1
""".split()  # noqa: SIM905
PUBLIC = ["93.184.216.34", "172.32.0.1", "2606:2800::1", "::ffff:93.1.1.1", "64:ff9b::93.1.1.1"]


@pytest.fixture
def is_permitted(monkeypatch):
    def is_permitted(*found, name="hooks.test", port=443, allow=""):
        monkeypatch.setattr(addresses, "resolve", lambda _: found)
        try:
            return len(addresses.permitted_addresses(name, port, parse_hosts(allow))) == len(found)
        except InvalidInput:
            return False

    return is_permitted


def test_only_public_addresses_are_permitted(is_permitted):
    assert list(filter(is_permitted, PRIVATE + PUBLIC)) == PUBLIC


def test_one_private_address_among_a_names_spoils_it(is_permitted):
    assert is_permitted(*PUBLIC)
    assert not is_permitted(*PUBLIC, "10.0.0.1")


@pytest.mark.parametrize(
    ("allow", "permitted"),
    [
        ("10.0.0.1", ["10.0.0.1", "::ffff:10.0.0.1"]),
        ("10.0.0.1:443, [::1]:443", ["10.0.0.1", "::1", "::ffff:10.0.0.1"]),
        ("10.0.0.1:80 [::1]:80 hooks.test:80 other.test s.test", []),
        ("172.16.0.0/12,fd00::/8", ["172.16.0.1", "fd00:ec2::254"]),
        ("HOOKS.test", PRIVATE),
    ],
)
def test_the_setting_allows_what_it_names_and_no_more(is_permitted, allow, permitted):
    assert [each for each in PRIVATE if is_permitted(each, allow=allow)] == permitted


@pytest.mark.parametrize("allow", ["*", "http://ci.lab", "10.0.0.1/8", "1", "10.0.0.256", "a:b"])
def test_a_setting_that_names_no_host_stops_the_start(allow):
    with pytest.raises(InvalidInput, match="MASKWRIGHT_WEBHOOK_ALLOW"):
        Settings(webhook_allow=allow)


def test_a_name_with_no_address_is_told_from_a_private_one(monkeypatch):
    def fail(_):
        raise socket.gaierror

    monkeypatch.setattr(addresses, "resolve", fail)
    with pytest.raises(addresses.Unresolved):
        addresses.permitted_addresses("hooks.test", 443, [])
