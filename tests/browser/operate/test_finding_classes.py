"""From a folder to a training set by examples or names, with the real workers and models."""

from pathlib import PurePosixPath

import numpy as np
import pytest
import skimage.data
from PIL import Image
from playwright.sync_api import expect

from maskwright.common.formats.datasets.splits import side_of
from tests.browser.hands import Hands
from tests.browser.operate import steps
from tests.browser.operate.steps import assert_match, begin, check_both_sizes, drop, status_of
from tests.support import discs
from tests.support.pictures import save
from tests.support.system import wait_for


def wait_for_finder(status, revision=1):
    def is_at_rest(finder):
        return finder["revision"] >= revision and not (finder["refitting"] or finder["searching"])

    wait_for(lambda: is_at_rest(status()["finder"]), seconds=300, pause=0.3)


@pytest.mark.slow
def test_a_folder_becomes_a_yolo_set_by_examples(server, operator, tmp_path, check_accessibility):
    page, truth = operator, discs.write_photos(tmp_path / "discs", "abcde")
    begin(page, tmp_path / "discs", images=5)
    page.get_by_label("Classes by example").check()
    page.get_by_label("Classes", exact=True).fill("red, blue,, red ")
    check_both_sizes(page, check_accessibility)
    page.get_by_role("button", name="Upload and continue").click()
    status = status_of(server, page)
    assert status()["categories"] == ["red", "blue"]
    expect(page.locator("#forecast")).to_contain_text("10 min would mark about 85 objects")
    check_both_sizes(page, check_accessibility)

    hands = steps.open_to_mend(page, page.get_by_role("link", name="Mend: a.png"))
    steps.add_by_clicks(hands, truth["a.png"])
    page.reload()
    hands.wait_for_task()
    expect(page.locator("#count")).to_have_text("4 objects")
    page.get_by_label("All of it is right").check()
    check_both_sizes(page, check_accessibility)
    page.get_by_role("button", name="Submit", exact=True).click()
    expect(page.locator(".tile", has_text="a.png")).to_contain_text("Looked over")
    wait_for_finder(status)
    assert status()["spent_seconds"] == 0

    page.mouse.move(0, 0)
    expect(page.locator("#classes li")).to_contain_text(["10", "10"])
    expect(page.locator("#recall")).to_have_text(f"{status()['quality']['recall']:.2f}")
    expect(page.locator("#progress-chart svg")).to_be_visible()
    expect(page.locator(".tile", has_text="e.png")).to_contain_text("2 blue, 2 red")
    check_both_sizes(page, check_accessibility)

    page.get_by_role("button", name="Export").click()
    page.get_by_label("Split the images").check()
    page.get_by_label("Validation").fill("100")
    expect(page.locator("#export-dialog a[href]")).to_have_count(0)
    page.get_by_label("Validation").fill("50")
    check_both_sizes(page, check_accessibility)
    with steps.exported(page, "YOLO") as archive:
        found = steps.yolo_objects(archive)
        assert set(found) == {f"yolo/images/{side_of(name, (0.5, 0.5))}/{name}" for name in truth}
        assert {PurePosixPath(path).parent.name for path in found} == {"train", "val"}
        for path, objects in found.items():
            true = truth[PurePosixPath(path).name]
            assert np.array_equal(Image.open(archive.open(path)), discs.picture(true))
            assert_match(objects, true, least=0.8)

    finder = steps.download(page, page.get_by_role("link", name="Download the finder"))
    for start in ("batch", "saved"):
        begin(page, tmp_path / "discs/e.png", images=1)
        page.get_by_label("Classes by example").check()
        page.get_by_label("Start from").select_option(start)
        if start == "saved":
            page.get_by_label("Finder", exact=True).set_input_files(finder)
        else:
            page.get_by_label("Earlier batch").select_option(label="discs (red, blue)")
        page.get_by_role("button", name="Upload and continue").click()
        expect(page.locator("#masks")).to_have_text("4")
        found = steps.coco_objects(steps.export(page, "COCO JSON"))
        assert_match(found["e.png"], truth["e.png"], least=0.8)


