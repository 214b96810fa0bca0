import numpy as np

import maskwright
from maskwright.common.masks.overlap import jaccard
from maskwright.segmenter.prompted.holes import open_holes
from maskwright.segmenter.prompted.views import GridCandidate
from tests.support.pictures import colour_scene

RADIUS = np.hypot(*(np.indices((120, 160)) - np.array([58, 84])[:, None, None]))
DISC, RING = RADIUS < 45, (RADIUS < 45) & (RADIUS > 18)


def opened(pixels, spared=0):
    pool = [GridCandidate(np.where(mask, 6, -6).astype(np.float32), "sam") for mask in (DISC, RING)]
    return open_holes(pixels, pool, spared)[0].mask


def test_a_hole_that_shows_the_background_is_opened():
    assert np.array_equal(opened(colour_scene(RING)), RING)


def test_a_centre_of_another_colour_stays():
    pixels = colour_scene(RING)
    pixels[DISC & ~RING] = (200, 30, 30)
    assert np.array_equal(opened(pixels), DISC)


def test_a_mask_that_was_given_is_left_as_it_is():
    assert np.array_equal(opened(colour_scene(RING), spared=1), DISC)


def test_a_ring_keeps_its_hole_when_found_and_when_refined():
    pixels = colour_scene(RING)
    assert jaccard(maskwright.segment(pixels).mask, RING) > 0.95
    assert jaccard(maskwright.refine(pixels, RING, "sam"), RING) > 0.95
