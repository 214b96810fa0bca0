"""From a folder of images to a COCO file, by pointer and key alone."""

import numpy as np
from PIL import Image
from playwright.sync_api import expect
from pycocotools.coco import COCO

from tests.browser.hands import Hands, blob, decode, rectangle

KINDS = ["box", "draw", "outline", "pick"]
INSTRUCTION = "Leave out <b>shadows</b> & glare."


def overlap(a, b):
    return (a & b).sum() / (a | b).sum()


def create_batch(page, folder, check_accessibility):
    (folder / "day 1").mkdir(parents=True)
    for seed, kind in enumerate(KINDS):
        Image.fromarray(blob(seed=seed)).save(folder / "day 1" / f"{kind}.png")
    (folder / "notes.txt").write_text("not an image")
    (folder / "broken.jpg").write_text("not an image either")

    page.get_by_role("link", name="New batch").click()
    expect(page.get_by_text("Only people read it")).to_be_visible()
    with page.expect_file_chooser() as choosing:
        page.get_by_role("button", name="Choose a folder").click()
    choosing.value.set_files(folder)
    expect(page.locator("#chosen")).to_contain_text("Left out 1 other file: cells/notes.txt")
    page.get_by_label("Class", exact=True).fill("cell")
    page.get_by_label("Instruction").fill(INSTRUCTION)
    page.get_by_text("Prices and method").click()
    page.get_by_label("Computer’s method").select_option("classic")  # noqa: RUF001
    page.get_by_role("button", name="Upload and continue").click()
    expect(page.locator("#refused")).to_contain_text("cells/broken.jpg")
    check_accessibility(page)
    page.get_by_role("button", name="Continue with 4 images").click()
    expect(page.get_by_role("heading", name="cells")).to_be_visible()
    expect(page.locator("#masks")).to_have_text("4 of 4")


def start_with_one_task_of_each_kind(page, check_accessibility):
    page.mouse.move(0, 0)  # the gallery holds still under a pointer
    expect(page.locator("#chart svg")).to_be_visible()
    expect(page.get_by_role("button", name="Accept: ")).to_have_count(4)
    for kind in KINDS:
        page.get_by_role("button", name=f"Look at day 1/{kind}.png").click()
        page.get_by_label("What the person does").select_option(kind)
        page.locator("#viewer").get_by_role("button", name="Send to a person").click()
        expect(page.locator("#viewer")).to_be_hidden()

    page.get_by_label("Unit").select_option("money")
    page.get_by_label("Hourly rate").fill("18")
    page.locator("#amount").fill("0.42")  # 3 + 7 + 20 + 54 seconds
    expect(page.locator("#forecast")).to_contain_text("For 1 min 24 s of work")
    check_accessibility(page)
    page.get_by_role("button", name="Start", exact=True).click()
    expect(page.locator("#tasks-detail")).to_contain_text("4 waiting")


def do_pick(hands):
    hands.press("1")
    expect(hands.page.get_by_role("button", name="Mask 1")).to_have_attribute(
        "aria-pressed", "true"
    )


def do_box(hands):
    hands.drag((70, 50), (200, 190))
    hands.drag((200, 120), (250, 120))  # its right side


def do_outline(hands):
    hands.press("p")
    hands.polygon([(160, 55), (245, 120), (160, 185), (75, 120)])


def do_draw(hands):
    hands.page.get_by_role("button", name="Clear everything").click()
    hands.press("p")
    hands.polygon(rectangle(40, 40, 200, 200))
    hands.press("c")
    hands.polygon(rectangle(60, 60, 100, 100))
    hands.press("b")
    hands.drag((260, 60), (260, 180))
    hands.drag((10, 10), (300, 220))
    hands.press("Control+z", "e")
    hands.drag((140, 150), (170, 150))


def drawn_mask(radius):
    y, x = np.mgrid[:240, :320] + 0.5
    mask = np.zeros((240, 320), bool)
    mask[40:200, 40:200] = True
    mask[60:100, 60:100] = False
    mask |= np.hypot(x - 260, y - y.clip(60, 180)) <= radius
    return mask & (np.hypot(x - x.clip(140, 170), y - 150) > radius)


def test_upload_budget_annotate_and_export(operator, tmp_path, check_accessibility):
    page, hands = operator, Hands(operator)
    create_batch(page, tmp_path / "cells", check_accessibility)
    start_with_one_task_of_each_kind(page, check_accessibility)

    page.get_by_role("link", name="Do tasks").click()
    page.get_by_label("Your name").fill("Ada")
    hands.press("Enter")
    sent = {}
    for _ in KINDS:
        kind = hands.wait_for_task()
        expect(page.locator("#task-instruction")).to_have_text(INSTRUCTION)
        {"pick": do_pick, "box": do_box, "outline": do_outline, "draw": do_draw}[kind](hands)
        if kind == "draw":
            wanted = drawn_mask(radius=14 / hands.scale)
        if kind in ("pick", "draw"):
            check_accessibility(page)
        sent[kind] = hands.submit()
    assert sent["pick"]["choice"] == 0
    assert sent["box"]["box"] == [70, 50, 180, 140]
    assert abs(decode(sent["outline"]["mask"]).sum() - 170 * 130 / 2) < 100
    assert all(answer["seconds"] > 0 for answer in sent.values())

    page.get_by_role("link", name="Back to the batch").click()
    expect(page.locator("#state")).to_have_text("Done")
    expect(page.locator("#spent")).to_have_text("1 min 24 s")
    page.get_by_role("link", name="People and links").click()
    expect(page.locator("#workers")).to_contain_text("Ada")
    expect(page.locator("#prices td:last-child")).to_have_text(["1"] * 4)
    check_accessibility(page)

    page.get_by_role("button", name="Export").click()
    with page.expect_download() as downloading:
        page.get_by_role("link", name="COCO JSON Run-length").click()
    coco = COCO(downloading.value.path())
    masks = {
        coco.imgs[annotation["image_id"]]["file_name"]: coco.annToMask(annotation).astype(bool)
        for annotation in coco.anns.values()
    }
    assert [category["name"] for category in coco.cats.values()] == ["cell"]
    assert sorted(masks) == [f"day 1/{kind}.png" for kind in KINDS]
    assert np.array_equal(masks["day 1/draw.png"], decode(sent["draw"]["mask"]))
    assert overlap(masks["day 1/draw.png"], wanted) > 0.995
    for kind in ("box", "outline"):
        assert overlap(masks[f"day 1/{kind}.png"], blob() > 128) > 0.9
