"""The main flows in Firefox."""

import os
from pathlib import Path

import pytest

from tests.browser.annotate import flows
from tests.browser.firefox import FirefoxHands, running_firefox

pytestmark = pytest.mark.integrations


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    with running_firefox(tmp_path_factory.mktemp("firefox")) as firefox:
        yield firefox


@pytest.mark.parametrize(
    "flow",
    [flows.draw_with_clicks, flows.find_by_mouse, flows.check_by_mouse, flows.mend_by_clicks],
)
def test_from_a_link_to_the_export(tidy_server, firefox, flow):
    def keep_screenshot(page):
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(Path(folder, f"firefox-{flow.__name__}.png"))

    flow(tidy_server, FirefoxHands(firefox, flows.SHAPE), keep_screenshot)
    assert not firefox.errors
