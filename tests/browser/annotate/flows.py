"""The main flows, from a task on the real server to its export. Any browser's hands can do them."""

from typing import NamedTuple

import numpy as np

from maskwright.common.masks import polygons
from maskwright.common.masks.geometry import bounding_box
from maskwright.common.masks.overlap import jaccard
from tests.browser.batches import Batch
from tests.browser.hands import decode, rectangle
from tests.support.system import wait_for

SHAPE = (160, 240)
COLOURS = {"red": (220, 40, 40), "green": (40, 200, 60)}


class Disc(NamedTuple):
    category: str
    middle: tuple[int, int]
    radius: int = 18

    @property
    def mask(self):
        rows, columns = np.indices(SHAPE) + 0.5
        return np.hypot(columns - self.middle[0], rows - self.middle[1]) < self.radius

    @property
    def box(self):
        return bounding_box(self.mask)


LEFT, RIGHT = Disc("red", (40, 40)), Disc("green", (200, 40))
PATCH = rectangle(100, 120, 130, 150)
IN_PATCH = polygons.fill([PATCH], SHAPE)


def picture(*discs):
    pixels = np.random.default_rng(0).integers(15, 30, (*SHAPE, 3), np.uint8)
    for disc in discs:
        pixels[disc.mask] = COLOURS[disc.category]
    return pixels


def one_object(server, kind):
    return Batch.with_tasks(server, kind, images=[server.upload(picture(LEFT, RIGHT))])


def begin(hands, batch):
    hands.page.goto(f"{batch.post('/links')['url']}?worker=ada")
    return hands.wait_for_task()


def exported(batch):
    """Each object of the COCO export, as its category and mask."""
    coco = batch.http.get(f"{batch.path}/export", params={"format": "coco"}).json()
    names = {category["id"]: category["name"] for category in coco["categories"]}
    return [
        (names[each["category_id"]], decode(each["segmentation"])) for each in coco["annotations"]
    ]


def draw_with_clicks(server, hands, inspect):
    batch = one_object(server, "draw")
    assert begin(hands, batch) == "draw"
    hands.drag((15, 15), (65, 65))  # a box starts afresh, whichever disc the computer took
    hands.press("p")
    hands.polygon(PATCH)
    hands.press("a")
    hands.click(RIGHT.middle)
    hands.look()
    with hands.holding("Shift"):
        hands.click(LEFT.middle)
    hands.look()
    hands.click((170, 120))
    hands.press("Control+z")
    hands.look()
    inspect(hands.page)
    hands.page.reload()
    hands.wait_for_task()
    hands.press("Enter")

    wait_for(lambda: batch.get("/items")["items"][0]["source"] == "draw")
    [(_, mask)] = exported(batch)
    assert mask[IN_PATCH].all()
    assert jaccard(mask & ~IN_PATCH, RIGHT.mask) > 0.8
