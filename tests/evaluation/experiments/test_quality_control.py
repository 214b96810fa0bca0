import numpy as np
import pytest

from maskwright.allocator.model.options import NO_CONTROL, BatchOptions
from maskwright.evaluation.experiments.allocation import crowd
from maskwright.evaluation.experiments.quality_control import UNHELPFUL, Comparison, Run, run_batch
from maskwright.evaluation.simulation.people import CrowdRecord
from tests.support.squares import squares

RECORD = CrowdRecord([np.array([0.2, 0.8, 0.9, 0.9, 0.95]), np.array([0.7, 0.8, 0.9, 0.9, 0.9])])


def runs(images, kind, **options):
    return [
        run_batch(images, crowd(RECORD, n, kind, size=10, seed=n), BatchOptions(seed=n, **options))
        for n in range(3)
    ]


@pytest.mark.parametrize("kind", UNHELPFUL)
def test_each_unhelpful_kind_is_barred_and_nobody_else(kind):
    found = runs(squares(np.linspace(0.3, 0.95, 120)), kind)
    assert sum(run.unhelpful_barred for run in found) >= 5  # of six
    assert sum(run.careful_barred for run in found) == 0
    assert np.mean([abs(run.stated - run.true) for run in found]) < 0.05


@pytest.mark.parametrize("kind", ["careless", "no object"])
def test_control_recovers_most_of_the_loss(kind):
    images = squares(np.linspace(0.3, 0.95, 120))
    careful, uncontrolled = (runs(images, each, control=NO_CONTROL) for each in (None, kind))
    assert Comparison(careful, uncontrolled, runs(images, kind)).recovered()[0] > 0.5


def test_a_misled_computer_gets_nobody_barred_and_no_right_answer_set_aside():
    found = runs(squares([0] * 80, predicted=0.95), None)
    assert [(run.careful_barred, run.right_set_aside) for run in found] == [(0, 0)] * 3
    assert min(run.right for run in found) > 40


def test_the_share_recovered_is_of_the_mean_loss():
    def of(*qualities):
        return [Run(quality, 0, 0, 0, 0, 0, 0) for quality in qualities]

    share, error = Comparison(of(0.9, 0.9), of(0.8, 0.6), of(0.85, 0.85)).recovered()
    assert (share, error) == pytest.approx((0.75, 0.125))
