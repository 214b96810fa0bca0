"""The session page, worked by keyboard alone. Set SCREENSHOTS to a folder to keep each state."""

import csv
import json
import os
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from maskwright.common.masks import rle
from tests.support.players import PIXELS, TARGET, f1, truthful

SELECT, NEXT = "Enter", "Space"


def set_switches(page, **settings):
    stored = json.dumps(json.dumps({"deadSeconds": 0} | settings))
    page.add_init_script(f"localStorage['maskwright.switches'] ??= {stored}")


class Person:
    def __init__(self, page, server):
        self.page, self.server = page, server
        self.path = f"/v1{urlsplit(page.url).path}"
        self.sees("Question 1")

    @property
    def session(self):
        return self.server.http.get(self.path).json()

    def sees(self, text):
        expect(self.page.locator(".prompt")).to_contain_text(text)
        expect(self.page.locator("#panels")).to_have_attribute("aria-busy", "false")

    def press(self, key):
        self.page.keyboard.press(key)

    def hold(self, key, until):
        self.page.keyboard.down(key)
        expect(self.page.locator(".armed")).to_contain_text(until)
        self.page.keyboard.up(key)

    def answer(self):
        before = self.page.locator("#eyebrow").text_content()
        self.press(SELECT if truthful(self.session["question"]) else NEXT)
        expect(self.page.locator("#eyebrow")).not_to_have_text(before)

    def step_to(self, label, key=NEXT):
        for _ in range(12):
            if label in self.page.locator(".highlighted").text_content():
                return
            self.press(key)
        pytest.fail(f"{label} is not on offer")

    def choose(self, label):
        self.step_to(label)
        self.press(SELECT)

    def from_menu(self, label):
        self.hold(NEXT, "more")
        self.choose(label)

    def scan_to(self, label):
        """With the page's clock paused, wait for a choice to light up and press the switch."""
        self.page.clock.run_for(300)
        for _ in range(60):
            if label in "".join(self.page.locator(".highlighted").all_text_contents()):
                return self.press(SELECT)
            self.page.clock.run_for(600)
        return pytest.fail(f"{label} never lit up")

    def insist(self):
        while self.page.locator("#panels[aria-busy=false] #panel-sure").is_visible():
            self.press(SELECT)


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


def test_two_switches_practise_select_refine_and_download(visit, inspect):
    person = visit(longSeconds=0.4)
    inspect(person.page, "first")
    person.from_menu("Practice round")
    person.sees("Trial 1 of 12")
    inspect(person.page, "practice")
    while person.session["state"] == "asking":
        person.answer()
    person.sees("Your object is selected")
    assert person.session["outcome"] == "confirmed"
    inspect(person.page, "done")

    rough = f1(person.session)
    person.choose("Improve the edges")
    inspect(person.page, "finish")
    person.choose("Fit it by colour")
    person.sees("Your object is selected")
    assert f1(person.session) > rough
    mask, files = rle.decode(person.session["estimate"]["mask"]), []
    for label in ("Download the mask", "Download the cut-out"):
        with person.page.expect_download() as download:
            person.choose(label)
        files.append(np.asarray(Image.open(download.value.path())))
        person.sees("Your object is selected")
    np.testing.assert_array_equal(files[0], mask * 255)
    assert np.count_nonzero(files[1][..., 3]) == mask.sum()


def test_step_and_select_reaches_every_command_and_one_slip_is_no_confirmation(visit, inspect):
    person = visit(mode="step", error_rate=0.25)

    def from_menu(label):
        person.choose("more")
        person.choose(label)

    for number, label in enumerate(["No", "Yes"], start=2):
        person.choose(label)
        person.sees(f"Question {number}")
    from_menu("Undo")
    person.sees("Question 2")
    assert person.session["answers"] == 1

    from_menu("Start over")
    person.choose("Yes")
    person.sees("2 of 3")
    inspect(person.page, "sure")
    person.choose("No")
    person.sees("Question 2")
    from_menu("Start over")
    person.insist()
    person.sees("Question 1")
    assert person.session["answers"] == 0

    from_menu("Give up")
    person.insist()
    person.sees("You gave up")
    person.choose("Undo")
    person.sees("Question 1")
    person.choose("more")
    inspect(person.page, "menu")
    person.choose("Accept")
    person.choose("Keep it as it is")
    person.sees("Your object is selected")


