import time

import numpy as np

from maskwright.common.looks import covering


def clusters(*sizes):
    kinds = np.repeat(np.arange(len(sizes)), sizes)
    return kinds, np.eye(100)[kinds] + np.random.default_rng(0).normal(0, 0.01, (len(kinds), 100))


def test_each_look_is_chosen_once_and_the_commonest_first():
    kinds, looks = clusters(10, 80, 3)
    assert kinds[covering(looks, 3)].tolist() == [1, 0, 2]


def test_covered_looks_are_passed_over():
    kinds, looks = clusters(10, 80, 3)
    assert kinds[covering(looks, 2, covered=[50])].tolist() == [0, 2]


def test_no_image_is_chosen_twice_even_among_copies():
    assert sorted(covering(np.ones((4, 3)), 9, covered=[2])) == [0, 1, 3]
    assert covering([], 5) == []


def test_a_large_batch_is_quick():
    kinds, looks = clusters(90_000, 9_000, 1_000)
    start = time.thread_time()
    assert set(kinds[covering(looks, 5)]) == {0, 1, 2}
    assert time.thread_time() - start < 2
