import numpy as np
import pytest

from maskwright.allocator.quality_control.audit import estimate
from tests.support.squares import simulation, squares, team

MIXED = np.random.default_rng(0).beta(3, 1, 150).clip(0.05, 1)


def audits(result):
    return [task for item in result.items for task in item.tasks if task.purpose == "audit"]


@pytest.mark.parametrize("failure_rate", [0.02, 0.1, 0.4])
def test_the_interval_covers_the_truth_when_the_predictor_misses_failures(failure_rate):
    rng = np.random.default_rng(0)
    predicted = rng.beta(8, 1.5, 1000)
    actual = np.where(rng.random(1000) < failure_rate, 0.1, predicted - rng.uniform(0, 0.1, 1000))
    covered = []
    for _ in range(600):
        sample, rest = np.split(rng.permutation(1000), [50])
        _, low, high = estimate(predicted[sample], actual[sample], predicted[rest])
        covered.append(low <= actual[rest].mean() <= high)
        assert high - low < 0.22
    assert np.mean(covered) >= 0.87


def test_good_predictions_narrow_the_interval():
    actual = np.random.default_rng(0).uniform(0, 1, 500)
    informed = estimate(actual[:50], actual[:50], actual[50:])
    blind = estimate(np.full(50, 0.5), actual[:50], np.full(450, 0.5))
    assert informed.high - informed.low < (blind.high - blind.low) / 3
    assert informed.mean == pytest.approx(actual[50:].mean())


def test_spending_stops_at_the_target_and_an_audit_backs_it():
    result = simulation(squares(MIXED), target_quality=0.85, audit_size=20).run(8000)
    report = result.report.quality
    assert (report.basis, report.audited_images, len(audits(result))) == ("audited", 20, 20)
    assert report.mean >= 0.85
    assert report.low <= result.quality <= report.high
    assert result.seconds < 20 * 54 + 600
    assert all(item.tasks[-1].purpose == "audit" for item in result.items if item.audited_quality)


def test_an_audit_that_falls_short_brings_more_work_and_a_fresh_sample():
    images = squares([0.74] * 150, predicted=0.93)
    result = simulation(images, target_quality=0.88, audit_size=15).run(8000)
    assert len({task.audit for task in audits(result)}) >= 2
    assert result.report.quality.basis == "audited"
    assert result.quality >= 0.87


def test_trusted_workers_do_the_audit():
    batch = simulation(
        squares(MIXED), team(experts=1, crowd=4), target_quality=0.8, trusted_workers=["expert0"]
    )
    assert {task.answer.worker for task in audits(batch.run(6000))} == {"expert0"}


def test_the_operators_own_request_does_not_cost_another_audit():
    batch = simulation(squares(MIXED), target_quality=0.8, audit_size=10)
    item = next(item for item in batch.run(8000).items if not item.tasks)
    batch.commit(item, batch.events.send_to_person(item))
    result = batch.run(0)
    assert item.current.source == "draw"
    assert (len(audits(result)), result.report.quality.basis) == (10, "audited")


def test_too_small_a_budget_is_spent_on_work_and_the_claim_stays_a_prediction():
    result = simulation(squares(MIXED), target_quality=0.95).run(200)
    assert result.seconds > 190
    assert result.report.quality.basis == "predicted"
    assert [notice.code for notice in result.report.notices] == [
        "one_annotator",
        "target_missed",
        "not_audited",
    ]


def test_sloppy_auditors_are_no_reason_to_keep_spending():
    batch = simulation(
        squares([0.96] * 60), team(crowd=4), target_quality=0.9, workforce_quality=0.83
    )
    result = batch.run(9000)
    assert len(audits(result)) == 30
    assert result.report.quality.mean < 0.9 < result.quality
    assert [notice.code for notice in result.report.notices] == ["auditors_imprecise"]
