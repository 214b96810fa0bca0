import pytest

from tests.support.batch_rig import Rig


@pytest.fixture
def rig(backend, client):
    return Rig(backend, client)
