import time
from types import SimpleNamespace

import pytest

from maskwright.clients.label_studio import bridge
from tests.clients.label_studio.job import Job
from tests.clients.label_studio.stand_in import StandIn
from tests.support.batch_rig import Rig
from tests.support.studio import running_studio


@pytest.fixture(scope="session")
def real_studio(tmp_path_factory):
    with running_studio(tmp_path_factory.mktemp("studio")) as studio:
        yield studio


@pytest.fixture(params=["stand-in", pytest.param("real", marks=pytest.mark.integrations)])
def job(request, backend, client):
    studio = StandIn() if request.param == "stand-in" else request.getfixturevalue("real_studio")
    return Job(Rig(backend, client), studio)


@pytest.fixture
def offline_job(backend, client):
    return Job(Rig(backend, client), StandIn())


@pytest.fixture
def clock(monkeypatch):
    """The bridge's own. Add to `ahead` to move it on."""
    clock = SimpleNamespace(ahead=0, sleep=lambda seconds: None)
    clock.time = lambda: time.time() + clock.ahead
    monkeypatch.setattr(bridge, "time", clock)
    return clock
