import os

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
for variable in [name for name in os.environ if name.startswith("MASKWRIGHT_")]:
    del os.environ[variable]

import pytest  # noqa: E402

from maskwright.common.backend import Backend  # noqa: E402
from maskwright.common.settings import Settings  # noqa: E402
from maskwright.server.data_folder import open_storage  # noqa: E402
from tests.support.system import TOKEN, running_server  # noqa: E402


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    """A private, real Redis."""
    with open_storage(Settings(data=tmp_path_factory.mktemp("redis"))) as (_, backend):
        backend.redis.config_set("appendfsync", "no")
        yield backend.settings.redis_url.get_secret_value()


@pytest.fixture(scope="session", autouse=True)
def own_settings_folder(tmp_path_factory):
    """So that `submit` keeps its journals out of the user's home."""
    os.environ["XDG_CONFIG_HOME"] = str(tmp_path_factory.mktemp("config"))


@pytest.fixture
def backend(redis_url, tmp_path):
    """Empty storage with no workers. `tests.system.run_jobs` does their work in this process."""
    backend = Backend(Settings(redis_url=redis_url, data=tmp_path / "data", token=TOKEN))
    backend.redis.flushall()
    backend.open()
    yield backend
    backend.metrics.flush()
    backend.broker.app.close()
    backend.redis.connection_pool.disconnect()


@pytest.fixture
def app(backend):
    from maskwright.gateway.app import create_app

    return create_app(backend)


@pytest.fixture
def client(app):
    """Flask's test client, with the admin token."""
    client = app.test_client()
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {TOKEN}"
    return client


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """A real `maskwright serve`, shared by all tests."""
    with running_server(tmp_path_factory.mktemp("server")) as server:
        yield server
