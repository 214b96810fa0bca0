import pytest

from maskwright.common.spelling import place_of

NAMES = ["", "Traffic light", "bus", "skis", "glasses", "glass"]


@pytest.mark.parametrize(
    ("name", "place"),
    [("traffic_lights", 1), ("buses", 2), ("ski", 3), ("glasses", 4), ("Glass", 5), ("s", None)],
)
def test_a_name_is_found_however_it_is_written(name, place):
    assert place_of(name, NAMES) == place
