import itertools

import numpy as np
import pytest

from maskwright.allocator.planning.knapsack import Steps


def test_steps_follow_each_hull_and_skip_what_lies_under_it():
    costs = np.array([[3.0, 7, 20, 54], [3, 7, 20, 54]])
    gains = np.array([[0.01, 0.4, 0.41, 0.6], [0.09, np.nan, -0.1, 0.095]])
    steps = Steps.best_first(costs, gains, least_gain=0.01)
    assert list(zip(steps.row, steps.option, steps.cost, strict=True)) == [
        (0, 1, 7),
        (1, 0, 3),
        (0, 3, 47),
    ]
    assert [part.tolist() for part in steps.choices()] == [[0, 1], [3, 0]]
    assert [part.tolist() for part in steps.within(56).choices()] == [[0, 1], [1, 0]]
    assert len(steps.within(100, wanted_gain=0.3).row) == 1
    assert len(steps.within(100, wanted_gain=0).row) == 0


@pytest.mark.parametrize("seed", range(10))
def test_every_prefix_is_the_best_use_of_its_cost(seed):
    rng = np.random.default_rng(seed)
    costs, gains = rng.uniform(1, 9, (4, 3)), rng.uniform(-0.2, 1, (4, 3))
    steps = Steps.best_first(costs, gains, least_gain=1e-9)
    menus = np.pad(np.stack([costs, gains], axis=2), ((0, 0), (1, 0), (0, 0)))
    totals = np.array([np.sum(choice, axis=0) for choice in itertools.product(*menus)])
    for cost, gain in zip(steps.cost.cumsum(), steps.gain.cumsum(), strict=True):
        assert gain == pytest.approx(totals[totals[:, 0] <= cost + 1e-9, 1].max())