@pytest.mark.slow
def test_a_budget_buys_the_examples_from_people(server, operator, tmp_path):
    page, truth = operator, discs.write_photos(tmp_path / "discs", "abcde")
    begin(page, tmp_path / "discs", images=5)
    page.get_by_label("Classes by example").check()
    page.get_by_label("Classes", exact=True).fill("red, blue")
    page.get_by_role("button", name="Upload and continue").click()
    status = status_of(server, page)
    expect(page.locator("#amount")).to_have_value("10")
    page.get_by_role("button", name="Start", exact=True).click()
    expect(page.locator("#spent-detail")).to_contain_text("of 10 min")
    names = {image["id"]: image["name"] for image in status("/images")["images"]}

    tasks, hands = {}, Hands(page, discs.SHAPE)

    def note(reply):
        if reply.url.endswith("/tasks/lease") and reply.status == 200:
            tasks[reply.json()["id"]] = reply.json()

    page.on("response", note)
    page.get_by_role("link", name="Do tasks").click()
    page.get_by_label("Your name").fill("ada")
    page.keyboard.press("Enter")
    marked = set()
    while not (status()["finder"]["refitting"] or status()["finder"]["revision"]):
        page.wait_for_timeout(300)
        if hands.editor.is_visible():
            assert hands.wait_for_task() == "find"
            task = tasks[hands.task_id]
            assert task["view"] == [0, 0, *discs.SHAPE[::-1]]
            marked.add(name := names[task["image"]["id"]])
            steps.add_by_clicks(hands, truth[name])
            hands.submit()
    assert len(marked) < len(truth)
    page.get_by_role("link", name="Back to the batch").click()
    wait_for_finder(status)
    expect(page.locator("#masks")).to_have_text("20")
    with steps.exported(page, "YOLO") as archive:
        found = steps.yolo_objects(archive)
    for name, true in truth.items():
        assert_match(found[f"yolo/images/train/{name}"], true, least=0.8)


@pytest.mark.slow
def test_examples_in_a_file_teach_it_and_later_images_are_searched_too(
    server, operator, tmp_path, check_accessibility
):
    page, truth = operator, discs.write_photos(tmp_path / "discs", "abc")
    discs.write_examples(tmp_path / "discs/marked.json", {n: truth[n] for n in ("a.png", "b.png")})
    begin(page, tmp_path / "discs", images=3)
    page.get_by_label("Classes by example").check()
    page.get_by_label("Start from").select_option("marked")
    expect(page.get_by_label("Annotations")).to_have_value("discs/marked.json")
    page.get_by_role("button", name="Upload and continue").click()
    status = status_of(server, page)
    wait_for_finder(status)
    page.get_by_label("What to show").select_option("example")
    expect(page.locator(".tile strong")).to_have_text(["a.png", "b.png"])

    truth["d.png"] = discs.discs(9)
    save(tmp_path / "discs/d.png", discs.picture(truth["d.png"]))
    stripes = np.indices(discs.SHAPE).sum(axis=0) % 16 * 15
    save(tmp_path / "discs/stripes.png", stripes.astype(np.uint8))
    (tmp_path / "discs/marked.json").unlink()
    page.get_by_role("link", name="Add images").click()
    expect(page.locator("#about")).to_contain_text("looks for the same classes")
    drop(page, tmp_path / "discs")
    expect(page.locator("#chosen-count")).to_have_text("5 images")
    check_both_sizes(page, check_accessibility)
    page.get_by_role("button", name="Upload and add").click()
    page.get_by_role("button", name="1 image unlike any example").click()
    expect(page.locator(".tile strong")).to_have_text(["stripes.png"])
    wait_for_finder(status)
    assert status()["counts"]["images"] == 5
    found = steps.coco_objects(steps.export(page, "COCO JSON"))
    for name, true in truth.items():
        assert_match(found[name], true, least=1 if name < "c" else 0.8)


@pytest.mark.slow
def test_classes_are_found_by_name(server, operator, tmp_path, check_accessibility):
    pytest.importorskip("transformers")
    page, photo = operator, save(tmp_path / "cat.png", skimage.data.chelsea())
    for classes in ("cat, nucleus", "cat"):
        begin(page, photo, images=1)
        page.get_by_label("Classes by name").check()
        page.get_by_label("Classes", exact=True).fill(classes)
        page.get_by_role("button", name="Upload and continue").click()
        if "nucleus" in classes:
            expect(page.locator("[data-code=refit_failed]")).to_contain_text("nucleus")
            assert "--" not in page.locator("#notices").inner_text()
            check_accessibility(page)
    wait_for_finder(status_of(server, page))
    [(category, mask)] = steps.coco_objects(steps.export(page, "COCO JSON"))["cat.png"]
    assert (category, mask[150, 225]) == ("cat", True)
