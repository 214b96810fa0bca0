import io
import re
import time

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.browser.batches import Batch
from tests.browser.hands import Hands, blob, decode, rectangle
from tests.support.system import wait_for

pytestmark = pytest.mark.usefixtures("tidy_server")

TABLET = {"viewport": {"width": 820, "height": 1180}, "has_touch": True, "is_mobile": True}


def begin(page, batch, shape=(240, 320)):
    page.goto(batch.page_for("ada"))
    hands = Hands(page, shape)
    hands.wait_for_task()
    return hands


def test_a_reload_keeps_the_task_the_drawing_its_history_and_its_time(server, operator):
    batch = Batch.with_tasks(server, "draw")
    wanted = decode(batch.get("/items")["items"][0]["mask"])
    hands = begin(operator, batch)
    task = hands.task_id
    hands.press("p")
    hands.polygon(rectangle(10, 10, 50, 40))
    time.sleep(0.5)
    hands.click((270, 10), (310, 10), (310, 40), (200, 100))

    operator.reload()
    hands.wait_for_task()
    hands.press("Control+z", "Control+z", "Control+Shift+z", "p")
    hands.click((270, 40))
    hands.press("Enter")
    assert hands.task_id == task
    sent = hands.submit()

    wanted[10:40, 10:50] = wanted[10:40, 270:310] = True
    assert np.array_equal(decode(sent["mask"]), wanted)
    assert sent["seconds"] >= 0.5


def test_work_goes_on_offline_and_is_sent_once(server, operator, check_accessibility):
    batch = Batch.with_tasks(server, "box", "box")
    pictures = []
    operator.on("requestfinished", lambda got: "/display" in got.url and pictures.append(got))
    hands = begin(operator, batch)
    wait_for(lambda: operator.title() and len(pictures) == 2)

    operator.context.set_offline(True)
    first = hands.task_id
    hands.drag((80, 60), (240, 180))
    hands.press("Enter")
    expect(hands.editor).not_to_have_attribute("data-task", first)
    hands.click((70, 50), (250, 190))
    expect(operator.locator("#connection")).to_contain_text("No connection")
    check_accessibility(operator)
    hands.press("Enter")
    expect(operator.locator("#tally")).to_contain_text("2 done")
    assert batch.answers() == []

    # The tab is closed with both answers unsent, and a new one finds them.
    later = operator.context.new_page()
    operator.close()
    later.context.set_offline(False)
    later.goto(batch.page_for("ada"))
    expect(later.get_by_role("heading", name="There are no more tasks")).to_be_visible()
    boxes = sorted(answer["box"] for answer in batch.answers())
    assert boxes == [[70, 50, 180, 140], [80, 60, 160, 120]]
    assert batch.get()["spent_seconds"] == 14


@pytest.mark.slow
def test_a_task_that_is_released_meanwhile_is_loaded_ahead(server, operator):
    batch = Batch.with_tasks(server, "box", "box")
    taken = server.http.post("/v1/tasks/lease", json={"worker": "grace", "batch": batch.id}).json()
    with operator.expect_response(lambda reply: reply.status == 204):
        hands = begin(operator, batch)
    with operator.expect_request_finished(lambda got: taken["image"]["id"] in got.url):
        server.http.post(f"/v1/tasks/{taken['id']}/release", json={"lease": taken["lease"]})

    operator.context.set_offline(True)
    hands.drag((80, 60), (240, 180))
    hands.press("Enter")
    expect(hands.editor).to_have_attribute("data-task", taken["id"])


def test_the_lease_renews_itself_and_work_on_a_lost_task_is_kept(server, operator):
    batch = Batch.with_tasks(server, "box", lease_seconds=1)
    with operator.expect_response(re.compile("/renew$")) as renewal:
        hands = begin(operator, batch)
    with operator.expect_response(re.compile("/renew$")) as later_renewal:
        hands.drag((80, 60), (240, 180))
    assert later_renewal.value.json()["expires_at"] > renewal.value.json()["expires_at"]

    operator.context.set_offline(True)
    rival = {"worker": "grace", "batch": batch.id}
    task = wait_for(lambda: server.http.post("/v1/tasks/lease", json=rival).content)
    assert hands.task_id.encode() in task
    hands.press("Enter")
    operator.context.set_offline(False)

    [answer] = wait_for(batch.answers)
    assert (answer["worker"], answer["late"], answer["box"]) == ("ada", True, [80, 60, 160, 120])


def test_fingers_pinch_and_draw_on_a_tablet(server, open_page, check_accessibility):
    batch = Batch.with_tasks(server, "box")
    page = open_page(base_url=server.url, **TABLET)
    page.goto(server.signin_url())
    hands = begin(page, batch)
    x, y = hands.locate(160, 120)

    hands.touch(
        [(x - 50, y), (x + 50, y)], [(x - 75, y), (x + 75, y)], [(x - 100, y), (x + 100, y)]
    )
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()
    reach = 2 * 40 * hands.scale  # 40 image pixels, now twice as large
    hands.touch([(x - reach, y - reach)], [(x, y)], [(x + reach, y + reach)])
    check_accessibility(page)
    hands.look()
    with page.expect_response(re.compile("/answer$")):
        page.get_by_role("button", name="Submit").tap()

    [answer] = wait_for(batch.answers)
    assert answer["box"] == [120, 80, 80, 80]


