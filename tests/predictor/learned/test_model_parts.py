import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

from maskwright.common.masks.overlap import box_overlaps, jaccard, overlaps, shared_areas
from maskwright.predictor.intervals import Intervals
from maskwright.predictor.learned.finalists import shortlist
from maskwright.predictor.learned.forest import Forest
from maskwright.predictor.learned.perceptron import Hyperparameters, Perceptron

ROWS = np.random.default_rng(0).random((600, 5), np.float32)
TARGETS = np.float32(0.2 + 0.6 * ((ROWS[:, 0] > 0.5) ^ (ROWS[:, 1] > 0.3)))


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def test_a_stored_forest_predicts_what_scikit_learn_does():
    stored = Forest.model_validate_json(Forest.fit(ROWS, TARGETS, max_iter=20).model_dump_json())
    original = HistGradientBoostingRegressor(max_iter=20, early_stopping=False).fit(ROWS, TARGETS)
    np.testing.assert_allclose(stored.predict(ROWS), original.predict(ROWS), atol=1e-5)


def test_merged_forests_predict_their_mean():
    forests = [Forest.fit(ROWS, y, max_iter=n) for y, n in ((TARGETS, 5), (ROWS[:, 2], 9))]
    expected = np.mean([forest.predict(ROWS) for forest in forests], axis=0)
    np.testing.assert_allclose(Forest.mean(forests).predict(ROWS), expected, atol=1e-5)


def test_a_perceptron_learns_what_no_line_can_whatever_the_scale():
    rows = ROWS * 100 + 500
    fitted = Perceptron.fit([rows] * 30, [TARGETS] * 30, Hyperparameters(units=32, steps=1200))
    assert np.abs(fitted.predict(rows) - TARGETS).mean() < 0.12
    twice = Perceptron.mean([fitted, fitted])
    np.testing.assert_allclose(twice.predict(rows), fitted.predict(rows), atol=1e-4)


def test_the_ranking_loss_teaches_which_row_of_a_block_is_best(rng):
    blocks = np.split(rng.random((3000, 4), np.float32), 500)
    # A difference too slight to matter to the fit of each row, beside one that whole blocks share.
    for block in blocks:
        block[:, 0] = block[0, 0]
    targets = [0.7 * block[:, 0] ** 3 + 0.1 * block[:, 1] for block in blocks]

    def hits(ranking):
        fitted = Perceptron.fit(
            blocks, targets, Hyperparameters(8, 200, dropout=0.2, ranking=ranking)
        )
        return np.mean([fitted.predict(block).argmax() == block[:, 1].argmax() for block in blocks])

    assert hits(ranking=0.3) > max(0.85, hits(ranking=0))


def test_intervals_cover_nine_in_ten_and_narrow_where_predictions_are_good(rng):
    predicted = rng.random(8000)
    true = predicted + rng.normal(0, 0.1, 8000) * (1.1 - predicted)
    intervals = Intervals.fit(predicted[:6000], true[:6000], bins=30)
    lows, highs = np.transpose([intervals.around(q) for q in predicted[6000:]])
    assert np.mean((lows <= true[6000:]) & (true[6000:] <= highs)) == pytest.approx(0.9, abs=0.04)
    assert np.ptp(intervals.around(0.9)) < np.ptp(intervals.around(0.2)) / 2


def test_the_shortlist_prefers_another_object_to_a_near_copy():
    masks = np.zeros((4, 40, 100), bool)
    masks[0, :, :40] = masks[1, 1:, :40] = masks[2, :, 60:] = masks[3, :, :30] = True
    assert shortlist(masks, np.array([0.8, 0.79, 0.7, 0.6])) == [0, 2, 3]


def test_overlaps_of_many_masks_match_those_of_each_pair(rng):
    masks = rng.random((5, 13, 7)) < 0.4
    expected = [[jaccard(first, second) for second in masks] for first in masks]
    np.testing.assert_allclose(overlaps(shared_areas(masks)), expected, atol=1e-6)
    boxes = [(5, 0, 10, 10), (20, 20, 5, 5), (0, 0, 0, 0)]
    np.testing.assert_allclose(box_overlaps((0, 0, 10, 10), boxes), [1 / 3, 0, 0])


def test_intervals_are_stretched_only_where_sets_differ():
    rng = np.random.default_rng(0)

    def labelled(noise):
        predicted = rng.uniform(0.5, 0.8, 2000)
        return np.c_[predicted, predicted + rng.normal(0, noise, 2000).clip(-0.45, 0.2)]

    alike, unlike = (Intervals.across([labelled(0.05), labelled(noise)]) for noise in (0.05, 0.12))
    new = labelled(0.15)
    inside = [
        np.mean(
            [
                low <= true <= high
                for predicted, true in new
                for low, high in [each.around(predicted)]
            ]
        )
        for each in (alike, unlike)
    ]
    assert inside[0] < 0.7 < 0.9 < inside[1]
