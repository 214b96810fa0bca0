import weakref
from functools import cache

import cv2
import numpy as np
import pytest
from skimage import data

from maskwright.common.imaging.loading import load_picture
from maskwright.common.masks.overlap import jaccard
from maskwright.common.messages.windows import SIZE_BANDS, WindowRequest, whole_image
from maskwright.segmenter.proposals import detections
from maskwright.segmenter.proposals.propose import likely_centres, propose


def test_a_survey_finds_the_astronaut_and_expects_a_large_object_there():
    picture = load_picture(data.astronaut())
    found = propose(picture, WindowRequest(turn=0, window=whole_image(picture.shape)))
    face, chest, flag = (120, 220), (330, 180), (60, 30)
    masks = [mask.render() for mask in found.masks[:8]]
    assert any(mask[face] and mask[chest] and not mask[flag] for mask in masks)
    assert found.density.shape == (SIZE_BANDS, 64, 64)
    assert found.density[0, 20:50, 10:40].sum() > 0.5 * found.density[0].sum()
    *corners, score = found.detections[0]
    assert corners == pytest.approx([20, 15, 365, 512], abs=25)
    assert score > 0.9


@pytest.mark.parametrize(("source", "warnings"), [("none", 0), ("/no/such/folder", 1)])
def test_a_survey_goes_on_without_a_detector(monkeypatch, caplog, source, warnings):
    monkeypatch.setenv("MASKWRIGHT_DETR_MODEL", source)
    monkeypatch.setattr(detections, "load_detr", detections.load_detr.__wrapped__)
    monkeypatch.setattr(detections, "_has_detector", cache(detections._has_detector.__wrapped__))
    picture = load_picture(data.astronaut())
    found = propose(picture, WindowRequest(turn=0, window=whole_image(picture.shape)))
    assert found.chances == sorted(found.chances, reverse=True) != []
    assert found.detections.shape == detections.detections_in(picture).shape == (0, 5)
    assert caplog.text.count("MASKWRIGHT_DETR_MODEL") == warnings


def test_masks_from_a_zoomed_window_land_in_the_image():
    image = data.coins()
    coin = cv2.circle(np.zeros_like(image), (347, 186), 31, 1, -1) > 0
    request = WindowRequest(turn=5, window=(256, 128, 128, 128), boxes=[(312, 158, 66, 60)])
    found = propose(load_picture(image), request)
    assert (found.request, found.density) == (request, None)
    assert jaccard(found.masks[0].render(), coin) > 0.85
    assert found.distances.areas[0] == pytest.approx(found.masks[0].render().sum(), rel=0.03)


def test_prompts_go_to_each_peak_in_turn():
    density = np.zeros((SIZE_BANDS, 20, 20), np.float32)
    density[5, 2, 15], density[5, 2, 14], density[5, 12, 4] = 1, 0.9, 0.7
    assert likely_centres(density, 2) * 20 == pytest.approx(np.array([[15.5, 2.5], [4.5, 12.5]]))


def test_no_pixels_are_kept_once_their_picture_has_gone():
    picture = load_picture(data.coins())
    propose(picture, WindowRequest(turn=5, window=(0, 0, 128, 128), boxes=[(20, 30, 50, 50)]))
    pixels = weakref.ref(picture.pixels)
    del picture
    assert pixels() is None
