"""Smart clicks in tasks about one object, with the real model."""

import numpy as np
import pytest
from playwright.sync_api import expect

from maskwright.common.masks.overlap import jaccard
from tests.browser.annotate import flows
from tests.browser.hands import Hands, decode

pytestmark = pytest.mark.usefixtures("tidy_server")


def test_clicks_and_handwork_go_on_from_each_other_to_the_export(server, page, check_accessibility):
    flows.draw_with_clicks(server, Hands(page, flows.SHAPE), check_accessibility)


def test_a_click_waits_through_an_outage_and_a_reload_and_is_never_sent_unseen(server, page):
    batch, hands = flows.one_object(server, "outline"), Hands(page, flows.SHAPE)
    flows.begin(hands, batch)
    page.route("**/assist", lambda route: route.abort())
    hands.click(flows.LEFT.middle)
    hands.press("p")
    hands.polygon(flows.PATCH)
    page.keyboard.press("Enter")
    expect(page.locator("#advice")).to_contain_text("waiting for the server")
    page.reload()
    expect(page.locator("#advice")).to_contain_text("waiting for the server")
    expect(page.locator("#tally")).to_contain_text("0 done")

    page.unroute("**/assist")
    sent = decode(hands.submit()["mask"])
    assert sent[flows.IN_PATCH].all()
    assert jaccard(sent & ~flows.IN_PATCH, flows.LEFT.mask) > 0.85


@pytest.mark.slow
def test_a_refused_click_leaves_the_mask_alone_and_a_click_can_give_a_box(server, page):
    batch, hands = flows.one_object(server, "box"), Hands(page, flows.SHAPE)
    flows.begin(hands, batch)
    hands.press("a")
    page.route("**/assist", lambda route: route.fulfill(status=409, json={}), times=1)
    hands.click(flows.LEFT.middle)
    expect(page.locator("#task-notice")).to_contain_text("you can draw by hand")
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()

    hands.click(flows.RIGHT.middle)
    assert np.allclose(hands.submit()["box"], flows.RIGHT.box, atol=3)
