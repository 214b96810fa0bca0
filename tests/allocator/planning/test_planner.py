from collections import Counter

import numpy as np
import pytest

from maskwright.allocator.model.budgets import Budget
from maskwright.allocator.model.options import BatchOptions
from maskwright.allocator.model.plan import Situation
from maskwright.allocator.model.summaries import summarise
from maskwright.allocator.planning.forecast import Prediction, forecast
from maskwright.allocator.planning.planner import plan
from tests.support.squares import Square, simulation, squares, team

MIXED = np.random.default_rng(0).beta(3, 1, 120).clip(0.05, 1)


def segmented(images, **options):
    batch = simulation(images, **options)
    for item in batch.items:
        batch.commit(item, batch.events.begin(item))
    return batch


def first_plan(batch, seconds, **situation):
    situation = Situation(budget_ms=seconds * 1000, **situation)
    return plan(batch.options, situation, map(summarise, batch.items))


def codes(result):
    return [notice.code for notice in result.report.notices]


def test_coarse_outlines_the_worst_and_runs_the_tool_once_on_every_image():
    images = squares([0.9, 0.2, 0.6, 0.1, 0.8])
    result = simulation(images, strategy="coarse").run(59)
    sources = [item.current.source for item in result.items]
    assert sources == ["auto", "outline", "auto", "outline", "auto"]
    for image in images:
        steps = [(order.kind, order.method, order.tool) for order in image.requests]
        assert steps == [("find", "classic", None), ("refine", "classic", "grabcut")]


def test_fine_ranks_the_tools_results_and_has_the_worst_drawn():
    images = [Square("a", 0.9, predicted=0.1), Square("b", 0.3, predicted=0.95)]
    result = simulation(images, strategy="fine").run(54)
    assert [item.current.source for item in result.items] == ["auto", "draw"]
    assert [order.tool for order in images[0].requests] == [None, "lankton"]


@pytest.mark.parametrize("strategy", ["coarse", "fine"])
def test_the_papers_systems_use_no_control_unless_asked(strategy):
    result = simulation(squares(MIXED), team(crowd=3, careless=3), strategy=strategy).run(2000)
    assert {purpose for _, purpose in result.answered} == {"work"}
    assert result.report.barred == []
    asked = simulation(squares(MIXED), team(crowd=3), strategy=strategy, control={"redundancy": 2})
    answered = asked.run(2160).answered
    kind = "outline" if strategy == "coarse" else "draw"
    assert answered[kind, "work"] == answered[kind, "redundancy"] > 0


def test_adaptive_matches_the_task_to_the_image():
    images = [
        Square("good", 0.97),
        Square("wrong favourite", 0.4, runner_up=0.95),
        Square("needs a box", 0.3),
        Square("hopeless", 0.2, prospects={"pick": 0.2, "box": 0.22, "outline": 0.25}),
    ]
    predictions = [Prediction.of(image.found) for image in images]
    assert forecast(predictions, Budget(seconds=66)).tasks == [None, "pick", "box", "draw"]
    assert forecast(predictions, Budget(seconds=4)).tasks == [None, "pick", None, None]
    assert forecast(predictions).tasks == [None] * 4


def test_a_forecast_is_the_first_plans_curve():
    batch = segmented(squares(MIXED))
    planned = first_plan(batch, 500, started=False)
    alone = forecast([Prediction.of(image.found) for image in batch.images], Budget(seconds=500))
    assert (planned.directives, planned.done) == ([], False)
    assert planned.report.expected_quality == pytest.approx(alone.expected_quality, abs=1e-3)
    seconds, quality = np.array([(point.seconds, point.quality) for point in alone.curve]).T
    assert (seconds[0], quality[0]) == (0, pytest.approx(MIXED.mean()))
    assert np.all(np.diff(np.diff(quality) / np.diff(seconds)) < 1e-12)
    assert np.interp(500, seconds, quality) == pytest.approx(alone.expected_quality, abs=0.003)


def test_prices_change_the_choice():
    predictions = [Prediction(quality=0.3, prospects={"box": 0.9})]
    cheap_drawing = BatchOptions(prices={"draw": 5})
    assert forecast(predictions, Budget(seconds=7), cheap_drawing).tasks == ["draw"]


