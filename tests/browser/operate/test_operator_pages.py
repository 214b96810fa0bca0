import re

import numpy as np
import pytest
import tifffile
from PIL import Image
from playwright.sync_api import expect

from tests.browser.batches import Batch
from tests.browser.hands import blob
from tests.browser.operate import steps
from tests.browser.operate.steps import agree, assert_match, centre, drop, exported
from tests.support import discs
from tests.support.pictures import encoded, save
from tests.support.players import PIXELS
from tests.support.system import wait_for

MARKUP = "<img src=x onerror=alert(1)>"
PROMISES = re.compile("top.(it )?up|awaits|to go|waiting|add (budget|images)", re.IGNORECASE)


def test_review_top_up_cancel_and_delete(server, operator, check_accessibility):
    page, whole = operator, encoded(blob())
    cut_short = server.http.post("/v1/images", files={"file": ("cut.png", whole[:9000])}).json()
    noise = blob() % 40 * 6
    images = [server.upload(blob(), MARKUP), server.upload(noise, "noise.png"), cut_short["id"]]
    batch = Batch(server, images, name=MARKUP, start=True, hourly_rate=60)
    page.goto("/")
    expect(page.get_by_role("link", name=MARKUP)).to_be_visible()
    check_accessibility(page)
    page.get_by_role("link", name=MARKUP).click()

    expect(page.locator(".tile strong")).to_have_text(["cut.png", "noise.png", MARKUP])
    expect(page.locator("#masks-detail")).to_contain_text("1 failed")
    page.get_by_role("button", name=f"Accept: {MARKUP}").click()
    expect(page.locator("#masks-detail")).to_contain_text("1 accepted")
    page.get_by_role("button", name="Send to a person: noise.png").click()
    page.get_by_role("button", name="Add budget").click()
    page.get_by_label("Extra budget").fill("1")
    expect(page.locator("#chart svg")).to_be_visible()
    check_accessibility(page)
    page.get_by_role("button", name="Add to the budget").click()
    expect(page.locator("#spent-detail")).to_contain_text("of 1 min")
    wait_for(lambda: batch.get(f"/items/{images[1]}")["tasks"])
    assert batch.get(f"/items/{images[1]}")["tasks"][0]["kind"] == "draw"

    batch.post(f"/items/{images[2]}/send", kind="draw")
    expect(page.locator("#notices")).to_contain_text("Top it up")
    agree(page, "Cancel batch", "Go back")
    assert batch.get()["state"] == "running"
    agree(page, "Cancel batch", "Cancel the batch")
    expect(page.locator("#state")).to_have_text("Cancelled")
    expect(page.locator(".tile")).to_have_count(3)
    expect(page.locator("#batch")).not_to_contain_text(PROMISES, use_inner_text=True)
    assert not PROMISES.search(" ".join(batch.get()["notices"]))

    agree(page, "Delete", "Delete the batch")
    expect(page.get_by_role("heading", name="Batches", exact=True)).to_be_visible()
    assert server.http.get(f"/v1/images/{images[0]}").status_code == 404
    page.goto(f"/batches/{batch.id}")
    expect(page.get_by_role("heading", name="There is no such batch")).to_be_visible()


def test_a_dropped_folder_becomes_a_batch_with_a_target_and_a_session(
    server, operator, tmp_path, check_accessibility
):
    page = operator
    page.goto("/batches/new")
    page.get_by_role("button", name="Upload and continue").click()
    expect(page.get_by_role("alert")).to_contain_text(["Add at least one image."])
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/dropped.png").write_bytes(encoded(blob()))
    drop(page, tmp_path)
    expect(page.locator("#chosen-count")).to_contain_text("1 image")
    page.get_by_text("Prices and method").click()
    page.get_by_label("Strategy").select_option("coarse")
    page.get_by_role("button", name="Upload and continue").click()

    expect(page.locator("#chart svg")).to_be_visible()
    page.mouse.move(0, 0)  # the gallery holds still under a pointer
    page.get_by_label("Target quality").fill("0.95")
    page.get_by_role("slider", name="Budget").press("End")
    minutes = float(page.locator("#amount").input_value())
    page.get_by_role("button", name="Start", exact=True).click()
    expect(page.locator("#quality-detail")).to_contain_text("target 0.95")
    batch = server.http.get("/v1/batches").json()["batches"][0]
    assert batch["budget_seconds"] == 60 * minutes > 0

    page.get_by_role("button", name="Look at inner/dropped.png").click()
    expect(page.locator("#viewer")).to_be_visible()
    check_accessibility(page)
    page.get_by_role("button", name="Start a yes/no session").click()
    page.wait_for_url("**/sessions/*")
    path = page.url.removeprefix(server.url)
    page.goto("/sessions")
    expect(page.locator(f"a[href='{path}']")).to_be_visible()
    check_accessibility(page)


