import subprocess
import sys

import numpy as np
import pytest

import maskwright
from maskwright.common.masks.geometry import bounding_box
from maskwright.common.masks.overlap import jaccard
from tests.support.pictures import blob, colour_scene, grey_scene, save

TRUTH = blob((120, 180))
IMAGE = colour_scene(TRUTH)


def test_importing_loads_no_imaging_library():
    check = "import maskwright, sys; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)


@pytest.mark.parametrize("method", ["neural", "classic"])
def test_a_path_and_an_array_give_the_object(tmp_path, method):
    result = maskwright.segment(IMAGE, method=method)
    assert (result.mask.dtype, result.mask.shape) == (bool, TRUTH.shape)
    assert jaccard(result.mask, TRUTH) > 0.9
    assert 0 <= result.interval[0] <= result.quality <= result.interval[1] <= 1
    assert np.array_equal(result.candidates[0].mask, result.mask)
    assert np.array_equal(
        maskwright.segment(save(tmp_path / "a.png", IMAGE), method).mask, result.mask
    )


@pytest.mark.parametrize("hint", [{"point": (150, 95)}, {"box": (133, 78, 34, 34)}])
def test_a_hint_chooses_the_smaller_object(hint):
    small = np.hypot(*(np.indices(TRUTH.shape) - np.array([95, 150])[:, None, None])) < 15
    assert jaccard(maskwright.segment(colour_scene(TRUTH | small), **hint).mask, small) > 0.8


def test_a_true_mask_is_rated_above_a_shifted_one():
    true, shifted = (maskwright.predict_quality(IMAGE, m) for m in (TRUTH, np.roll(TRUTH, 35, 1)))
    assert isinstance(true, float)
    assert true > shifted + 0.2


@pytest.mark.parametrize("tool", ["grabcut", "chan-vese", "lankton", "sam"])
def test_each_tool_improves_a_rough_mask_and_leaves_an_empty_one(tool):
    image, rough = grey_scene(TRUTH), np.roll(TRUTH, (4, 5), (0, 1))
    assert jaccard(maskwright.refine(image, rough, tool=tool), TRUTH) > jaccard(rough, TRUTH) + 0.1
    assert not maskwright.refine(image, np.zeros_like(TRUTH), tool=tool).any()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: maskwright.segment(IMAGE, method="magic"), "neural"),
        (lambda: maskwright.segment(IMAGE, point=(999, 1)), "outside"),
        (lambda: maskwright.segment(IMAGE, box=(1, 1, 9, 9), point=(90, 60)), "either"),
        (lambda: maskwright.refine(IMAGE, TRUTH, tool="lasso"), "grabcut"),
        (lambda: maskwright.predict_quality(IMAGE, TRUTH.T), "size"),
    ],
)
def test_bad_input_names_the_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_segment_many_gives_each_box_or_point_its_own_object():
    left = np.pad(blob(), ((0, 0), (0, blob().shape[1])))
    truths = [left, left[:, ::-1]]
    scene = grey_scene(truths[0] | truths[1])
    boxes = np.array([bounding_box(truth) for truth in truths])
    by_box = maskwright.segment_many(scene, boxes=boxes, categories=["egg", "hen"])
    by_point = maskwright.segment_many(scene, points=boxes[:, :2] + boxes[:, 2:] / 2)
    for found, truth in zip(by_box + by_point, truths * 2, strict=True):
        assert jaccard(found.mask, truth) > 0.8
        assert 0 < found.quality <= 1
    assert [found.category for found in by_box + by_point] == ["egg", "hen", None, None]
    assert maskwright.segment_many(scene, boxes=[]) == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "either boxes or points"),
        ({"boxes": [(5, 5, 9, 9), (0.33, 0.77, 0.46, 0.24)]}, "index 1: .* looks normalised"),
        ({"points": [(0.5, 0.25)]}, "looks normalised"),
        ({"boxes": (5, 5, 9, 9)}, "box at index 0"),
        ({"points": [(5, 5)], "categories": []}, "a name for each point"),
        ({"points": [(5, 5)] * 5001}, "at most 5,000"),
    ],
)
def test_segment_many_says_which_argument_is_wrong(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        maskwright.segment_many(grey_scene(), **arguments)
