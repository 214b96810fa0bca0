import numpy as np
import pytest

from maskwright.allocator.model.options import BatchOptions
from maskwright.evaluation.experiments.allocation import (
    Curve,
    audit_coverage,
    budget_curve,
    crowd,
    experts,
)
from maskwright.evaluation.simulation.people import CrowdRecord
from tests.support.squares import squares

RECORD = CrowdRecord([np.array([0.2, 0.8, 0.9, 0.9, 0.95]), np.array([0.7, 0.8, 0.9, 0.9, 0.9])])


def test_seconds_are_read_between_runs():
    curve = Curve([0, 2, 6], [0.8, 0.86, 0.94])
    assert curve.seconds_to(0.9) == pytest.approx(4)
    assert curve.seconds_to(0.7) == 0
    assert curve.seconds_to(0.95) is None


def test_the_fine_systems_curve_is_the_worst_images_redrawn():
    options = BatchOptions(strategy="fine")
    curve = budget_curve(squares([0.9, 0.2, 0.5]), options, experts(), [0, 18, 36])
    assert curve.seconds == [0, 18, 36]
    assert curve.quality == pytest.approx([1.6 / 3, 2.4 / 3, 2.9 / 3])


def test_the_same_crowd_has_a_fifth_of_its_people_replaced():
    careful, mixed = (crowd(RECORD, 0, kind).people for kind in (None, "careless"))
    same = [np.array_equal(careful[n].drawing_scores, mixed[n].drawing_scores) for n in careful]
    assert [person.skill == "crowd" for person in mixed.values()] == same
    assert sum(same) == 20


def test_an_audit_covers_the_truth_that_a_biased_predictor_misses():
    qualities = np.random.default_rng(0).uniform(0.3, 0.9, 200)
    found = audit_coverage(squares(qualities, predicted=0.9), size=50, seed=0)
    assert (found.predicted, found.truth) == pytest.approx((0.9, qualities.mean()), abs=0.001)
    assert 0.88 <= found.covered < 0.99
    assert found.half_width < 0.06
