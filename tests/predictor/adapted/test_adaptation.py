"""Learning which object is meant, with the real networks and the shipped model."""

import cv2
import numpy as np
import pytest

from maskwright.common.imaging.picture import Picture
from maskwright.common.masks.overlap import jaccard
from maskwright.common.masks.patch import MaskPatch
from maskwright.common.messages.objects import MarkedObject
from maskwright.common.messages.segmentation import MaskRequest
from maskwright.predictor.adapted.adaptation import Adaptation
from maskwright.predictor.quality import adapt, rank
from maskwright.segmenter.requests import find_candidates
from tests.support.pairs import pair, searched, shows

TAUGHT, UNSEEN = range(6), range(6, 9)


def taught(mask_of, seeds=TAUGHT, **traits):
    return adapt(
        (searched(seed), MarkedObject(category="a", mask=MaskPatch.of(mask_of(seed)), **traits))
        for seed in seeds
    )


def found(seed, adaptation=None):
    return rank(searched(seed), adaptation=adaptation).best.mask.render()


def square(seed):
    return pair(seed)[1]


def disc(seed):
    return pair(seed)[2]


def widened(seed):
    return cv2.dilate(disc(seed).view(np.uint8), np.ones((5, 5), np.uint8)) > 0


def test_examples_turn_the_choice_to_a_lesser_object_and_travel_as_json():
    saved = taught(square).model_dump_json()
    adaptation = Adaptation.model_validate_json(saved)
    assert len(saved) < 20_000
    assert adaptation.before < 0.3 < 0.8 < adaptation.after
    for seed in UNSEEN:
        assert not shows(found(seed), square(seed))
        assert shows(found(seed, adaptation), square(seed))
    ranking = rank(searched(UNSEEN[0]), adaptation=adaptation)
    qualities = [each.quality for each in ranking.ranked]
    assert qualities == sorted(qualities, reverse=True)
    assert all(0 <= each.low <= each.quality <= each.high <= 1 for each in ranking.ranked)


def test_drawings_teach_where_the_edge_goes_and_approvals_do_not():
    adaptation = taught(widened)
    for seed in UNSEEN:
        before, after = (jaccard(found(seed, a), widened(seed)) for a in (None, adaptation))
        assert after > before + 0.04
    approved = taught(widened, by_computer=True)
    assert (approved.edge, approved.power) == (None, 1)


@pytest.mark.parametrize("odd", [(), (2,)])
def test_examples_that_agree_with_the_model_do_no_harm_even_if_one_is_a_mistake(odd):
    adaptation = taught(lambda seed: square(seed) if seed in odd else disc(seed))
    for seed in UNSEEN:
        before, after = (jaccard(found(seed, a), disc(seed)) for a in (None, adaptation))
        assert after > before - 0.01


def test_too_few_examples_or_empty_ones_change_nothing():
    adaptation = taught(lambda seed: square(seed) & (seed < 2))
    assert (adaptation.examples, adaptation.changes_masks) == (2, False)
    assert (
        rank(searched(6), adaptation=adaptation).model_dump_json()
        == rank(searched(6)).model_dump_json()
    )


def test_a_blank_picture_or_a_hint_is_left_to_the_model():
    adaptation, blank = taught(square, range(3)), Picture(np.zeros((40, 40, 3), np.uint8))
    assert rank(find_candidates(blank, MaskRequest()), adaptation=adaptation).best.quality == 0
    pointed = find_candidates(Picture(pair(0)[0]), MaskRequest(point=(57, 55)))
    assert shows(rank(pointed, adaptation=adaptation).best.mask.render(), disc(0))