def test_nothing_is_bought_that_would_make_a_mask_worse():
    images = squares([0.93] * 30)
    result = simulation(images, team(crowd=3), workforce_quality=0.81).run(10_000)
    assert {kind for kind, _ in result.answered} == {"pick"}
    assert result.quality == pytest.approx(0.93)


def test_a_cheap_answer_that_falls_short_is_escalated():
    images = [Square("a", 0.5, prospects={"pick": 0.9, "box": 0.9})]
    result = simulation(images).run(12)
    assert [task.kind for task in result.items[0].tasks] == ["pick", "box"]
    assert result.quality == 1


def test_waves_hold_work_back_but_keep_every_worker_busy():
    batch = segmented(squares([0.3] * 300))
    assert len(first_plan(batch, 2100).directives) < 40
    assert first_plan(batch, 2100).held_back
    crowded = first_plan(batch, 2100, workers=[f"w{n}" for n in range(60)])
    assert len(crowded.directives) >= 120


def test_a_plan_ignores_the_order_of_summaries_and_stale_copies():
    batch = segmented(squares(MIXED))
    stale = [summarise(item) for item in batch.items]
    batch.run(100)
    fresh = [summarise(item) for item in batch.items]
    situation = Situation(budget_ms=500_000, committed_ms=batch.committed_ms)
    assert plan(batch.options, situation, fresh[::-1] + stale) == plan(
        batch.options, situation, fresh
    )


def test_confident_masks_of_the_wrong_object_are_found_out():
    result = simulation(squares([0] * 60, predicted=0.95)).run(600)
    assert "other_object" in codes(result)
    assert result.quality > 0.9
    assert "other_object" not in codes(simulation(squares(MIXED)).run(600))


def test_the_operators_request_comes_first_or_asks_for_money():
    batch = segmented(squares([0.95, 0.2, 0.2]))
    batch.commit(batch.items[0], batch.events.send_to_person(batch.items[0]))
    batch.commit(batch.items[1], batch.events.accept(batch.items[1]))
    assert codes(batch.run(0)) == ["not_checked", "needs_budget"]
    result = batch.run(54)
    assert [item.current.source for item in result.items] == ["draw", "auto", "auto"]
    assert [item.current.source for item in batch.run(10).items] == ["draw", "auto", "box"]


def test_a_batch_in_which_everything_failed_is_done():
    batch = simulation(squares([0.5]))
    batch.events.begin(batch.items[0])
    assert not first_plan(batch, 100).done
    batch.events.failure(batch.items[0], 1, "not an image")
    assert first_plan(batch, 100).done
    assert first_plan(batch, 100).report.quality is None


@pytest.mark.parametrize("seed", range(30))
def test_any_batch_finishes_within_its_budget(seed):
    rng = np.random.default_rng(seed)
    count = rng.choice([1, 3, 25])
    images = [Square(n, *rng.uniform(0, 1, 3).round(1)) for n in range(count)]
    redundancy = int(rng.choice([1, 1, 2, 3]))
    batch = simulation(
        images,
        team(experts=1, crowd=rng.integers(3), careless=rng.integers(3)),
        strategy=rng.choice(["adaptive", "adaptive", "coarse", "fine"]).item(),
        target_quality=rng.choice([None, 0.8, 0.99]),
        control={"redundancy": redundancy},
    )
    for seconds in rng.choice([0, 5, 60, 900, 9000], 2):
        result = batch.run(seconds)
        assert result.seconds * 1000 == batch.committed_ms <= batch.budget_ms
        assert not any(item.busy or item.current.rough for item in result.items)
        report = result.report.quality
        assert 0 <= report.low <= report.mean <= report.high <= 1
    if redundancy > 1:
        for item in result.items:
            work = [task for task in item.tasks if task.answer and task.purpose != "audit"]
            assert set(Counter((task.worker, task.first_task) for task in work).values()) <= {1}


@pytest.mark.parametrize("kinds", [["draw"], ["outline", "draw"]])
def test_a_batch_that_allows_no_spot_check_still_buys_work(kinds):
    result = simulation(squares([0.3] * 5), kinds=kinds).run(1000)
    assert {kind for kind, _ in result.answered} <= set(kinds)
    assert result.quality > 0.8
