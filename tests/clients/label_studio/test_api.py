import pytest

from maskwright.clients.label_studio.api import LabelStudio
from maskwright.clients.label_studio.bridge import open_project
from maskwright.common.errors import InvalidInput
from tests.clients.label_studio.stand_in import StandIn
from tests.support.studio import LEGACY_TOKEN


def connect(release):
    studio = StandIn()
    studio.release = release
    return LabelStudio(studio.url, LEGACY_TOKEN, transport=studio.transport)


@pytest.mark.parametrize("release", ["1.21.0", "1.9.2.post0", "0.9.1"])
def test_an_old_label_studio_is_refused_before_a_project_is_made(release):
    studio = connect(release)
    with pytest.raises(InvalidInput, match=f"Label Studio {release}.*needs 1.22"):
        open_project(studio, {"id": "b"})
    assert studio.call("GET", "/api/projects/")["results"] == []


@pytest.mark.parametrize("release", ["1.22.0", "1.100.0.dev0", "2.0.0"])
def test_a_later_one_is_used(release):
    assert list(connect(release).projects()) == []
