import numpy as np
import pytest

from maskwright.predictor.shape import FEATURE_NAMES, shape_features


def describe(mask):
    return dict(zip(FEATURE_NAMES, shape_features(mask), strict=True))


def disc(scale=1):
    rows, columns = np.ogrid[: 200 * scale, : 400 * scale]
    return np.hypot(rows + 0.5 - 100 * scale, columns + 0.5 - 100 * scale) <= 50 * scale


@pytest.mark.parametrize("scale", [1, 3])
def test_a_disc_has_the_features_of_a_circle_at_any_large_size(scale):
    found = describe(disc(scale))
    assert found.pop("radius_mean") == pytest.approx(50, abs=0.6)
    assert found.pop("radius_deviation") < 0.4
    assert found.pop("shape_factor") > 0.88  # a staircase is a little longer than a circle
    expected = {"extent": np.pi / 4, "solidity": 1, "centre_x": 0.25, "centre_y": 0.5}
    expected |= {"coverage": np.pi / 32, "box_coverage": 1 / 8}
    assert found == pytest.approx(expected, abs=0.015)


def test_an_l_shape_is_neither_solid_nor_round():
    mask = np.zeros((200, 200), bool)
    mask[:, :100] = mask[100:] = True
    found = describe(mask)
    assert found["extent"] == 0.75
    assert found["solidity"] == pytest.approx(6 / 7, abs=0.01)
    assert found["shape_factor"] == pytest.approx(4 * np.pi * 3 / 64, abs=0.01)
    assert (found["centre_x"], found["centre_y"]) == pytest.approx((5 / 12, 7 / 12))


def test_one_pixel_and_no_pixel_are_finite():
    assert shape_features(np.ones((1, 1), bool)).tolist() == [0, 0, 1, 1, 1, 0.5, 0.5, 1, 1]
    assert shape_features(np.zeros((4, 4), bool)).tolist() == [0] * 9
