"""What an operator does on the pages, and reading what they download."""

import json
from zipfile import ZipFile

import cv2
import numpy as np
import yaml
from playwright.sync_api import expect

from maskwright.common.masks.geometry import bounding_box
from maskwright.common.masks.overlap import jaccard
from tests.browser.hands import Hands, decode
from tests.support import discs

PHONE = {"width": 390, "height": 750}


def drop(page, *paths):
    mouse = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        mouse.send("Input.dispatchDragEvent", {"type": kind, "x": 300, "y": 250, "data": data})


def agree(page, button, confirmation):
    page.get_by_role("button", name=button, exact=True).click()
    page.locator("#confirm").get_by_role("button", name=confirmation).click()


def download(page, link):
    with page.expect_download() as downloading:
        link.click()
    return downloading.value.path()


def export(page, label):
    if not page.locator("#export-dialog").is_visible():
        page.get_by_role("button", name="Export").click()
    name = page.get_by_text(label, exact=True)
    path = download(page, page.locator("#export-dialog a", has=name))
    page.keyboard.press("Escape")
    return path


def exported(page, label):
    return ZipFile(export(page, label))


def coco_objects(document):
    """(category, mask) pairs, by the image's name."""
    document = document if isinstance(document, dict) else json.loads(document.read_text())
    categories = {category["id"]: category["name"] for category in document["categories"]}
    return {
        image["file_name"]: [
            (categories[each["category_id"]], decode(each["segmentation"]))
            for each in document["annotations"]
            if each["image_id"] == image["id"]
        ]
        for image in document["images"]
    }


def yolo_objects(archive):
    """The same by the image's path, drawn as a trainer draws them."""
    names, found = yaml.safe_load(archive.read("yolo/data.yaml"))["names"], {}
    for path in (name for name in archive.namelist() if name.startswith("yolo/images/")):
        found[path] = []
        for row in archive.read(path.replace("images/", "labels/")[:-3] + "txt").splitlines():
            number, *shares = row.split()
            ring = np.float64(shares).reshape(-1, 2) * discs.SHAPE[::-1]
            mask = cv2.fillPoly(np.zeros(discs.SHAPE, np.uint8), [ring.astype(np.int32)], 1)
            found[path].append((names[int(number)], mask > 0))
    return found


def assert_match(found, true, least):
    assert len(found) == len(true)
    for category, mask in true:
        assert max(jaccard(mask, other) for own, other in found if own == category) >= least


def centre(mask):
    x, y, width, height = bounding_box(mask)
    return x + width / 2, y + height / 2


def open_to_mend(page, link):
    link.click()
    hands = Hands(page, discs.SHAPE)
    hands.wait_for_task()
    hands.press("f")
    return hands


def add_by_clicks(hands, objects):
    for category, mask in objects:
        hands.press("Escape", str(1 + list(discs.COLOURS).index(category)))
        hands.click(centre(mask))
        hands.look()


def save(hands):
    hands.press("Enter")
    expect(hands.page.locator("#batch")).to_be_visible()
    hands.page.mouse.move(0, 0)  # the gallery holds still under a pointer


def check_both_sizes(page, check_accessibility):
    """Nothing may stick out of a phone's width."""
    laptop = page.viewport_size
    check_accessibility(page)
    page.set_viewport_size(PHONE)
    page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
    check_accessibility(page)
    page.set_viewport_size(laptop)


def begin(page, *paths, images):
    page.goto("/batches/new")
    drop(page, *paths)
    expect(page.locator("#chosen-count")).to_contain_text(f"{images} image")


def status_of(server, page):
    """A function that reads the batch whose page is about to be shown."""
    expect(page.locator("#batch")).to_be_visible()
    page.mouse.move(0, 0)
    path = f"/v1/batches/{page.locator('#batch').get_attribute('data-id')}"
    return lambda part="": server.http.get(path + part).raise_for_status().json()
