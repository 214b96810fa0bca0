"""What the operator sees of people's work, and can do about it."""

import csv

import numpy as np
import pytest
from playwright.sync_api import expect

from maskwright.common.masks import rle
from tests.browser.batches import Batch
from tests.browser.hands import Hands, blob
from tests.support.system import wait_for

pytestmark = pytest.mark.usefixtures("tidy_server")
DRAWING = rle.encode(np.pad(np.ones((80, 100), bool), ((20, 140), (20, 200))))


def draw(server, batch, worker):
    task = server.http.post("/v1/tasks/lease", json={"worker": worker, "batch": batch.id}).json()
    body = {"lease": task["lease"], "mask": DRAWING}
    server.http.post(f"/v1/tasks/{task['id']}/answer", json=body).raise_for_status()
    wait_for(lambda: batch.get()["state"] == "done")


def exported_mask(batch):
    return batch.get("/export?format=coco")["annotations"][0]["segmentation"]


def test_a_worker_is_barred_and_restored_and_an_earlier_mask_is_put_back(
    server, operator, check_accessibility
):
    page, batch = operator, Batch.with_tasks(server, "draw", hourly_rate=36, name="Blobs")
    automatic = exported_mask(batch)
    page.goto(f"/batches/{batch.id}")
    expect(page.locator("#quality-detail")).to_contain_text("not yet checked by anyone")
    expect(page.locator("#spent-detail")).to_contain_text("54 s reserved · 0 s left")
    draw(server, batch, "ann")
    expect(page.locator("[data-code=one_annotator]")).to_be_visible()

    page.get_by_role("link", name="People and links").click()
    page.get_by_role("button", name="Bar: ann").click()
    page.get_by_role("button", name="Bar this worker").click()
    expect(page.locator("#workers")).to_contain_text("Barred by you")
    wait_for(lambda: exported_mask(batch) == automatic)
    check_accessibility(page)
    page.get_by_role("button", name="Restore: ann").click()
    wait_for(lambda: exported_mask(batch) == DRAWING)

    page.get_by_role("link", name="Review").click()
    page.get_by_role("button", name="Look at draw.png").click()
    page.get_by_label("Which of its masks").select_option(label="Earlier: Made by the computer")
    check_accessibility(page)
    page.get_by_role("button", name="Put this mask back").click()
    expect(page.locator(".tile")).to_contain_text("Accepted")
    assert exported_mask(batch) == automatic
    page.get_by_role("button", name="Undo: draw.png").click()
    expect(page.get_by_role("button", name="Accept: draw.png")).to_be_visible()

    page.get_by_role("button", name="Delete", exact=True).click()
    page.get_by_role("button", name="Delete the batch").click()
    kept = page.locator("#payments tr", has_text="Blobs")
    with page.expect_download() as downloading:
        kept.get_by_role("link", name="Payments CSV").click()
    [row] = csv.DictReader(downloading.value.path().read_text("utf-8-sig").splitlines())
    assert (row["worker"], row["payment"]) == ("ann", "0.54")
    check_accessibility(page)


def test_the_form_prices_a_targets_audit_and_can_remove_it(server, operator, check_accessibility):
    page = operator
    batch = Batch(server, [server.upload(blob(seed=n), f"{n}.png") for n in range(6)])
    page.goto(f"/batches/{batch.id}")
    page.get_by_label("Target quality").fill("0.05")
    expect(page.locator("#forecast")).to_contain_text("should take 4 min 48 s in all")
    expect(page.locator("#bound")).to_contain_text("at most 9 min")
    check_accessibility(page)
    page.get_by_role("button", name="Start", exact=True).click()
    expect(page.locator("#quality-detail")).to_contain_text("target 0.05")
    expect(page.get_by_role("button", name="Send to a person: 0.png")).to_be_visible()

    page.get_by_role("button", name="Add budget").click()
    page.get_by_label("Target quality").fill("")
    page.get_by_role("button", name="Add to the budget").click()
    wait_for(lambda: batch.get()["target_quality"] is None)


def test_a_waiting_worker_finishes_and_a_latecomer_gets_a_code(server, page, check_accessibility):
    batch = Batch.with_tasks(server, "box", "box")
    link = batch.post("/links", tasks_per_worker=5, completion_code="DONE")
    server.http.post("/v1/tasks/lease", json={"worker": "slow", "batch": batch.id})
    page.goto(f"{link['url']}?worker=one")
    hands = Hands(page)
    hands.wait_for_task()
    hands.drag((80, 60), (240, 180))
    hands.submit()
    expect(page.get_by_role("heading", name="Waiting for the next task")).to_be_visible()
    check_accessibility(page)
    page.get_by_role("button", name="Stop waiting and finish").click()
    expect(page.get_by_label("Completion code")).to_have_value("DONE")

    server.http.delete(f"{batch.path}/links/{link['id']}")
    page.reload()
    expect(page.get_by_label("Completion code")).to_have_value("DONE")
    page.goto(f"{link['url']}?worker=latecomer")
    expect(page.get_by_label("Completion code")).to_have_value(link["nothing_left_code"])
    check_accessibility(page)


def test_work_done_offline_is_kept_after_a_reload_on_a_link_that_has_filled(server, page):
    batch = Batch.with_tasks(server, "box", lease_seconds=1)
    link = batch.post("/links", max_tasks=1)
    page.goto(f"{link['url']}?worker=offline")
    hands = Hands(page)
    hands.wait_for_task()
    page.route("**/v1/tasks/**", lambda route: route.abort())
    hands.drag((80, 60), (240, 180))
    hands.press("Enter")

    def take_over():
        headers = {"Authorization": f"Bearer {link['token']}"}
        reply = server.http.post("/v1/tasks/lease", json={"worker": "other"}, headers=headers)
        page.wait_for_timeout(100)
        return reply.status_code == 200 and reply.json()

    task = wait_for(take_over)
    body = {"lease": task["lease"], "box": [80, 60, 160, 120]}
    server.http.post(f"/v1/tasks/{task['id']}/answer", json=body).raise_for_status()
    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    page.unroute("**/v1/tasks/**")

    expect(page.get_by_role("heading", name="Thank you, you have finished")).to_be_visible()
    owed = {row["worker"]: row["payable_seconds"] for row in batch.get("/workers")["workers"]}
    assert owed == {"offline": 7, "other": 7}
