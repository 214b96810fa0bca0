"""Crowd work by switch: from a link, through each task's session, to the completion code."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from maskwright.common.masks import rle
from maskwright.common.masks.overlap import jaccard
from tests.browser.annotate import flows
from tests.browser.annotate.flows import GHOST, LEFT, RIGHT
from tests.browser.batches import Batch
from tests.browser.hands import Hands, decode
from tests.browser.session.person import NEXT, SELECT, Person, set_switches
from tests.support.players import PIXELS, TARGET, truthful
from tests.support.system import wait_for

pytestmark = pytest.mark.usefixtures("tidy_server")

SCREENS = [(844, 390), (640, 400), (1280, 800)]


def session_of(page):
    """The API's path for the session that the page opens."""
    page.wait_for_url("**/sessions/*")
    expect(page.locator("#panels")).to_have_attribute("aria-busy", "false")
    return f"/v1{urlsplit(page.url).path}"


def move(server, path, route, **fields):
    wait_for(lambda: server.http.get(path).json()["state"] == "asking")
    body = {"question": server.http.get(path).json()["turn"], **fields}
    return server.http.post(f"{path}/{route}", json=body).raise_for_status().json()


def press_when_focused(page, name):
    button = page.get_by_role("button", name=name).element_handle()
    page.wait_for_function("button => button === document.activeElement", arg=button)
    page.keyboard.press("Enter")


def answer_by_scanning(person):
    while (session := person.session)["state"] != "done":
        if session["state"] == "asking":
            person.sees(f"Question {session['answers'] + 1}")
            person.scan_to("Yes" if truthful(session["question"]) else "No")
            wait_for(lambda: person.session["turn"] > session["turn"])
    person.sees("Your answer has been received")
    person.scan_to("Next task")


def test_one_key_goes_from_a_link_through_a_pick_and_a_drawing_to_the_code(
    server, page, check_accessibility
):
    images = [server.upload(PIXELS, name) for name in ("pick.png", "draw.png")]
    batch = Batch.with_tasks(server, "pick", "draw", images=images)
    page.clock.install(time=0)
    page.goto(f"{batch.post('/links', completion_code='DONE')['url']}?worker=ana")
    assert Hands(page).wait_for_task() == "pick"
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Start the questions")).to_be_focused()
    check_accessibility(page)
    page.clock.run_for(500)
    page.keyboard.press("Enter")

    session_of(page)
    page.clock.pause_at(3600)  # time now passes only as the person waits, however busy the machine
    person = Person(page, server)
    person.scan_to("Only one switch?")
    person.scan_to("scanning")
    answer_by_scanning(person)
    page.clock.resume()
    session_of(page)
    page.clock.pause_at(7200)
    answer_by_scanning(Person(page, server))
    page.clock.resume()

    expect(page.get_by_label("Completion code")).to_have_value("DONE")
    assert [answer["worker"] for answer in wait_for(batch.answers)] == ["ana", "ana"]
    for image in images:
        assert TARGET.f1(decode(batch.get(f"/items/{image}")["mask"])) > 0.8
    assert batch.get(f"/items/{images[0]}")["source"] == "pick"


def test_a_mouse_user_is_not_taken_for_a_switch_user(server, page):
    batch = Batch.with_tasks(server, "draw")
    page.clock.install(time=0)
    page.goto(f"{batch.post('/links')['url']}?worker=ana")
    Hands(page).wait_for_task()
    page.clock.pause_at(3600)
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Start the questions")).to_be_visible()
    page.clock.resume()
    page.get_by_role("button", name="Keep working").click()
    page.reload()
    Hands(page).wait_for_task()
    expect(page.locator("#switch-hint")).to_be_hidden()


def test_a_session_resumes_and_the_drawing_that_it_left_is_kept(server, page, check_accessibility):
    batch = Batch.with_tasks(server, "box", "box")
    url = batch.post("/links")["url"]
    page.goto(url)
    page.get_by_label("Your name").fill("Grace")
    check_accessibility(page)
    page.get_by_role("button", name="Start").click()
    hands = Hands(page)
    hands.wait_for_task()
    hands.drag((80, 60), (240, 180))
    page.get_by_role("button", name="Answer by yes and no").click()
    expect(page.get_by_text("do not use what you have done")).to_be_visible()
    page.get_by_role("button", name="Start the questions").click()
    path = session_of(page)
    wait_for(lambda: batch.get()["tasks"]["leased"] == 1)
    for _ in range(5):
        move(server, path, "answers", answer=False)

    for come_back in (page.go_back, lambda: page.goto(f"{url}?worker=Grace")):
        come_back()
        assert session_of(page) == path
        expect(page.locator("#tally")).to_have_text("5 answers")

    page.route("**/v1/sessions", lambda route: route.abort())  # so that the offer stays up
    page.go_back()
    page.get_by_role("button", name="Draw with a pointer instead").click()
    hands.wait_for_task()
    assert hands.submit()["box"] == [80, 60, 160, 120]


