import pytest

from tests.support.capped import Capped


@pytest.fixture
def capped(backend, client, monkeypatch):
    return Capped(backend, client, monkeypatch)
