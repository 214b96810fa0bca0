import numpy as np
import pytest

from maskwright.segmenter.finder.categories import FEATURES, PLAIN, fit_classifier


def draw(rng, categories, apart):
    centres = np.random.default_rng(0).normal(0, apart, (4, FEATURES + PLAIN))
    return centres[categories] + rng.normal(size=(len(categories), FEATURES + PLAIN))


@pytest.mark.parametrize("seed", [1, 2])
def test_a_rare_category_is_told_and_an_unseen_one_never_is(seed):
    rng, categories = np.random.default_rng(seed), np.repeat([0, 1, 3], [100, 3, 20])
    classifier = fit_classifier(draw(rng, categories, 0.6), categories, 4)
    chances = classifier.chances(draw(rng, categories, 0.6))
    assert (chances.argmax(axis=1) == categories).all()
    assert chances[:, 2].max() < 1e-6


@pytest.mark.parametrize("seed", [1, 2])
def test_categories_that_look_alike_stay_in_doubt(seed):
    rng, categories = np.random.default_rng(seed), np.repeat([0, 1], 60)
    chances = fit_classifier(draw(rng, categories, 0), categories, 2).chances(
        draw(rng, categories, 0)
    )
    assert chances.max(axis=1).mean() < 0.7