@pytest.mark.slow
def test_a_link_carries_the_mode_and_a_task_that_was_given_up_stays_away(server, page):
    batch = Batch.with_tasks(server, "box", "box")
    link = batch.post("/links", completion_code="DONE", nothing_left_code="NONE")
    page.goto(f"{link['url']}?worker=ana&mode=scan&scanSeconds=2")

    def give_up():
        task = move(server, session_of(page), "give-up")["task"]["id"]
        expect(page.locator("#switch-help")).to_contain_text("when your choice lights up")
        page.go_back()
        return task

    tasks = {give_up(), give_up()}
    expect(page.get_by_role("heading", name="Only tasks that you gave up")).to_be_visible()
    assert len(tasks) == batch.get()["tasks"]["open"] == 2

    page.get_by_role("button", name="Try them again").click()
    assert {give_up(), give_up()} == tasks
    press_when_focused(page, "Stop waiting and finish")
    expect(page.get_by_label("Completion code")).to_have_value("NONE")


def test_the_hint_to_switch_users_neither_covers_the_image_nor_moves_it(
    server, page, check_accessibility
):
    page.goto(f"{Batch.with_tasks(server, 'draw').post('/links')['url']}?worker=ana")
    Hands(page).wait_for_task()
    hint, stage = page.locator("#switch-hint"), page.locator("#stage")
    for width, height in SCREENS:
        page.set_viewport_size({"width": width, "height": height})
        expect(hint).to_be_in_viewport(ratio=0.99)
        assert hint.evaluate("hint => hint.scrollWidth <= hint.clientWidth")
        place, image = hint.bounding_box(), stage.bounding_box()
        assert place["y"] + place["height"] <= image["y"]
        check_accessibility(page)
    page.mouse.move(5, 5)
    expect(hint).to_be_hidden()
    assert stage.bounding_box() == image


def means_yes(question, wanted):
    """For someone who wants these discs. A mask that a task offers is near a disc's, or is none."""
    text, region = question["text"], rle.decode(question["region"])
    if question["kind"] == "region":
        return bool(wanted) and bool((region & wanted[-1].mask).any())
    if "not highlighted" in text:
        return not (region & wanted[-1].mask).any()
    if text.startswith("To send"):
        return text.endswith("yes.")
    if "missing altogether" in text:
        return not wanted
    return any(jaccard(region, disc.mask) > 0.7 for disc in wanted)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "marked", "wanted"),
    [
        ("check", [LEFT, GHOST], [LEFT]),
        ("find", [LEFT, GHOST], [LEFT, RIGHT]),
        ("pick", [LEFT], []),
        ("click", [GHOST], []),
    ],
)
def test_every_kind_of_task_is_done_on_the_page_by_yes_and_no(
    server, page, check_accessibility, kind, marked, wanted
):
    if kind == "pick":
        batch = flows.one_object(server, kind)
    else:
        batch = flows.annotated(server, wanted, [("red", d.mask) for d in marked], kind, ["red"])
    set_switches(page)
    page.emulate_media(reduced_motion="reduce")
    assert flows.begin(Hands(page, flows.SHAPE), batch) == kind
    page.get_by_role("button", name="Answer by yes and no").click()
    session_of(page)
    person, seen = Person(page, server), set()
    while (session := person.session)["state"] != "done":
        if not (question := session["question"]):
            continue
        assert session["answers"] < 60
        person.sees(f"Question {session['answers'] + 1}")
        for width, height in [] if question["text"] in seen else SCREENS[::2]:
            page.set_viewport_size({"width": width, "height": height})
            for part in ("h1", "#zoom", "#panel-question .pair"):
                expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
            check_accessibility(page)
        seen.add(question["text"])
        person.press(SELECT if means_yes(question, wanted) else NEXT)
        wait_for(lambda: person.session["turn"] > session["turn"])
    person.sees("Your answer has been received")
    expect(page.get_by_role("button", name="Download")).to_have_count(0)  # there is no one mask
    check_accessibility(page)

    def is_exported():
        masks = [mask for _, mask in flows.exported(batch) if mask.any()]
        fits = (any(jaccard(mask, disc.mask) > 0.7 for mask in masks) for disc in wanted)
        return len(masks) == len(wanted) and all(fits)

    wait_for(is_exported)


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
