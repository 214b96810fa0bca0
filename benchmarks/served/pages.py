"""What an annotator waits for, from their own input to the frame that shows its result."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from playwright.sync_api import expect, sync_playwright
from skimage import data as bundled
from skimage import filters, measure, segmentation

from maskwright.allocator.model.options import NO_CONTROL
from maskwright.clients.client import Client
from maskwright.common.masks import rle
from tests.browser.batches import Batch
from tests.browser.conftest import LAPTOP, NO_OUTSIDE_NETWORK, PATIENCE_MS
from tests.browser.hands import Hands
from tests.support.system import running_server, wait_for

from ..harness import Row
from .services import write_photos

TASKS, CLICKS_A_TASK, BATCH = 20, 5, 400
PAUSE_MS = 300  # from one input to the next: quicker than people work
CROWD = 500
# Each input's wait ends after the first frame that is painted once its result is in.
STOPWATCH = """() => {
    const editor = document.getElementById("editor");
    let since = null;
    window.waits = [];
    const stop = () => {
        if (since === null || editor.hasAttribute("data-waiting")) return;
        const start = since;
        since = null;
        requestAnimationFrame(() => setTimeout(() => waits.push(performance.now() - start)));
    };
    for (const type of ["pointerup", "keydown"]) {
        addEventListener(type, ({timeStamp}) => (since = timeStamp), true);
    }
    addEventListener("pointerup", stop); // after the page's own handler, if that asked nothing
    new MutationObserver(stop).observe(editor, {attributeFilter: ["data-task", "data-waiting"]});
}"""


def coins() -> tuple[np.ndarray, list]:
    pixels = bundled.coins()
    seeds = (pixels < 30) + 2 * (pixels > 150)
    labels = measure.label(segmentation.watershed(filters.sobel(pixels), seeds) == 2)
    return pixels, [labels == each.label for each in measure.regionprops(labels) if each.area > 500]


def finds(server, count: int) -> tuple[Batch, tuple, list]:
    """A `find` on each of `count` pictures, and the middles of the coins that they leave out."""
    pixels, masks = coins()
    # No two are alike, so that each must be encoded.
    images = [server.upload(cv2.add(pixels, np.full_like(pixels, n))) for n in range(count)]
    annotations = [
        {"image": image, "category": "coin", "mask": rle.encode(mask), "score": 0.7}
        for image in images
        for mask in masks[CLICKS_A_TASK:]
    ]
    options = {"kinds": ["find"], "method": "neural", "control": NO_CONTROL.model_dump()}
    batch = Batch(server, images, annotations=annotations, **options)
    batch.post("/start", budget={"seconds": 400 * count})
    return batch, pixels.shape, [np.argwhere(mask).mean(0)[::-1] for mask in masks[:CLICKS_A_TASK]]


def begin(browser, batch: Batch, shape, alter=None) -> Hands:
    page = browser.new_context(viewport=LAPTOP).new_page()
    page.set_default_timeout(PATIENCE_MS)
    if alter:
        page.route("**/lease", alter)
    page.goto(f"{batch.post('/links')['url']}?worker=benchmark")
    hands = Hands(page, shape)
    hands.wait_for_task()
    page.evaluate(STOPWATCH)
    return hands


def timed(hands: Hands, act, *inputs, **options) -> float:
    hands.page.evaluate("waits.length = 0")
    act(*inputs, **options)
    hands.page.wait_for_timeout(PAUSE_MS)
    return wait_for(lambda: hands.page.evaluate("waits"))[0] / 1000


def row(work: str, waits: list[float], note: str) -> Row:
    median, p95 = np.percentile(waits, [50, 95])
    return Row(
        f"{work}, 95th percentile",
        p95,
        note=f"median {1000 * median:.0f} ms of {len(waits)}; {note}",
    )


def among_many(browser, server) -> Row:
    """The task's objects are swapped for small discs on their way to the page."""
    batch, shape, _ = finds(server, 1)
    middles = [(12 + 15 * (n % 25), 8 + 15 * (n // 25)) for n in range(CROWD)]
    discs = [cv2.circle(np.zeros(shape, np.uint8), middle, 6, 1, -1) for middle in middles]
    objects = [
        {"id": str(n), "category": "abc"[n % 3], "mask": rle.encode(disc)}
        for n, disc in enumerate(discs)
    ]

    def swell(route):
        reply = route.fetch()
        task = reply.json() | {"objects": objects, "categories": [*"abc"]} if reply.body() else None
        route.fulfill(response=reply, json=task)

    hands = begin(browser, batch, shape, swell)
    waits = [timed(hands, hands.click, middle, button="right") for middle in middles[::25]]
    expect(hands.page.locator("#count")).to_have_text(f"{CROWD - len(waits)} objects")
    hands.page.context.close()
    return row(f"removing one of {CROWD} objects", waits, "every outline is painted again")


def measure_pages(folder: Path, tasks: int = TASKS, batch_size: int = BATCH) -> Iterator[Row]:
    photos = write_photos(folder / "photos", batch_size, seed=0)
    expect.set_options(timeout=PATIENCE_MS)
    with running_server(folder / "data") as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu", *NO_OUTSIDE_NETWORK]
        )
        yield among_many(browser, server)

        batch, shape, missing = finds(server, tasks + 1)
        with Client(server.url, server.token) as client:
            images = [client.upload(path, path.name)["id"] for path in photos]
            bulk = client.post("/v1/batches", {"images": images, "budget": {"seconds": 0}})["id"]
        all_there = f"{len(coins()[1])} objects"
        hands, clicks, submits = begin(browser, batch, shape), [], []
        for _ in range(tasks):
            hands.look()
            clicks += [timed(hands, hands.click, middle) for middle in missing]
            expect(hands.page.locator("#count")).to_have_text(all_there)
            hands.look()
            submits.append(timed(hands, hands.page.keyboard.press, "Enter"))
        counts = server.http.get(f"/v1/batches/{bulk}").json()["counts"]
    if not counts["pending"]:
        raise RuntimeError("The batch ended before the tasks did. Raise BATCH.")
    note = f"the batch finished {counts['ok']} photos meanwhile"
    yield row("a click to its mask on screen, while a batch runs", clicks, note)
    yield row("Submit to the next `find` on screen, while a batch runs", submits, note)


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield from measure_pages(Path(folder))
