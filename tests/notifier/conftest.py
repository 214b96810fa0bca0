import pytest

from maskwright.common.webhooks import addresses
from tests.support.receiver import receiving


@pytest.fixture(autouse=True)
def lookups(monkeypatch):
    """Every name stands for loopback, where the tests' own receiver is."""
    names = []
    monkeypatch.setattr(addresses, "resolve", lambda name: names.append(name) or ["127.0.0.1"])
    return names


@pytest.fixture
def receiver():
    with receiving() as receiver:
        yield receiver