def test_every_bad_file_is_named_folders_keep_their_names_and_time_becomes_money(
    server, operator, tmp_path
):
    page = operator
    for seed, folder in enumerate(("monday", "tuesday")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "001.png").write_bytes(encoded(blob(seed=seed)))
    for number in range(13):
        (tmp_path / f"monday/bad{number}.jpg").write_text("not an image")
    page.goto("/batches/new")
    page.get_by_text("Prices and method").click()
    page.locator("#method").select_option("classic")
    drop(page, tmp_path / "monday")
    expect(page.locator("#chosen-count")).to_contain_text("14 images")
    page.locator("#create").click()
    expect(page.locator("#refused li")).to_contain_text([f"bad{n}.jpg" for n in range(13)])
    drop(page, tmp_path / "tuesday")
    expect(page.locator("#chosen-count")).to_contain_text("15 images")
    page.locator("#create").click()

    expect(page.locator("#chart svg")).to_be_visible()
    path = f"/v1{page.url.removeprefix(server.url)}"
    names = sorted(item["name"] for item in server.http.get(f"{path}/items").json()["items"])
    assert names == ["monday/001.png", "tuesday/001.png"]

    page.get_by_label("Unit").select_option("minutes")
    page.locator("#amount").fill("3")
    page.get_by_label("Unit").select_option("money")
    page.get_by_label("Hourly rate").press_sequentially("18")
    expect(page.locator("#amount")).to_have_value("0.9")
    page.get_by_label("Unit").select_option("minutes")
    page.get_by_role("button", name="Start", exact=True).click()
    expect(page.locator("#budget-form")).to_be_hidden()
    batch = server.http.get(path).json()
    assert (batch["budget_seconds"], batch["hourly_rate"]) == (180, 18)


def test_the_gallery_holds_one_page_at_a_time(server, operator):
    images = [server.upload(blob((24, 32)), f"{number}.png") for number in range(26)]
    operator.goto(f"/batches/{Batch(server, images).id}")
    names = operator.locator(".tile strong")

    operator.get_by_label("What to show").select_option("given")
    expect(names).to_have_text([f"{number}.png" for number in range(24)])
    operator.get_by_role("button", name="Next").click()
    expect(names).to_have_text(["24.png", "25.png"])
    operator.reload()
    expect(names).to_have_text(["24.png", "25.png"])
    operator.get_by_role("button", name="Previous").click()
    expect(names).to_have_count(24)

    operator.get_by_label("What to show").select_option("worst")
    expect(operator).to_have_url(re.compile("view=worst$"))
    operator.wait_for_load_state("networkidle")
    first_page = names.all_inner_texts()
    operator.get_by_role("button", name=f"Accept: {first_page[0]}", exact=True).click()
    expect(operator.locator(".tile").first).to_contain_text("Accepted")
    operator.get_by_role("button", name="Next").click()
    expect(names).to_have_count(2)
    assert not set(names.all_inner_texts()) & set(first_page)
    operator.get_by_label("What to show").select_option("failed")
    expect(operator.get_by_text("Nothing has failed.")).to_be_visible()


def test_each_item_of_an_image_has_its_own_tile(server, operator):
    image = server.upload(blob((60, 90)))
    boxes = [{"image": image, "box": box} for box in ([5, 5, 30, 30], [40, 20, 30, 30])]
    request = {
        "images": [image],
        "annotations": boxes,
        "method": "classic",
        "budget": {"seconds": 0},
    }
    path = "/v1/batches/" + server.http.post("/v1/batches", json=request).json()["id"]
    wait_for(lambda: server.http.get(path).json()["state"] == "done")
    operator.goto(path.removeprefix("/v1"))
    expect(operator.locator("#masks")).to_have_text("2")
    operator.locator(".tile").last.get_by_role("button", name="Accept").click()
    expect(operator.locator(".tile").last).to_contain_text("Accepted")
    expect(operator.locator(".tile").first).not_to_contain_text("Accepted")
    assert server.http.get(path).json()["counts"]["accepted"] == 1


def test_a_cancelled_batch_promises_nothing_of_images_that_it_never_reached(server, operator):
    images = [server.upload(blob((24, 32)), f"{number}.png") for number in range(24)]
    request = {"images": images, "budget": {"seconds": 0}}
    path = "/v1/batches/" + server.http.post("/v1/batches", json=request).json()["id"]
    server.http.post(f"{path}/cancel").raise_for_status()
    operator.goto(path.removeprefix("/v1") + "?view=given")
    expect(operator.locator(".tile").last).to_contain_text("Not processed")
    expect(operator.locator("#batch")).not_to_contain_text(PROMISES, use_inner_text=True)


