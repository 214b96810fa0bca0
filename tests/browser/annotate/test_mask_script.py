"""The browser's masks agree, to the pixel, with pycocotools and with the server's geometry."""

from importlib.resources import files

import numpy as np
import pytest
from pycocotools import mask as coco_mask

from maskwright.common.masks import polygons
from tests.browser.hands import decode

SOURCE = (files("maskwright.gateway") / "static/shared/mask.js").read_text()
SHAPE = (37, 53)


@pytest.fixture
def on_masks(page):
    """Maps a script's function of `(Mask, case)` that gives a Mask over cases, and returns RLEs."""

    def run(function, cases):
        script = f"""async ([source, cases]) => {{
            const {{ Mask }} = await import("data:text/javascript," + encodeURIComponent(source));
            return cases.map((one) => ({function})(Mask, one).toRle());
        }}"""
        return page.evaluate(script, [SOURCE, cases])

    return run


def encode(mask):
    rle = coco_mask.encode(np.asfortranarray(mask, np.uint8))
    return {"size": [int(side) for side in rle["size"]], "counts": rle["counts"].decode()}


def test_run_lengths_survive_the_round_trip(on_masks):
    random = np.random.default_rng(0)
    masks = [random.random(SHAPE) < share for share in (0, 0.02, 0.5, 0.98, 1)]
    photo = np.zeros((4000, 6000), bool, order="F")
    photo[1000:3000, 100:5900] = photo[:, 3000:3002] = photo[-1, -1] = True
    rles = [encode(mask) for mask in [*masks, photo, np.ones((1, 1)), np.eye(1, 9)]]

    assert on_masks("(Mask, rle) => Mask.fromRle(rle)", rles) == rles


def test_polygons_fill_the_pixels_that_the_server_would(on_masks):
    random = np.random.default_rng(1)
    start = random.random(SHAPE) < 0.5
    cases = [
        {"rle": encode(start), "ring": random.uniform(-10, 60, (7, 2)).tolist(), "adds": i % 2 == 0}
        for i in range(30)
    ]

    results = on_masks("(Mask, c) => Mask.fromRle(c.rle).withPolygon(c.ring, c.adds)", cases)

    for case, result in zip(cases, results, strict=True):
        wanted = np.where(polygons.fill([case["ring"]], SHAPE), case["adds"], start)
        assert result == encode(wanted)


def test_a_stroke_covers_the_pixels_within_its_radius(on_masks):
    random = np.random.default_rng(2)
    ends = random.uniform(-5, 55, (30, 2, 2))
    ends[0, 1] = ends[0, 0] = 20.3, 11.1
    cases = [[*pair.tolist(), random.uniform(0.7, 12)] for pair in ends]

    results = on_masks("(Mask, stroke) => new Mask(53, 37).withStroke(...stroke, true)", cases)

    centres = np.dstack(np.meshgrid(np.arange(53), np.arange(37))) + 0.5
    for (start, end), (*_, radius), result in zip(ends, cases, results, strict=True):
        step = end - start
        along = np.clip((centres - start) @ step / (step @ step or 1), 0, 1)
        distance = np.linalg.norm(centres - start - along[..., None] * step, axis=2)
        assert np.array_equal(decode(result), distance <= radius)
