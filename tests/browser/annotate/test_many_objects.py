"""The `find`, `check` and `click` screens, from the real server's task to its export."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser.annotate import flows
from tests.browser.annotate.flows import GHOST, LEFT, MISLABELLED, MISSING, RIGHT
from tests.browser.hands import Hands, rectangle
from tests.support.system import wait_for

pytestmark = pytest.mark.usefixtures("tidy_server")

PHONE = {"viewport": {"width": 390, "height": 700}, "has_touch": True, "is_mobile": True}


def fits_small_screens(page, check_accessibility):
    for width, height in [(553, 375), (375, 553), (390, 700)]:
        page.set_viewport_size({"width": width, "height": height})
        for part in ("#submit", "#undo", "#advice"):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
        assert page.evaluate("document.documentElement.scrollHeight") <= height
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate("advice.scrollHeight <= advice.clientHeight + 1")
        check_accessibility(page)


def test_a_find_by_mouse_is_charged_what_the_page_counted(server, page, check_accessibility):
    left = []

    def inspect(page):
        check_accessibility(page)
        expect(page.locator("#count")).to_have_text("9 objects")
        left.append(page.evaluate("(bar => bar.max - bar.value)(window['allowance-left'])"))

    batch = flows.find_by_mouse(server, Hands(page, flows.SHAPE), inspect)
    actions = 7 * 3 + 7  # seven clicks and a box
    assert actions <= left[0] < actions + 3  # it is shown in whole clicks
    assert batch.get()["spent_seconds"] == 5 + 6 * 0.5 + actions


def test_a_check_by_mouse(server, page, check_accessibility):
    flows.check_by_mouse(server, Hands(page, flows.SHAPE), check_accessibility)


@pytest.mark.slow
def test_a_click_task_is_charged_by_the_click(server, page, check_accessibility):
    def inspect(page):
        expect(page.locator("#allowance")).to_contain_text("4 clicks left")
        check_accessibility(page)

    batch = flows.mend_by_clicks(server, Hands(page, flows.SHAPE), inspect)
    assert batch.get()["spent_seconds"] == 3


@pytest.mark.slow
def test_a_find_by_touch(server, open_page, check_accessibility):
    batch, page = flows.field_with_errors(server), open_page(**PHONE)
    hands = Hands(page, flows.SHAPE)
    flows.begin(hands, batch)

    def touch(*path, seconds=0):
        hands.touch(*[[hands.locate(*point)] for point in path], seconds=seconds)

    touch(GHOST.middle, seconds=0.6)
    touch((128, 108), (150, 130), (172, 152))
    page.get_by_role("button", name="green").tap()  # for the next object, and not the boxed one
    touch(MISSING.middle)
    touch(MISLABELLED.middle)
    fits_small_screens(page, check_accessibility)
    page.get_by_role("button", name="green").tap()
    page.get_by_role("button", name="Split").tap()
    for x in (45, 185):
        touch((x, 65), (x, 85), (x, 105))
    hands.look()
    page.get_by_role("button", name="Submit", exact=True).tap()
    flows.assert_exports(batch, flows.FIELD)


@pytest.mark.slow
def test_a_find_by_keys_alone(server, page):
    marked = [("red", disc.mask) for disc in (MISLABELLED, GHOST)]
    batch = flows.annotated(server, [MISLABELLED, MISSING], marked, "find")
    hands = Hands(page, flows.SHAPE)
    flows.begin(hands, batch)
    hands.press("j", "2", "j")
    expect(page.locator("#advice")).to_contain_text("Selected: red")
    steps = round((MISSING.middle[0] - GHOST.middle[0]) * hands.scale / 12)
    hands.press("Delete", *["ArrowRight"] * steps, "Space", "Enter")
    flows.assert_exports(batch, [MISLABELLED, MISSING])


@pytest.mark.slow
def test_objects_are_mended_and_given_one_of_many_classes_within_a_view(
    server, page, check_accessibility
):
    names = [f"class {letter}" for letter in "abcdefghij"] + ["red", "green"]
    marked = [("class a", mask) for mask in (LEFT.mask, flows.half_of(MISLABELLED), GHOST.mask)]
    batch = flows.annotated(server, [LEFT, MISLABELLED, RIGHT], marked, "find", names)

    def narrow(route):
        reply = route.fetch()
        route.fulfill(response=reply, json=reply.json() | {"view": [0, 0, 150, 160]})

    page.route("**/lease", narrow, times=1)
    hands = Hands(page, (160, 150))  # the view is what is fitted to the screen
    flows.begin(hands, batch)
    hands.click(RIGHT.middle)
    expect(page.locator("#task-notice")).to_contain_text("Only the bright part")
    hands.click((85, 40))
    with hands.holding("Shift"):
        hands.click((104, 40))
    hands.press("1", "2")
    hands.click(LEFT.middle)
    hands.press("/", "r", "Escape")
    expect(hands.stage).to_be_focused()
    hands.press("e")
    hands.drag((40, 10), (40, 30))
    for x in range(28, 54, 4):  # rubbing an object out removes it
        hands.drag((x, 115), (x, 145))
    hands.press("b")
    hands.drag((120, 100), (120, 140))
    hands.look()
    check_accessibility(page)
    hands.press("Enter")

    wait_for(lambda: batch.get(f"/images/{batch.images[0]}")["finds"])
    found = sorted(flows.exported(batch), key=lambda each: np.argwhere(each[1])[:, 1].mean())
    assert [name for name, _ in found] == ["red", "green", "red"]
    notched, grown, painted = (mask for _, mask in found)
    assert np.array_equal(notched[36:], LEFT.mask[36:])
    assert (notched[26, 40], grown[40, 105], painted[120, 120]) == (False, True, True)


@pytest.mark.slow
def test_a_find_is_done_offline_by_hand_past_its_allowance_and_says_that_more_is_left(server, page):
    batch, hands = flows.field_with_errors(server), Hands(page, flows.SHAPE)
    flows.begin(hands, batch)
    page.context.set_offline(True)
    hands.press("p")
    for left in range(80, 220, 20):
        hands.polygon(rectangle(left, 140, left + 12, 152))
    expect(page.locator("#allowance")).to_contain_text("0 clicks left")
    expect(page.locator("#task-notice")).to_contain_text("kept, but not paid for")
    hands.look()
    hands.press("u")
    expect(page.locator("#tally")).to_contain_text("1 done")
    page.context.set_offline(False)

    [find] = wait_for(lambda: batch.get(f"/images/{batch.images[0]}")["finds"])
    assert (find["added"], find["unfinished"]) == (7, True)
    assert [mask.sum() for _, mask in flows.exported(batch)].count(144) == 7


@pytest.mark.slow
def test_a_check_on_a_phone_is_sent_only_when_every_crop_has_been_on_screen(
    server, open_page, check_accessibility
):
    discs = [flows.Disc("red", (20 + 40 * x, 20 + 40 * y), 12) for x in range(6) for y in range(4)]
    batch = flows.annotated(server, discs, [("red", disc.mask) for disc in discs], "check")
    page = open_page(**PHONE)
    page.goto(f"{batch.post('/links')['url']}?worker=ada")
    crops, hands = page.locator(".crop"), Hands(page)
    expect(crops).to_have_count(24)
    crops.first.tap()
    crops.first.tap()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("p")
    fits_small_screens(page, check_accessibility)
    wrong, poor = (crops.nth(n).get_attribute("data-object") for n in range(2))

    page.get_by_role("button", name="Submit").tap()
    expect(crops.last).to_be_in_viewport()
    expect(page.locator("#tally")).to_contain_text("0 done")
    verdicts = hands.submit()["verdicts"]
    assert (verdicts.pop(wrong), verdicts.pop(poor)) == ("wrong", "poor")
    assert list(verdicts.values()) == ["good"] * 22
    wait_for(lambda: len(flows.exported(batch)) == 23)