def test_one_switch_by_the_length_of_a_press_with_hold_and_dead_times(visit):
    person = visit(mode="press", holdSeconds=0.3, deadSeconds=2, longSeconds=1)
    clock, keyboard = person.page.clock, person.page.keyboard
    clock.install(time=0)
    clock.pause_at(3600)

    def press_for(milliseconds, then_rest=2100):
        keyboard.down(NEXT)
        clock.run_for(milliseconds)
        keyboard.down(NEXT)  # the keyboard's own repeat
        keyboard.up(NEXT)
        clock.run_for(then_rest)

    press_for(200)
    press_for(1500, then_rest=0)
    person.sees("Question 2")
    assert person.session["last_answer"] == 1
    press_for(1500)
    press_for(500)
    person.sees("Question 3")
    assert (person.session["answers"], person.session["last_answer"]) == (2, 0)
    press_for(60_000)
    person.sees("Menu")
    press_for(500)
    press_for(1500)
    person.sees("Question 2")
    assert person.session["answers"] == 1


def test_scanning_selects_rests_and_resumes_with_a_remapped_key(visit, inspect):
    person = visit()
    page = person.page
    page.clock.install(time=0)
    for key in ["Tab", "Enter", "ArrowUp", "Tab", "Enter", "j"]:
        person.press(key)
    expect(page.locator("#remap-select")).to_have_text("J")
    inspect(page, "settings")
    page.clock.pause_at(3600)
    person.press("Escape")
    expect(page.locator(".highlighted")).to_contain_text("Yes")

    page.clock.run_for(60_000)
    expect(page.locator("#switch-help")).to_contain_text("resting")
    person.press("j")
    page.clock.run_for(1300)
    expect(page.locator(".highlighted")).to_contain_text("No")
    person.press("j")
    person.sees("Question 2")
    assert (person.session["answers"], person.session["last_answer"]) == (1, 0)
    page.reload()
    expect(page.locator("#switch-help")).to_contain_text("Press J")


def test_the_page_follows_another_device_and_resumes_after_a_lost_connection(
    visit, server, inspect
):
    person = visit(viewport={"width": 320, "height": 640})
    page = person.page
    server.http.post(f"{person.path}/answers", json={"question": 1, "p_yes": 0.8})
    person.sees("Question 2")
    expect(page.locator("#status")).to_have_text("Last answer: yes (80% sure)")
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    inspect(page, "phone")

    page.context.set_offline(True)
    person.press(NEXT)
    expect(page.locator("#connection")).to_contain_text("Reconnecting")
    page.context.set_offline(False)
    person.sees("Question 3")
    page.reload()
    person.sees("Question 3")

    for key in ["Tab", "Tab", "Space"]:  # a focused button keeps its usual keys
        person.press(key)
    person.sees("Question 4")
    assert person.session["last_answer"] == 1

    server.http.delete(person.path)
    expect(page.locator("h1")).to_have_text("This session cannot be opened")
    inspect(page, "gone")


@pytest.mark.parametrize("way_in", ["tap", "hold"])
def test_a_newcomer_with_only_enter_reaches_scanning_and_its_speed(visit, inspect, way_in):
    person = visit(is_new=True)
    if way_in == "tap":
        person.scan_to("Only one switch?")
    else:
        person.page.keyboard.down(SELECT)
        person.page.clock.run_for(2000)
        person.page.keyboard.up(SELECT)
        person.scan_to("Switches and speed")
    person.sees("A scan step is 1.2 s")
    person.scan_to("Slower")
    person.sees("A scan step is 1.56 s")
    person.scan_to("scanning")
    person.scan_to("No")
    person.sees("Question 2")
    assert (person.session["answers"], person.session["last_answer"]) == (1, 0)


