import pytest

from tests.support.objects import Objects


@pytest.fixture
def rig(backend, client, monkeypatch):
    return Objects(backend, client, monkeypatch)
