import base64

import numpy as np
import pytest

from maskwright.clients.label_studio.pictures import HINT_COLOUR
from maskwright.clients.label_studio.project import project_for, task_for
from maskwright.common.formats import brush
from maskwright.common.imaging.loading import load_picture
from maskwright.common.masks import rle
from maskwright.common.masks.geometry import bounding_box
from maskwright.common.masks.overlap import jaccard
from tests.support.pictures import encoded, ring_and_dot


def task(kind, shape, masks=(), hint=None, copy_shape=None):
    candidates = [rle.encode(mask) for mask in masks]
    leased = {
        **{"id": "t", "lease": "l", "lease_seconds": 60, "kind": kind, "hint": hint},
        "image": {"id": "i", "url": "http://server/i", "height": shape[0], "width": shape[1]},
        "candidates": candidates,
        "mask": candidates[0] if candidates and kind == "draw" else None,
        **{"category": "cell", "instruction": ""},
    }
    return task_for(leased, lambda link: encoded(np.full(copy_shape or shape, 200, np.uint8)))


def embedded(task):
    pixels = load_picture(base64.b64decode(task["data"]["image"].partition(",")[2])).pixels
    assert pixels.shape[:2] == task["meta"]["shown"]
    return pixels.astype(int)


@pytest.mark.parametrize(
    ("shape", "hint", "shown"),
    [
        ((200, 8192), None, (100, 4096)),
        ((200, 8192), {"box": None, "point": [9, 9]}, (50, 2048)),
        ((60, 100), {"box": None, "point": [9, 9]}, (360, 600)),
    ],
)
def test_our_mask_has_the_size_of_the_picture_that_is_shown(shape, hint, shown):
    made = task("draw", shape, [ring_and_dot(shape)], hint)
    (region,) = made["predictions"][0]["result"]
    assert made["meta"]["shown"] == shown
    assert jaccard(brush.decode(region["value"]["rle"], shown), ring_and_dot(shown)) > 0.93


def test_an_empty_mask_is_no_prediction():
    assert task("draw", (6, 9), [np.zeros((6, 9), bool)])["predictions"] == []


def test_a_hint_is_marked_in_its_place_on_a_smaller_copy():
    hint = {"box": [1000, 400, 2000, 800], "point": None}
    pixels = embedded(task("box", (2000, 5000), hint=hint, copy_shape=(400, 1000)))
    marked = np.abs(pixels - HINT_COLOUR).sum(axis=2) < 150
    assert bounding_box(marked) == pytest.approx((195, 75, 410, 170), abs=2)


@pytest.mark.parametrize("shape", [(60, 100), (100, 60), (1, 1), (2000, 1)])
@pytest.mark.parametrize("count", [1, 3, 4])
def test_a_pick_lights_each_mask_in_its_own_panel(shape, count):
    made = task("pick", shape, [np.full(shape, index == 0) for index in range(count)])
    choices = [choice["value"] for choice in made["data"]["tools"]["choice"]]
    assert choices[count - 1 :] == [f"Mask {count}", "None of these", "No object here"]
    pixels = embedded(made)
    if shape[1] > 1:
        lit = np.count_nonzero(pixels[..., 0] - pixels[..., 2] > 20)
        dimmed = np.count_nonzero(np.abs(pixels - 120).max(axis=2) < 5)
        assert dimmed / lit == pytest.approx(count - 1, abs=0.15)


@pytest.mark.parametrize(
    ("name", "title"), [("", "Batch b1"), (" a\n", "Batch b1"), ("x" * 200, "x" * 50)]
)
def test_any_batch_name_makes_a_title_that_label_studio_takes(name, title):
    assert project_for({"id": "b1", "name": name})["title"] == title