def test_a_link_carries_the_mode_and_a_second_press_answers_nothing(visit, server):
    person = visit(is_new=True)
    link = server.http.post(f"{person.path}/links", json={"mode": "scan"}).json()
    person.page.goto(link["url"].replace("#", "&scanSeconds=0.7#"))
    person.sees("Question 1")
    person.page.clock.run_for(800)
    person.press(SELECT)
    person.sees("Question 2")
    person.page.clock.run_for(600)
    person.press(SELECT)
    person.scan_to("No")
    person.sees("Question 3")
    assert (person.session["answers"], person.session["last_answer"]) == (2, 0)


def test_mouse_buttons_are_switches_wherever_the_pointer_rests(visit):
    person = visit(select="Mouse0", next="Mouse2")
    place = person.page.locator("[data-action=no]").bounding_box()
    for count, (button, answer) in enumerate([("left", 1), ("right", 0), ("left", 1)], start=1):
        person.page.mouse.click(place["x"] + 9, place["y"] + 9, button=button)
        person.sees(f"Question {count + 1}")
        assert (person.session["answers"], person.session["last_answer"]) == (count, answer)


def test_the_question_and_each_choice_are_in_view_on_small_screens(visit, inspect):
    person = visit(mode="step")
    for width, height in [(844, 390), (640, 400), (360, 640)]:
        person.page.set_viewport_size({"width": width, "height": height})
        person.choose("more")
        person.step_to("Switches and speed")
        for step in ("menu", "question"):
            for part in ("h1", "#zoom", ".highlighted"):
                expect(person.page.locator(part)).to_be_in_viewport(ratio=0.99)
            assert person.page.locator("#zoom").bounding_box()["height"] > 0.3 * height
            if step == "menu":
                person.choose("Back")
        inspect(person.page, f"{width}x{height}")


def test_a_renewed_link_opens_in_the_tab_of_a_closed_one(visit, server):
    person = visit()
    server.http.delete(f"{person.path}/links")
    expect(person.page.locator("#advice")).to_contain_text("revoked")
    person.page.goto(server.http.post(f"{person.path}/links", json={}).json()["url"])
    person.sees("Question 1")


def test_later_ellipses_are_drawn_letter_by_letter(visit, inspect):
    person = visit(lexicon="ellipse-low")
    for _ in range(17):
        is_later = person.session["question"]["letters"] <= [5, 13, 3, 6, 4]
        before = person.session["answers"]
        person.press(SELECT if is_later else NEXT)
        person.sees(f"Question {before + 2}")
    row, column, *_ = person.session["question"]["letters"]

    def brightness(rows_down, columns_across):
        return person.page.locator("#zoom").evaluate(
            """(canvas, [x, y]) => {
                const scale = Math.min(canvas.width / 160, canvas.height / 120);
                const left = canvas.width / 2 + (x - 80) * scale;
                const top = canvas.height / 2 + (y - 60) * scale;
                return canvas.getContext("2d").getImageData(left, top, 1, 1).data[1];
            }""",
            [(column + columns_across + 0.5) * 8, (row + rows_down + 0.5) * 8],
        )

    background = PIXELS[0, 0, 1]
    assert max(brightness(-1, 6), brightness(0, -9)) < background
    assert min(brightness(1, -9), brightness(0, 6)) > background
    expect(person.page.locator("#order .yes")).to_contain_text("lowerright")
    inspect(person.page, "order")
    person.page.set_viewport_size({"width": 390, "height": 844})
    inspect(person.page, "order-phone")
    person.page.set_viewport_size({"width": 844, "height": 390})
    for part in ("h1", "#zoom", "#panel-question .pair", "#order"):
        expect(person.page.locator(part)).to_be_in_viewport(ratio=0.99)
    inspect(person.page, "order-sideways")


