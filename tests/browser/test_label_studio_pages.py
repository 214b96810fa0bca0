"""Our tasks in a real Label Studio's own pages, done with real pointer and key input.

With RECORD set, the replies that the ordinary tests use are written afresh.
"""

import io
import json
import os
import re
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from maskwright.clients.client import Client
from maskwright.clients.label_studio.api import LabelStudio
from maskwright.clients.label_studio.bridge import Bridge, open_project
from maskwright.common.masks import rle
from maskwright.common.masks.overlap import jaccard
from maskwright.common.masks.patch import resize_mask
from tests.browser.annotate import flows
from tests.browser.batches import Batch
from tests.clients.label_studio.stand_in import RECORDING
from tests.support.pictures import grey_scene, ring_and_dot
from tests.support.studio import EMAIL, LEGACY_TOKEN, PASSWORD, running_studio
from tests.support.system import wait_for

pytestmark = pytest.mark.integrations

SMALL, WIDER_THAN_SHOWN = (60, 100), (1100, 4400)
CUT = (5, 35, 20, 55)
CATEGORY = '<i>cell</i> "$image"'
INSTRUCTION = "<img src=x onerror=alert(1)> & $question"


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    with running_studio(tmp_path_factory.mktemp("studio")) as studio:
        yield studio


@pytest.fixture
def annotator(browser, studio):
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        context.set_default_timeout(120_000)
        page = context.new_page()
        page.goto(f"{studio.url}/user/login/")
        page.fill("#email", EMAIL)
        page.fill("#password", PASSWORD)
        page.keyboard.press("Enter")
        page.wait_for_url(f"{studio.url}/")
        yield Annotator(page)


class Annotator:
    """Places are in percent of the picture."""

    def __init__(self, page):
        self.page = page
        self.picture = page.locator("img[alt=image]")

    def await_task(self, task):
        shown = self.page.locator(".lsf-current-task__task-id")
        expect(shown).to_have_text(re.compile(rf"^{task['id']}\b"), use_inner_text=True)
        expect(self.picture).to_have_js_property("naturalWidth", task["meta"]["shown"][1])
        self.page.locator(".konvajs-content").wait_for()

    def at(self, x, y):
        box = self.picture.bounding_box()
        return box["x"] + box["width"] * x / 100, box["y"] + box["height"] * y / 100

    def take(self, label):
        self.page.locator(".lsf-label", has_text=label).click()

    def drag(self, start, end):
        self.page.mouse.move(*self.at(*start))
        self.page.mouse.down()
        self.page.mouse.move(*self.at(*end), steps=6)
        self.page.mouse.up()

    def erase(self, start, end):
        """From the mask that the task came with."""
        region = self.page.locator(".lsf-outliner-item").first
        region.click()
        self.page.get_by_role("button", name="eraser").click()
        self.drag(start, end)
        region.click()

    def go_round(self, left, top, right, bottom):
        for corner in [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]:
            self.page.mouse.move(*self.at(*corner), steps=2)
            self.page.mouse.click(*self.at(*corner))
            self.page.wait_for_timeout(400)  # or two clicks count as a double click

    def press(self, button):
        with self.page.expect_response(lambda reply: "/annotations" in reply.url) as sent:
            self.page.get_by_role("button", name=button).click()
        assert sent.value.ok

    def submit(self):
        self.press("Submit current annotation")

    def sees(self, mask):
        """Whether the grey picture is tinted where the mask is, and only there."""
        shot = self.page.screenshot(clip=self.picture.bounding_box())
        pixels = np.asarray(Image.open(io.BytesIO(shot)).convert("RGB"), int)
        tinted = pixels[..., 0] - pixels[..., 2] > 40
        return jaccard(tinted, resize_mask(mask, tinted.shape)) > 0.9

    def keep_screenshot(self, name):
        if folder := os.environ.get("SCREENSHOTS"):
            self.page.screenshot(path=Path(folder, f"label-studio-{name}.png"))


def upload(server, shape):
    return server.upload(grey_scene(ring_and_dot(shape)))


def rectangle(shape, left, top, right, bottom):
    rows, columns = (np.indices(shape) + 0.5) * 100 / np.array(shape)[:, None, None]
    return (left < columns) & (columns < right) & (top < rows) & (rows < bottom)


