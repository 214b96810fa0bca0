"""People who come by a link, with no sign-in."""

import csv
import time

import pytest
from playwright.sync_api import expect

from tests.browser.batches import Batch
from tests.browser.hands import Hands
from tests.support.system import wait_for

pytestmark = pytest.mark.usefixtures("tidy_server")


def draw_a_box(page):
    hands = Hands(page)
    hands.wait_for_task()
    hands.drag((80, 60), (240, 180))
    hands.submit()


def heading(page):
    return page.get_by_role("heading", level=1)


def test_a_platform_worker_does_their_tasks_and_gets_the_code(
    server, operator, open_page, check_accessibility
):
    batch = Batch.with_tasks(server, "box", "box", "box")
    operator.goto(f"/batches/{batch.id}#people")
    operator.get_by_role("button", name="Link for a crowd platform").click()
    operator.get_by_label("Worker id parameter").fill("participantId")
    operator.get_by_label("Tasks for each worker").fill("2")
    operator.get_by_label("Completion code").fill("C0DE-<7>")
    check_accessibility(operator)
    operator.get_by_role("button", name="Create link").click()
    expect(operator.locator("#share")).to_be_visible()
    url = operator.locator("#share-url").input_value()
    operator.keyboard.press("Escape")

    worker = open_page()
    worker.goto(url)
    expect(worker.locator("#interlude")).to_contain_text("participantId")
    worker.goto(f"{url}?participantId=w%26one&projectId=9")
    draw_a_box(worker)
    expect(worker.locator("#tally")).to_have_text("1 of 2 done")
    assert "C0DE" not in worker.content()
    draw_a_box(worker)
    expect(worker.get_by_label("Completion code")).to_have_value("C0DE-<7>")
    check_accessibility(worker)
    worker.reload()
    expect(worker.get_by_label("Completion code")).to_have_value("C0DE-<7>")
    assert worker.goto(f"{server.url}/batches/{batch.id}").status == 401

    with operator.expect_download() as downloading:
        operator.get_by_role("link", name="Payments CSV").click()
    [row] = csv.DictReader(downloading.value.path().read_text("utf-8-sig").splitlines())
    assert (row["worker"], row["answers"]) == ("w&one", "2")

    worker.goto(f"{url}?participantId=two")
    Hands(worker).wait_for_task()
    operator.get_by_role("button", name="Revoke", exact=True).click()
    operator.get_by_role("button", name="Revoke link").click()
    expect(operator.locator("#links")).to_contain_text("Revoked")
    worker.reload()
    expect(heading(worker)).to_have_text("This link has been closed")


def test_a_link_redirects_where_the_operator_said_and_then_is_full(server, page):
    batch = Batch.with_tasks(server, "box", "box")
    thanks = f"{server.url}/healthz?cc=DONE"
    url = batch.post("/links", tasks_per_worker=1, max_tasks=1, redirect_url=thanks)["url"]

    page.goto(f"{url}?worker=one&redirect_url={server.url}/readyz")
    draw_a_box(page)
    expect(page).to_have_url(thanks)

    page.goto(f"{url}?worker=two")
    expect(heading(page)).to_have_text("There are no more tasks")

    page.goto(f"{url}x?worker=two")
    expect(heading(page)).to_have_text("This link does not work")

    brief = batch.post("/links", expires_in_seconds=1)
    headers = {"Authorization": f"Bearer {brief['token']}"}
    lease = {"worker": "probe", "kinds": ["pick"]}
    wait_for(lambda: server.http.post("/v1/tasks/lease", json=lease, headers=headers).is_error)
    page.goto(f"{brief['url']}?worker=three")
    expect(heading(page)).to_have_text("This link has expired")


def test_an_answer_on_a_revoked_link_is_not_counted_and_the_worker_is_told(server, page):
    batch = Batch.with_tasks(server, "box", "box")
    link = batch.post("/links", tasks_per_worker=2)
    page.goto(f"{link['url']}?worker=ada")
    draw_a_box(page)
    hands = Hands(page)
    hands.wait_for_task()
    hands.drag((70, 50), (250, 190))
    server.http.delete(f"{batch.path}/links/{link['id']}")
    hands.press("Enter")

    expect(page.locator("#interlude-text")).to_contain_text("last answer arrived, so that was not")
    expect(page.locator("#tally")).to_have_text("1 done")
    assert [answer["box"] for answer in wait_for(batch.answers)] == [[80, 60, 160, 120]]


def test_a_name_typed_in_a_second_browser_gets_the_same_tasks_and_one_payment(server, open_page):
    batch = Batch.with_tasks(server, "box", "box")
    url = batch.post("/links")["url"]

    def arrive(name):
        page = open_page()
        page.goto(url)
        expect(page.get_by_label("Your name")).to_be_focused()
        page.keyboard.type(f"{name}\n")
        Hands(page).wait_for_task()
        return page

    first = arrive("Ada Lee")
    wait_for(lambda: first.title() and batch.get()["tasks"]["leased"] == 2)
    second = arrive("ada  lee ")
    draw_a_box(second)
    draw_a_box(second)
    [row] = batch.get("/workers")["workers"]
    assert (row["worker"], row["payable_seconds"]) == ("Ada Lee", 14)

    second.goto(url)
    expect(second.get_by_label("Your name")).to_have_value("Ada Lee")


@pytest.mark.slow
def test_an_answer_on_an_expired_link_is_kept_as_the_page_says(server, page):
    batch = Batch.with_tasks(server, "box")
    link = batch.post("/links", expires_in_seconds=15)
    page.goto(f"{link['url']}?worker=ada")
    hands = Hands(page)
    hands.wait_for_task()
    hands.drag((70, 50), (250, 190))
    wait_for(lambda: time.time() > link["expires_at"] + 1)
    hands.press("Enter")
    expect(page.locator("#interlude-text")).to_contain_text("Your work has been saved")
    assert [answer["box"] for answer in wait_for(batch.answers, 10)] == [[70, 50, 180, 140]]
