"""Works the annotation page as a person does: by mouse, finger and key, in the image's pixels."""

import re
import time
from contextlib import contextmanager

import numpy as np
from playwright.sync_api import expect
from pycocotools import mask as coco_mask

MARGIN = 20  # CSS pixels around an image that fits the stage


def blob(shape=(240, 320), seed=0):
    """A bright ellipse on noisy dark ground."""
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    inside = (rows / shape[0] - 0.5) ** 2 + (columns / shape[1] - 0.5) ** 2 < 0.25**2
    noise = np.random.default_rng(seed).integers(0, 40, shape)
    return (np.where(inside, 190, 30) + noise).astype(np.uint8)


def decode(rle):
    return coco_mask.decode({"size": rle["size"], "counts": rle["counts"].encode()}).astype(bool)


def rectangle(left, top, right, bottom):
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


class Hands:
    def __init__(self, page, shape=(240, 320)):
        self.page = page
        self.shape = shape
        self.stage = page.locator("#stage")
        self.editor = page.locator("#editor")

    def wait_for_task(self):
        """The kind of the task on the screen."""
        expect(self.page.locator("#editor:not([inert])")).to_be_visible()
        self.look()
        return self.editor.get_attribute("data-kind")

    def look(self):
        """Wait for the page's sign that what it shows could be seen, and so can be sent."""
        expect(self.editor).to_have_attribute("data-seen", "")

    @property
    def task_id(self):
        return self.editor.get_attribute("data-task")

    @property
    def scale(self):
        """Screen pixels for each image pixel, while the whole image is in view."""
        area = self.stage.bounding_box()
        height, width = self.shape
        return min((area["width"] - 2 * MARGIN) / width, (area["height"] - 2 * MARGIN) / height)

    def locate(self, x, y):
        area, scale = self.stage.bounding_box(), self.scale
        return (
            area["x"] + area["width"] / 2 + (x - self.shape[1] / 2) * scale,
            area["y"] + area["height"] / 2 + (y - self.shape[0] / 2) * scale,
        )

    def press(self, *keys):
        for key in keys:
            if key in ("Enter", "n") and self.editor.is_visible():
                self.look()
            self.page.keyboard.press(key)

    def click(self, *points, button="left"):
        for place in [self.locate(*point) for point in points]:
            self.page.mouse.click(*place, button=button)

    @contextmanager
    def holding(self, key):
        self.page.keyboard.down(key)
        yield
        self.page.keyboard.up(key)

    def click_crop(self, id, button="left"):
        self.page.locator(f'.crop[data-object="{id}"]').click(button=button)

    def polygon(self, ring):
        self.click(*ring, ring[0])

    def drag(self, *points):
        first, *rest = [self.locate(*point) for point in points]
        self.page.mouse.move(*first)
        self.page.mouse.down()
        for place in rest:
            self.page.mouse.move(*place, steps=3)
        self.page.mouse.up()

    def touch(self, *frames, seconds=0):
        """Put fingers down, move them and lift them. A frame has each finger's screen position."""
        screen = self.page.context.new_cdp_session(self.page)
        kinds = ["touchStart", *["touchMove"] * (len(frames) - 1), "touchEnd"]
        start = time.time()  # told to the browser, so that a busy machine makes no tap a long one
        for kind, fingers in zip(kinds, [*frames, []], strict=True):
            points = [{"id": finger, "x": x, "y": y} for finger, (x, y) in enumerate(fingers)]
            event = {
                "type": kind,
                "touchPoints": points,
                "timestamp": start + seconds * (not points),
            }
            screen.send("Input.dispatchTouchEvent", event)

    def submit(self, *keys):
        """Send the answer with Enter, or with `keys`. Returns what the page sent."""
        with self.page.expect_response(re.compile("/answer$")) as answered:
            self.press(*keys or ["Enter"])
        assert answered.value.ok, answered.value.text()
        return answered.value.request.post_data_json