def test_a_hinted_object_and_another_are_kept_by_category_and_downloaded(visit, inspect):
    wanted = {"hint": {"box": [78, 27, 60, 38]}, "categories": ["<i>cup", "plate"]}
    person = visit(lexicon="objects", error_rate=0, wanted=wanted)
    person.sees("Is the highlighted area your object?")
    pink = """(canvas) => {
        const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        return data.some((red, i) => red === 255 && data[i + 1] === 138 && data[i + 2] === 216);
    }"""
    assert person.page.locator("#zoom").evaluate(pink)
    inspect(person.page, "hint")
    person.answer()
    person.answer()
    person.choose("Select another object")
    person.choose("<i>cup")
    person.sees("Question 1 · Object 2")
    inspect(person.page, "another")
    person.from_menu("Give up")
    person.insist()
    person.sees("You selected 1 object")

    files = []
    for label in ("Download all the objects", "trial log as CSV"):
        with person.page.expect_download() as download:
            person.choose(label)
        files.append(download.value.path().read_text())
        person.sees("You selected 1 object")
    coco = json.loads(files[0])
    (annotation,) = coco["annotations"]
    assert {"id": annotation["category_id"], "name": "<i>cup"}.items() <= coco["categories"][
        0
    ].items()
    assert TARGET.f1(rle.decode(annotation["segmentation"])) > 0.9
    kinds = [row["kind"] for row in csv.DictReader(files[1].splitlines())]
    assert kinds == ["confirm", "control", "", ""]


def test_the_list_says_what_each_session_is_and_deletes_its_image(operator, server, inspect):
    image = server.upload(PIXELS, "<b>harbour.png")
    session = server.http.post("/v1/sessions", json={"image": image, "lexicon": "geometry"}).json()
    server.http.post(f"/v1/sessions/{session['id']}/give-up", json={"question": 1})
    operator.goto("/sessions")
    row = operator.get_by_role("row", name="<b>harbour.png")
    expect(row).to_contain_text("About regionsGiven up")
    expect(row.locator("img")).not_to_have_js_property("naturalWidth", 0)
    inspect(operator, "list")
    row.get_by_role("button", name="Delete").click()
    operator.locator("#confirm-yes").click()
    expect(row).to_have_count(0)
    assert server.http.get(f"/v1/images/{image}").status_code == 404


def test_the_operator_needs_no_link_and_a_stranger_sees_nothing(page, server):
    body = {"image": server.upload(PIXELS), "lexicon": "ellipse-low"}
    address = f"{server.url}/sessions/{server.http.post('/v1/sessions', json=body).json()['id']}"
    page.goto(address)
    expect(page.locator("h1")).to_have_text("This session cannot be opened")
    page.goto(server.signin_url())
    page.goto(address)
    expect(page.locator("h1")).to_have_text("Is your ellipse this one or a later one?")


@pytest.mark.slow
def test_a_crowd_worker_goes_from_task_to_task_by_switch(page, server, inspect):
    images = [server.upload(PIXELS) for _ in range(2)]
    wanted = {
        "images": images,
        "budget": {"share": 1},
        "strategy": "fine",
        "instruction": "The red one",
    }
    wanted["hints"] = {images[0]: {"point": [108, 46]}, images[1]: {"box": [75, 25, 66, 42]}}
    batch = f"/v1/batches/{server.http.post('/v1/batches', json=wanted).json()['id']}"
    link = server.http.post(f"{batch}/links", json={}).json()
    set_switches(page)
    page.goto(f"{link['url']}?{link['worker_parameter']}=ana")
    page.locator("#use-switches").click()
    for _ in images:
        page.wait_for_url("**/sessions/*")
        person = Person(page, server)
        person.sees("The red one")
        person.sees("pink mark")
        person.from_menu("Accept")
        person.choose("Keep it as it is")
        person.sees("cannot be taken back")
        person.insist()
        person.sees("Your answer has been received")
        inspect(page, "task")
        person.choose("Next task")
        page.wait_for_url("**/work/*")
    assert server.http.get(batch).json()["tasks"]["answered"] == 2


def test_a_session_works_where_the_browser_blocks_storage(visit):
    page = visit().page
    page.add_init_script(
        "for (const way of ['getItem', 'setItem']) Storage.prototype[way] = () => { throw Error() }"
    )
    page.reload()
    expect(page.locator("#eyebrow")).to_contain_text("Question 1")
