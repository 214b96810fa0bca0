"""The ways to work the session page by switch, and their settings."""

import pytest
from playwright.sync_api import expect

from tests.browser.session.person import NEXT, SELECT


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


@pytest.mark.parametrize("way_in", ["tap", "hold"])
def test_a_newcomer_with_only_enter_reaches_scanning_and_its_speed(visit, way_in):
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


def test_a_session_works_where_the_browser_blocks_storage(visit):
    page = visit().page
    page.add_init_script(
        "for (const way of ['getItem', 'setItem']) Storage.prototype[way] = () => { throw Error() }"
    )
    page.reload()
    expect(page.locator("#eyebrow")).to_contain_text("Question 1")
