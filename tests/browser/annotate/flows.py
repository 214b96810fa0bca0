"""The main flows, from a task on the real server to its export. Any browser's hands can do them."""

from typing import NamedTuple

import numpy as np

from maskwright.allocator.model.options import NO_CONTROL
from maskwright.common.masks import polygons, rle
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


GHOST = Disc("red", (40, 130), 12)  # marked, but not there
MISLABELLED, MISSING, BOXED = (
    Disc("green", (95, 40)),
    Disc("green", (95, 130)),
    Disc("red", (150, 130)),
)
PAIR = Disc("red", (30, 85), 15), Disc("red", (60, 85), 15)
OTHER_PAIR = Disc("green", (170, 85), 15), Disc("green", (200, 85), 15)
FIELD = [LEFT, RIGHT, MISLABELLED, MISSING, BOXED, *PAIR, *OTHER_PAIR]


def annotated(server, discs, marked, kind, categories=tuple(COLOURS)):
    """A batch of one image that buys only tasks of `kind`. `marked` has categories and masks."""
    image = server.upload(picture(*discs))
    annotations = [
        {"image": image, "category": category, "mask": rle.encode(mask), "score": 0.8}
        for category, mask in marked
    ]
    options = {"categories": categories, "kinds": [kind], "method": "neural"}
    options["control"] = NO_CONTROL.model_dump()
    batch = Batch(server, [image], annotations=annotations, **options)
    if kind != "find":
        for item in batch.get("/items")["items"]:
            batch.post(f"/items/{item['id']}/send", kind=kind)
    batch.post("/start", budget={"seconds": 600})
    wait_for(lambda: batch.get()["tasks"]["open"])
    return batch


def field_with_errors(server):
    marked = [(disc.category, disc.mask) for disc in (LEFT, RIGHT, GHOST)]
    marked += [(one.category, one.mask | other.mask) for one, other in (PAIR, OTHER_PAIR)]
    return annotated(server, FIELD, [*marked, ("red", MISLABELLED.mask)], "find")


def assert_exports(batch, discs):
    """Each disc is there once, with its category, and nothing else is."""
    wait_for(
        lambda: any(item["source"] in ("find", "click") for item in batch.get("/items")["items"])
    )
    found = exported(batch)
    assert len(found) == len(discs)
    for disc in discs:
        assert [name for name, mask in found if jaccard(mask, disc.mask) > 0.8] == [disc.category]
    return found


def find_by_mouse(server, hands, inspect):
    batch = field_with_errors(server)
    assert begin(hands, batch) == "find"
    hands.click(GHOST.middle, button="right")
    hands.click(MISLABELLED.middle)
    hands.press("2")
    hands.click(MISSING.middle, MISSING.middle)  # a double click is one object
    hands.look()
    hands.press("Escape", "1")
    hands.drag((128, 108), (172, 152))
    with hands.holding("Shift"):
        hands.drag((45, 65), (45, 105))
    hands.press("s")
    hands.click(*(disc.middle for disc in OTHER_PAIR))
    hands.press("x")
    hands.click(LEFT.middle)
    hands.look()
    hands.page.reload()
    hands.wait_for_task()
    hands.press("Control+z")
    inspect(hands.page)
    hands.press("Enter")

    masks = [mask for _, mask in assert_exports(batch, FIELD)]
    for disc in (LEFT, RIGHT, MISLABELLED, *PAIR):  # kept, or cut, to the pixel
        assert any(np.array_equal(mask, disc.mask) for mask in masks)
    return batch


def half_of(disc):
    return disc.mask & (np.arange(SHAPE[1]) < disc.middle[0])


def ids_of(batch, *masks):
    items = batch.get("/items")["items"]
    return [
        next(item["id"] for item in items if np.array_equal(decode(item["mask"]), mask))
        for mask in masks
    ]


def check_by_mouse(server, hands, inspect):
    masks = [LEFT.mask, half_of(RIGHT), GHOST.mask]
    batch = annotated(
        server, [LEFT, RIGHT], zip(["red", "green", "red"], masks, strict=True), "check"
    )
    good, poor, wrong = ids_of(batch, *masks)
    assert begin(hands, batch) == "check"
    hands.click_crop(poor)
    hands.click_crop(wrong, button="right")
    hands.click_crop(good)
    hands.page.reload()
    hands.wait_for_task()
    hands.press("Control+z")
    inspect(hands.page)
    hands.press("Enter")

    def verdict_on(id):
        answers = wait_for(lambda: batch.get(f"/items/{id}")["tasks"][0]["answers"])
        return answers[0]["choice"], answers[0]["no_object"]  # it is kept as a pick of one mask

    assert [verdict_on(id) for id in (good, poor, wrong)] == [
        (0, False),
        (None, False),
        (None, True),
    ]
    found = [mask for _, mask in exported(batch)]
    assert [any(np.array_equal(mask, each) for each in found) for mask in masks] == [1, 1, 0]


def mend_by_clicks(server, hands, inspect):
    batch = annotated(server, [LEFT, RIGHT], [("green", half_of(RIGHT))], "click")
    assert begin(hands, batch) == "click"
    hands.press("f")
    hands.click((RIGHT.middle[0] + 8, RIGHT.middle[1]))
    hands.look()
    inspect(hands.page)
    hands.press("Enter")

    assert_exports(batch, [RIGHT])
    return batch