def test_keys_alone_can_box_an_object_or_say_there_is_none(server, operator):
    hands = begin(operator, Batch.with_tasks(server, "box", "box"))
    step = 12 / hands.scale

    hands.press("ArrowLeft", "ArrowUp", "Space", *["ArrowRight", "ArrowDown"] * 3, "Space")
    box = hands.submit()["box"]
    assert box == pytest.approx([160 - step, 120 - step, 3 * step, 3 * step], abs=1)

    hands.wait_for_task()
    assert hands.submit("n", "Enter")["no_object"] is True


def test_one_tab_works_at_a_time_and_a_break_hands_tasks_back(server, operator):
    batch = Batch.with_tasks(server, "box")
    begin(operator, batch)

    second = operator.context.new_page()
    begin(second, batch)
    expect(operator.get_by_role("heading", name="open in another tab")).to_be_visible()

    second.get_by_role("button", name="Take a break").click()
    wait_for(lambda: batch.get()["tasks"] == {"open": 1, "leased": 0, "answered": 0})


# In the page, so that the gap stays the same on a busy machine.
ENTER_TWICE = """async () => {
    const stage = document.getElementById("stage");
    const keys = {key: "Enter", bubbles: true};
    const enter = () => stage.dispatchEvent(new KeyboardEvent("keydown", keys));
    await new Promise((shown) => {
        new MutationObserver(shown).observe(stage.parentNode, {attributeFilter: ["data-task"]});
        enter();
    });
    await new Promise((later) => setTimeout(later, 120));
    enter();
}"""


def test_a_double_press_answers_once_and_an_open_shape_is_never_sent(server, operator):
    batch = Batch.with_tasks(server, "draw", "draw")
    wanted = decode(batch.get("/items")["items"][0]["mask"])
    hands = begin(operator, batch)
    hands.press("b")
    operator.evaluate(ENTER_TWICE)
    hands.wait_for_task()
    expect(operator.locator("#tally")).to_contain_text("1 done")
    assert len(wait_for(batch.answers)) == 1

    hands.press("c")
    hands.click((140, 100), (180, 100), (160, 140))
    hands.press("b", "h", "Enter")  # with the mask hidden, Enter only shows it
    expect(operator.locator("#advice")).to_contain_text("Submit to send it")
    assert np.array_equal(decode(hands.submit()["mask"]), wanted)


def test_a_box_behind_a_stray_corner_is_shown_before_it_is_sent(server, operator):
    batch = Batch.with_tasks(server, "box")
    hands = begin(operator, batch)
    hands.drag((80, 60), (240, 180))
    hands.click((20, 20))
    hands.press("Enter")
    expect(operator.locator("#advice")).to_contain_text("Submit to send it")
    assert batch.answers() == []
    assert hands.submit()["box"] == [80, 60, 160, 120]


def test_a_phone_shows_submit_and_the_instruction_and_keys_draw_after_clear(
    server, open_page, check_accessibility
):
    instruction = "Leave out shadows and glare. " * 20 + "Keep the stalk."
    batch = Batch.with_tasks(server, "draw", instruction=instruction)
    page = open_page(base_url=server.url, has_touch=True, is_mobile=True)
    page.goto(server.signin_url())
    hands = begin(page, batch)
    for width, height in [(553, 375), (375, 553)]:
        page.set_viewport_size({"width": width, "height": height})
        for part in ("#submit", "#stage", "#read-instruction"):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
        assert page.evaluate("document.documentElement.scrollHeight") <= height
        check_accessibility(page)
    page.get_by_role("button", name="Read all").tap()
    expect(page.get_by_role("dialog")).to_contain_text(instruction)
    page.get_by_role("button", name="Close").tap()
    expect(hands.stage).to_be_focused()

    page.get_by_role("button", name="Clear everything").press("Enter")
    hands.press("p", "ArrowLeft", "Space", *["ArrowRight"] * 3, "Space", *["ArrowDown"] * 3)
    hands.press("Space", "Enter")
    side = 36 / hands.scale
    assert decode(hands.submit()["mask"]).sum() == pytest.approx(side**2 / 2, rel=0.1)


@pytest.mark.slow
def test_a_24_megapixel_photo_is_drawn_on_at_full_resolution(server, operator):
    shape, photo = (4000, 6000), io.BytesIO()
    Image.fromarray(blob()).resize(shape[::-1]).save(photo, "JPEG")
    image = server.http.post("/v1/images", files={"file": ("a.jpg", photo.getvalue())}).json()
    assert Image.open(io.BytesIO(server.http.get(image["url"]).content)).width < 6000
    batch = Batch.with_tasks(server, "draw", images=[image["id"]])
    wanted = decode(batch.get("/items")["items"][0]["mask"])
    hands = begin(operator, batch, shape)

    # Zoom in 16 times on a spot, and cut out a hole of 27 pixels by 25.
    x, y = (round(at) for at in hands.locate(3000, 2000))
    operator.mouse.move(x, y)
    for _ in range(8):
        operator.mouse.wheel(0, -200)
        operator.evaluate("new Promise(requestAnimationFrame)")
    centre_x, centre_y = hands.locate(3000, 2000)
    hands.press("c")
    for u, v in rectangle(-13, -15, 14, 10):
        zoomed = 16 * hands.scale
        operator.mouse.click(
            x + 16 * (centre_x - x) + u * zoomed, y + 16 * (centre_y - y) + v * zoomed
        )
    hands.press("Enter")

    wanted[1985:2010, 2987:3014] = False
    assert np.array_equal(decode(hands.submit()["mask"]), wanted)
