import os
from pathlib import Path

import pytest

from tests.browser.session.person import Person, set_switches
from tests.support.players import PIXELS


@pytest.fixture
def visit(open_page, server):
    def visit(
        viewport=None, error_rate=None, lexicon="geometry", is_new=False, wanted=(), **settings
    ):
        body = {"image": server.upload(PIXELS), "lexicon": lexicon, "error_rate": error_rate}
        session = (
            server.http.post("/v1/sessions", json=body | dict(wanted)).raise_for_status().json()
        )
        options = {"viewport": viewport} if viewport else {}
        page = open_page(reduced_motion="reduce", **options)
        if is_new:
            page.clock.install(time=0)
            page.clock.pause_at(3600)
        else:
            set_switches(page, **settings)
        page.goto(session["link"]["url"])
        return Person(page, server)

    return visit


@pytest.fixture
def inspect(check_accessibility):
    def inspect(page, name):
        check_accessibility(page)
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(folder) / f"session-{name}.png", full_page=True)

    return inspect
