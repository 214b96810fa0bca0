"""The session page, from opening its link to downloading what was selected."""

import csv
import json

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from maskwright.common.masks import rle
from tests.browser.session.person import NEXT, SELECT
from tests.support.players import PIXELS, TARGET, f1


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
    assert np.count_nonzero(files[1][..., 3] >= 128) == mask.sum()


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


def test_after_a_list_was_worked_by_tab_the_key_for_no_still_says_no(visit):
    person = visit()
    person.page.get_by_role("button", name="Undo, finish and more").focus()
    person.press("Enter")
    expect(person.page.get_by_role("button", name="Back to the question")).to_be_focused()
    person.press("Enter")
    person.sees("Question 1")
    person.press(NEXT)
    person.sees("Question 2")
    assert person.session["last_answer"] == 0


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


def test_the_operator_needs_no_link_and_a_stranger_sees_nothing(page, server):
    body = {"image": server.upload(PIXELS), "lexicon": "ellipse-low"}
    address = f"{server.url}/sessions/{server.http.post('/v1/sessions', json=body).json()['id']}"
    page.goto(address)
    expect(page.locator("h1")).to_have_text("This session cannot be opened")
    page.goto(server.signin_url())
    page.goto(address)
    expect(page.locator("h1")).to_have_text("Is your ellipse this one or a later one?")