@pytest.mark.slow
def test_a_stacks_plane_is_chosen_and_an_abandoned_upload_is_freed(
    server, operator, tmp_path, check_accessibility
):
    page, planes = operator, np.stack([blob()[:, ::-1] // 4, blob(), blob() // 2])
    tifffile.imwrite(tmp_path / "stack.tif", planes, photometric="minisblack")
    abandoned = server.upload(blob(), "abandoned.png")
    page.goto("/batches/new")
    page.get_by_text("Prices and method").click()
    page.locator("#method").select_option("classic")
    drop(page, tmp_path / "stack.tif")
    expect(page.locator("#chosen-count")).to_have_text("1 image")
    page.locator("#create").click()
    expect(page.locator("#refused")).to_contain_text("holds 3 planes")
    assert "--plane" not in page.locator("#refused").inner_text()
    page.get_by_label("Of each stack, use").select_option("one")
    page.get_by_label("Plane", exact=True).fill("2")
    check_accessibility(page)
    page.locator("#create").click()
    expect(page.locator("#masks")).to_have_text("1 of 1")
    with exported(page, "YOLO") as archive:
        picture = Image.open(archive.open("yolo/images/train/stack.png"))
        assert np.array_equal(np.array(picture.convert("L")), planes[1])

    page.goto("/")
    page.get_by_text("Unused uploads").click()
    expect(page.locator("#unused-names")).to_contain_text("abandoned.png")
    expect(page.locator("#unused-names")).not_to_contain_text("stack.tif")
    check_accessibility(page)
    agree(page, "Delete them", "Delete the uploads")
    expect(page.locator("#unused-count")).to_have_text("Every upload is in use.")
    assert server.http.get(f"/v1/images/{abandoned}").status_code == 404


def test_mistakes_are_explained_in_the_forms_own_words(server, operator):
    page, batch = operator, Batch(server, [server.upload(blob((24, 32)))])
    page.goto(f"/batches/{batch.id}#people")
    page.get_by_role("button", name="Link for a crowd platform").click()
    mistakes = {"worker_parameter": "my id", "days": "400", "redirect_url": "ftp://a.example"}
    for name, value in mistakes.items():
        page.locator(f"#{name}").fill(value)
    assert page.locator("#link-form :is(input):invalid").count() == len(mistakes)

    page.context.set_offline(True)
    expect(page.locator("#problem")).to_contain_text("The server cannot be reached")
    page.context.clear_cookies()
    page.context.set_offline(False)
    expect(page.locator("#problem")).to_contain_text("You are signed out")


def test_error_and_signed_out_pages(server, operator, check_accessibility):
    used = server.signin_url()
    for _ in range(2):
        assert operator.goto(used).status == 200
    assert operator.goto("/nowhere").status == 404
    operator.get_by_role("link", name="Go to your batches").click()
    agree(operator, "Sign out", "Sign out")
    expect(operator.get_by_role("heading", name="You are not signed in")).to_be_visible()
    assert operator.goto(used).status == 401
    expect(operator.get_by_text(".venv/bin/maskwright signin")).to_be_visible()
    check_accessibility(operator)


def test_the_list_says_what_each_session_is_and_deletes_its_image(
    operator, server, check_accessibility
):
    image = server.upload(PIXELS, "<b>harbour.png")
    session = server.http.post("/v1/sessions", json={"image": image, "lexicon": "geometry"}).json()
    server.http.post(f"/v1/sessions/{session['id']}/give-up", json={"question": 1})
    operator.goto("/sessions")
    row = operator.get_by_role("row", name="<b>harbour.png")
    expect(row).to_contain_text("About regionsGiven up")
    expect(row.locator("img")).not_to_have_js_property("naturalWidth", 0)
    check_accessibility(operator)
    row.get_by_role("button", name="Delete").click()
    operator.locator("#confirm-yes").click()
    expect(row).to_have_count(0)
    assert server.http.get(f"/v1/images/{image}").status_code == 404


@pytest.mark.slow
def test_the_main_object_is_mended_on_the_spot_and_more_images_join(server, operator, tmp_path):
    page, (_, first), (_, second) = operator, *discs.discs(0)[:2]
    batch = Batch(server, [server.upload(discs.picture(discs.discs(0)), "a.png")])
    page.goto(f"/batches/{batch.id}")
    page.get_by_role("button", name="Look at a.png").click()
    hands = steps.open_to_mend(page, page.get_by_role("link", name="Mend it yourself"))
    page.get_by_role("button", name="Clear everything").click()
    hands.click(centre(second))
    steps.save(hands)
    expect(page.locator(".tile")).to_contain_text("Accepted")

    page.get_by_role("link", name="Add images").click()
    expect(page.locator("#about")).to_contain_text("the main object")
    drop(page, save(tmp_path / "b.png", discs.picture([("red", first)])))
    expect(page.locator("#chosen-count")).to_have_text("1 image")
    page.get_by_role("button", name="Upload and add").click()
    expect(page.locator("#masks")).to_have_text("2 of 2")
    found = steps.coco_objects(steps.export(page, "COCO JSON"))
    assert_match(found["a.png"], [("object", second)], least=0.9)
    assert_match(found["b.png"], [("object", first)], least=0.7)