def test_people_see_our_masks_and_do_every_kind_of_task(tidy_server, studio, annotator):
    kinds = {"pick": "pick", "box": "box", "outline": "outline", "draw": "draw"}
    kinds |= {"no_object": "draw", "skip": "box", "wide": "draw"}
    images = {n: upload(tidy_server, WIDER_THAN_SHOWN if n == "wide" else SMALL) for n in kinds}
    options = {"category": CATEGORY, "instruction": INSTRUCTION, "name": "<b>Cells</b>"}
    options["hints"] = {images["box"]: {"point": [20, 30]}}
    batch = Batch.with_tasks(tidy_server, *kinds.values(), images=[*images.values()], **options)
    ours = {name: rle.decode(batch.get(f"/items/{id}")["mask"]) for name, id in images.items()}
    project = open_project(LabelStudio(studio.url, LEGACY_TOKEN), batch.get())
    bridge = Bridge(Client(tidy_server.url, tidy_server.token), project, batch.id, pytest.fail)
    bridge.step()

    names = {id: name for name, id in images.items()}
    tasks = {names[task["data"]["maskwright_id"]]: task for task in studio.tasks(project.id)}
    annotator.page.goto(f"{project.url}/data?labeling=1")
    for name, task in tasks.items():
        annotator.await_task(task)
        expect(annotator.page.get_by_text(CATEGORY).last).to_be_visible()
        expect(annotator.page.get_by_text(INSTRUCTION).last).to_be_visible()
        if kinds[name] == "draw":
            wait_for(lambda name=name: annotator.sees(ours[name]), pause=0.5)
        do_task(annotator, name)
    if os.environ.get("RECORD"):
        record(studio, project, tasks)
    bridge.step()

    def answer_to(name):
        (answer,) = wait_for(lambda: batch.get(f"/items/{images[name]}")["tasks"][0]["answers"])
        assert answer["worker"] == EMAIL
        assert answer["seconds"] > 0
        return answer

    assert answer_to("pick")["choice"] == 1
    assert answer_to("box")["box"] == pytest.approx([10, 12, 60, 36], abs=0.5)
    assert answer_to("no_object")["no_object"]
    outline = rle.decode(answer_to("outline")["mask"])
    assert (outline == rectangle(SMALL, 10, 20, 70, 80)).all()
    for name, shape in [("draw", SMALL), ("wide", WIDER_THAN_SHOWN)]:
        drawn = rle.decode(answer_to(name)["mask"])
        edits = rectangle(shape, 70, 0, 100, 30) | rectangle(shape, 32, 40, 48, 52)
        stroke, hole = [(shape[0] * y // 100, shape[1] * x // 100) for x, y in [(85, 15), (40, 46)]]
        assert (drawn[stroke], drawn[hole], ours[name][hole]) == (True, False, True)
        assert jaccard(drawn & ~edits, ours[name] & ~edits & ~rectangle(shape, *CUT)) > 0.99
    # The plan may by now have spent what "no object" saved, so other tasks can be open too.
    again = [task["data"]["maskwright_id"] for task in studio.tasks(project.id, "open")]
    assert images["skip"] in again


def do_task(annotator, name):
    if name == "pick":
        annotator.page.keyboard.press("2")
    elif name == "box":
        annotator.take("Object")
        annotator.drag((10, 20), (70, 80))
    elif name == "outline":
        annotator.take("Object")
        annotator.go_round(10, 20, 70, 80)
    elif name == "no_object":
        annotator.page.get_by_text("No object here").click()
    elif name in ("draw", "wide"):
        annotator.erase((35, 46), (45, 46))
        annotator.take("Cut out")
        annotator.go_round(*CUT)
        annotator.take("Brush")
        annotator.drag((80, 15), (90, 15))
    annotator.keep_screenshot(name)
    annotator.press("skip-task") if name == "skip" else annotator.submit()


def record(studio, project, tasks):
    def refusal(http, path):
        return http.get(path).json() | {"exc_info": None}

    replies = {
        "annotations": {
            name: project.read(task["id"])["annotations"][0]
            for name, task in tasks.items()
            if name != "wide"
        },
        "unauthorized": refusal(studio.connect(Authorization="Token 0"), "/api/projects/"),
        "not_found": refusal(studio.http, "/api/tasks/999999/"),
    }
    RECORDING.write_text(json.dumps(replies, separators=(",", ":")) + "\n")


def test_people_find_check_and_click_with_dots(tidy_server, studio, annotator):
    def in_percent(x, y):
        return 100 * x / flows.SHAPE[1], 100 * y / flows.SHAPE[0]

    def put_dot(label, place):
        annotator.page.locator(".lsf-label").get_by_text(label, exact=True).click()
        annotator.page.mouse.click(*annotator.at(*place))

    @contextmanager
    def doing(kind, discs, marked):
        batch = flows.annotated(tidy_server, discs, marked, kind)
        project = open_project(LabelStudio(studio.url, LEGACY_TOKEN), batch.get())
        bridge = Bridge(Client(tidy_server.url, tidy_server.token), project, batch.id, pytest.fail)
        bridge.step()
        [task] = studio.tasks(project.id)
        annotator.page.goto(f"{project.url}/data?labeling=1")
        annotator.await_task(task)
        yield batch, task
        annotator.keep_screenshot(kind)
        annotator.submit()
        bridge.step()

    discs = [flows.LEFT, flows.MISLABELLED, flows.MISSING, flows.BOXED]
    marked = [("red", disc.mask) for disc in (flows.LEFT, flows.MISLABELLED, flows.GHOST)]
    with doing("find", discs, marked) as (batch, _):
        expect(annotator.page.locator(".lsf-outliner-item")).to_have_count(3)
        annotator.page.mouse.click(*annotator.at(*in_percent(*flows.GHOST.middle)))
        annotator.page.keyboard.press("Backspace")
        annotator.page.mouse.click(*annotator.at(*in_percent(*flows.MISLABELLED.middle)))
        annotator.page.locator(".lsf-label").get_by_text("green", exact=True).click()
        annotator.page.keyboard.press("Escape")
        put_dot("green", in_percent(*flows.MISSING.middle))
        annotator.take("Box: red")
        annotator.drag(in_percent(128, 108), in_percent(172, 152))
    flows.assert_exports(batch, discs)
    [find] = batch.get(f"/images/{batch.images[0]}")["finds"]
    assert (find["removed"], find["relabelled"], find["added"]) == (1, 1, 2)

    with doing("check", discs, marked) as (batch, task):
        [ghost] = flows.ids_of(batch, flows.GHOST.mask)
        rows, columns = task["meta"]["grid"]
        row, column = divmod([id for id, _ in task["data"]["objects"]].index(ghost), columns)
        put_dot("Wrong", (100 * (column + 0.5) / columns, 100 * (row + 0.5) / rows))
    wait_for(lambda: len(flows.exported(batch)) == 2)
    assert not any(mask[flows.GHOST.mask].any() for _, mask in flows.exported(batch))

    with doing("click", discs, [("red", flows.half_of(flows.LEFT))]) as (batch, _):
        put_dot("Include", in_percent(50, 40))
    flows.assert_exports(batch, [flows.LEFT])
