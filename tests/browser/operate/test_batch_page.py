"""The page of a batch of many objects, on the real gateway and store, with a known finder."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect
from werkzeug.serving import make_server

from maskwright.common.errors import InvalidInput
from tests.browser.hands import Hands, rectangle
from tests.browser.operate import steps
from tests.browser.operate.steps import assert_match, check_both_sizes
from tests.support.fields import SHAPE, Fields
from tests.support.receiver import receiving
from tests.support.system import run_jobs


@pytest.fixture
def rig(backend, client, monkeypatch):
    return Fields(backend, client, monkeypatch)


@pytest.fixture
def page(rig, app, client, open_page):
    """Signed in. Pictures are made as they are asked for, and all else when the rig settles."""
    server, ended = make_server("127.0.0.1", 0, app, threaded=True), threading.Event()
    url = f"http://127.0.0.1:{server.port}"

    def make_pictures():
        while not ended.wait(0.1):
            run_jobs(rig.backend, ["refine"])

    threads = [threading.Thread(target=work) for work in (server.serve_forever, make_pictures)]
    for thread in threads:
        thread.start()
    page = open_page(base_url=url)
    page.goto(client.post("/v1/signin-links", base_url=url).json["url"])
    yield page
    page.close()
    ended.set()
    server.shutdown()
    for thread in threads:
        thread.join()


def objects_in(page):
    return steps.coco_objects(steps.export(page, "COCO JSON"))


def test_figures_and_filters_follow_the_batch(rig, page, check_accessibility):
    batch = rig.batch(6, 0, examples=1)
    batch.post("/images", images=rig.images(1, discs=0))
    rig.settle()
    page.goto(f"/batches/{batch.id}")
    status = batch.get()
    for name in ("precision", "recall", "jaccard"):
        expect(page.locator(f"#{name}")).to_have_text(f"{status['quality'][name]:.2f}")
    commonest = sorted(status["by_category"].items(), key=lambda pair: -pair[1])
    expect(page.locator("#classes li")).to_have_text([f"{name} {n}" for name, n in commonest])

    page.get_by_role("button", name="1 image unlike any example").click()
    expect(page.locator(".tile strong")).to_have_text(["6.png"])
    page.get_by_label("What to show").select_option("all")
    page.get_by_label("Class", exact=True).select_option("green")
    expect(page.locator(".tile strong")).to_have_text([f"{n}.png" for n in range(6)])

    page.get_by_label("Class", exact=True).select_option("")
    page.get_by_label("By object").check()
    page.get_by_label("What to show").select_option("doubtful")
    ghost = page.locator(".tile").first
    expect(ghost).to_contain_text("% real")
    name = ghost.locator(".hint").first.inner_text()
    before = objects_in(page)[name]
    ghost.get_by_role("button", name="Remove").click()
    expect(ghost).to_contain_text("Marked as no object")
    after = objects_in(page)[name]
    assert (len(before) - len(after), any(mask[80, 30] for _, mask in after)) == (1, False)
    page.get_by_label("What to show").select_option("removed")
    expect(page.locator(".tile")).to_have_count(1)
    check_accessibility(page)
    ghost.get_by_role("button", name="Put back").click()
    expect(ghost).to_contain_text("Accepted")
    assert_match(objects_in(page)[name], before, least=1)


@pytest.mark.slow
def test_each_refit_is_charted_and_each_delivery_is_listed(rig, page, check_accessibility):
    with receiving() as receiver:
        rig.backend.settings.webhook_allow, receiver.replies = receiver.host, [500]
        batch = rig.batch(8, examples=1, webhook=receiver.webhook)
        rig.finish(batch, ann=rig.right_answer)
        with ThreadPoolExecutor() as apart:  # from Playwright's event loop
            apart.submit(run_jobs, rig.backend, ["notify"]).result()
    page.goto(f"/batches/{batch.id}")
    qualities = [point["quality"] for point in batch.get()["finder"]["progress"]]
    assert qualities[0] < qualities[-1]
    expect(page.locator("#progress-chart circle")).to_have_count(len(qualities))
    expect(page.locator("#learning-note")).to_contain_text(f"{qualities[0]:.2f} to")
    expect(page.locator(".tile canvas[data-painted]").first).to_be_attached()
    page.locator("#findings").evaluate("part => part.scrollIntoView()")
    check_both_sizes(page, check_accessibility)

    page.get_by_role("link", name="Webhook").click()
    expect(page.locator("#deliveries th")).to_have_count(len(receiver.calls))
    expect(page.locator("#deliveries tr", has_text="500")).to_contain_text("Next try")
    assert "secret" not in page.locator("#webhook-part").inner_text()
    page.locator("#deliveries").scroll_into_view_if_needed()
    check_both_sizes(page, check_accessibility)


@pytest.mark.slow
@pytest.mark.parametrize("by", ["image", "object"])
def test_what_failed_is_tried_again(rig, page, monkeypatch, check_accessibility, by):
    def refuse(*_):
        raise InvalidInput("There was no room.")

    with monkeypatch.context() as patch:
        if by == "image":
            batch, [image] = rig.batch(2, 0, examples=2), rig.images(1)
            patch.setattr(rig, "trouble", refuse)
            batch.post("/images", images=[image])
        else:
            [image] = rig.images(1)
            patch.setattr("maskwright.segmenter.tasks.find_for_each", refuse)
            points = [
                {"image": image, "category": disc.category, "point": disc.middle}
                for disc in rig.truth[image][:1]
            ]
            batch = rig.create([image], 0, annotations=points)
        rig.settle()
    page.goto(f"/batches/{batch.id}?by={by}&view=failed")
    expect(page.locator(".tile")).to_contain_text("There was no room.")
    check_accessibility(page)
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".tile")).to_contain_text("Waiting for the computer")
    rig.settle()
    true = rig.truth[image] if by == "image" else rig.truth[image][:1]
    assert_match(list(objects_in(page).values())[-1], true, least=0.4)


@pytest.mark.slow
def test_an_image_is_not_called_right_if_a_refit_changed_it_meanwhile(rig, page):
    batch = rig.batch(4, 0, examples=1)
    path = f"/images/{batch.images[3]}"
    page.goto(f"/batches/{batch.id}{path}")
    hands = Hands(page, SHAPE)
    hands.wait_for_task()
    batch.post("/images", **rig.examples(batch.images[1:3]))
    rig.settle()
    hands.press("p")
    hands.polygon(rectangle(100, 70, 130, 90))
    hands.press("v", "Enter")
    expect(page.locator("#task-notice")).to_contain_text("other objects changed meanwhile")
    expect(page.locator("#count")).to_have_text("7 objects")
    assert not batch.get(path)["looked_over"]
    hands.press("v")
    steps.save(hands)
    assert batch.get(path)["looked_over"]
    assert [mask.sum() for _, mask in objects_in(page)["3.png"] if mask[80, 110]] == [600]
