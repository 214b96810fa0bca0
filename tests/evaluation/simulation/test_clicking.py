import numpy as np
import pytest

from maskwright.common.imaging.crops import filled_box
from maskwright.evaluation.simulation.clicking import MOST_CLICKS, click_object

SHAPE = (4000, 6000)


def box(*sides):
    return filled_box(sides, SHAPE)


WANTED = box(100, 200, 21, 21)


def clicked(masks, skill="expert", start=None, seed=0):
    def assist(clicks):
        return masks[min(len(clicks), len(masks)) - 1]

    return click_object(assist, WANTED, skill, np.random.default_rng(seed), start)


def test_an_expert_clicks_the_heart_of_the_largest_error_until_the_mask_is_good():
    result = clicked([box(100, 200, 42, 21), box(100, 200, 21, 10), box(100, 200, 21, 19)])
    assert result.clicks[:2] == [(110.5, 210.5, 1), (131.5, 210.5, 0)]
    assert result.clicks[2][1:] == (215.5, 1)
    assert result.jaccard == pytest.approx(19 / 21)


def test_the_best_mask_is_kept_and_every_click_is_paid_for():
    half = box(100, 200, 21, 11)
    result = clicked([box(0, 0, 5, 5), half, box(100, 200, 21, 3)])
    assert len(result.clicks) == MOST_CLICKS
    assert result.mask is half


def test_a_good_start_needs_no_click_and_a_poor_one_is_corrected():
    assert clicked([], start=WANTED).clicks == []
    assert clicked([WANTED], start=box(100, 200, 42, 21)).clicks == [(131.5, 210.5, 0)]


def test_a_crowd_slips_by_a_tenth_of_the_object():
    spots = np.array([clicked([WANTED], "crowd", seed=seed).clicks[0] for seed in range(400)])
    np.testing.assert_allclose(spots.mean(axis=0), (110.5, 210.5, 1), atol=0.5)
    np.testing.assert_allclose(spots.std(axis=0), (2.1, 2.1, 0), atol=0.35)


def test_a_careless_person_clicks_once_and_takes_what_comes():
    result = clicked([box(0, 0, 5, 5)], "careless", start=WANTED)
    assert (len(result.clicks), result.jaccard) == (1, 0)
