import numpy as np

from maskwright.predictor.adapted.fitting import _helps

BEFORE = np.full(10, 0.7)


def test_one_unlucky_example_in_ten_does_not_discard_what_was_learned():
    assert _helps(BEFORE, BEFORE + np.r_[-0.3, 0.2, np.zeros(8)])


def test_a_steady_loss_does_and_so_does_a_loss_on_very_few():
    assert not _helps(BEFORE, BEFORE - np.linspace(0, 0.04, 10))
    assert not _helps(BEFORE[:3], BEFORE[:3] + np.array([-0.3, 0.2, 0]))
