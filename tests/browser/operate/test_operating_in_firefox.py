"""The operator's main flow in Firefox."""

import io
import os
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.browser.firefox import FirefoxHands, running_firefox
from tests.browser.operate import steps
from tests.support import discs
from tests.support.system import wait_for

pytestmark = pytest.mark.integrations


def wait_to_see(page, selector):
    wait_for(lambda: page.evaluate(f"document.querySelector({selector!r})?.checkVisibility()"))


def click(page, selector):
    wait_to_see(page, selector)
    page.evaluate(f"document.querySelector({selector!r}).scrollIntoView({{block: 'center'}})")
    area = page.area_of(selector)
    page.mouse.click(area["x"] + area["width"] / 2, area["y"] + area["height"] / 2)


def test_a_file_that_lacks_an_object_is_mended_and_exported(tidy_server, tmp_path):
    server, truth = tidy_server, discs.write_photos(tmp_path / "set", "a")
    discs.write_examples(tmp_path / "set/coco.json", {"a.png": truth["a.png"][:3]})
    with running_firefox(tmp_path) as page:
        page.goto(server.signin_url())
        page.goto(f"{server.url}/batches/new")
        page.choose_files("#files", (tmp_path / "set").iterdir())
        wait_to_see(page, "#annotations")
        click(page, "#create")
        wait_for(lambda: (newest := batches(server)) and newest[0]["counts"]["objects"] == 3)
        wait_to_see(page, ".tile .badge")
        click(page, "[name=by][value=image]")
        wait_to_see(page, "a.picture canvas[data-painted]")
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(Path(folder, "firefox-gallery.png"))
        page.goto(page.evaluate("document.querySelector('a.picture').href"))

        hands = FirefoxHands(page, discs.SHAPE)
        hands.wait_for_task()
        steps.add_by_clicks(hands, truth["a.png"][3:])
        hands.press("Enter")
        wait_for(lambda: batches(server)[0]["counts"]["objects"] == 4)
        click(page, "#export")
        click(page, "#split")
        address = page.evaluate("document.querySelector('[data-format$=yolo]').href")
        assert not page.errors
    assert address.endswith("split=80%2F20")
    [found] = steps.yolo_objects(ZipFile(io.BytesIO(server.http.get(address).content))).values()
    steps.assert_match(found, truth["a.png"], least=0.9)


def batches(server):
    return server.http.get("/v1/batches").json()["batches"]
