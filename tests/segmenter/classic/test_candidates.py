import numpy as np
import pytest
from scipy import ndimage
from skimage import data

from maskwright.common.masks.overlap import jaccard
from maskwright.segmenter.classic.candidates import classic_candidates


def two_squares():
    """A bright ring, which is the larger object once filled, and a solid square."""
    pixels = np.zeros((60, 90, 3), np.uint8)
    pixels[10:40, 10:40] = 200
    pixels[12:38, 12:38] = 0
    pixels[20:40, 60:80] = 200
    return pixels


def square(top, left, side):
    mask = np.zeros((60, 90), bool)
    mask[top : top + side, left : left + side] = True
    return mask


def test_holes_are_filled_before_the_largest_object_is_kept():
    assert np.array_equal(classic_candidates(two_squares())["otsu"], square(10, 10, 30))


def test_a_point_chooses_the_object_under_it():
    assert np.array_equal(classic_candidates(two_squares(), (70, 30))["otsu"], square(20, 60, 20))
    assert not classic_candidates(two_squares(), (50, 55))["otsu"].any()


def test_the_complement_finds_a_dark_object():
    assert np.array_equal(
        classic_candidates(255 - two_squares())["otsu-complement"], square(10, 10, 30)
    )


def test_local_thresholds_find_an_object_on_a_slope_that_defeats_otsu():
    truth = square(20, 15, 14)
    grey = np.tile(np.repeat(np.arange(18) * 2, 5), (60, 1)) + 20 * truth
    masks = classic_candidates(np.dstack([grey] * 3).astype(np.uint8))
    assert jaccard(masks["otsu"], truth) < 0.2
    assert jaccard(masks["median"], truth) > 0.9


@pytest.mark.parametrize("name", ["hough-3", "hough-5", "hough-10"])
@pytest.mark.parametrize("contrast", [4, 120])
def test_hough_circles_find_texture_at_any_contrast(name, contrast):
    grey = np.full((200, 200), 128.0)
    grey[50:150, 50:150] += np.random.default_rng(0).uniform(-contrast, contrast, (100, 100))
    mask = classic_candidates(np.dstack([grey] * 3).astype(np.uint8))[name]
    assert jaccard(mask, np.pad(np.ones((100, 100), bool), 50)) > 0.6


def test_a_photo_gives_eight_solid_objects_of_its_own_size():
    pixels = data.coffee()[::2, ::2]
    masks = classic_candidates(pixels)
    assert len(masks) == 8
    for mask in masks.values():
        assert mask.shape == pixels.shape[:2]
        assert ndimage.label(mask, np.ones((3, 3)))[1] == 1
        assert np.array_equal(mask, ndimage.binary_fill_holes(mask))


def test_the_most_objects_that_an_image_can_hold_are_told_apart():
    pixels = np.zeros((400, 400, 3), np.uint8)
    pixels[::2, ::2] = 255
    pixels[398, 396:399] = 255
    assert np.argwhere(classic_candidates(pixels)["otsu"]).tolist() == [
        [398, column] for column in (396, 397, 398)
    ]
