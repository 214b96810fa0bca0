import pytest

from tests.support.studio import running_studio


@pytest.fixture(scope="session")
def real_studio(tmp_path_factory):
    with running_studio(tmp_path_factory.mktemp("studio")) as studio:
        yield studio
