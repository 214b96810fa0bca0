import numpy as np
import pytest

from maskwright.common.masks.patch import MaskPatch
from maskwright.evaluation.simulation.batch import Workforce
from maskwright.evaluation.simulation.people import Person
from tests.support.squares import OBJECT, rectangle, simulation, squares, team

POOR = np.random.default_rng(0).uniform(0.2, 0.7, 150)
ONLY_DRAWINGS_HELP = {"pick": 0.1, "box": 0.1, "outline": 0.1}


def test_nobody_is_barred_for_the_computers_mistakes():
    images = squares([0] * 80, predicted=0.4)
    for image in images:
        image.found.ranked.pop()  # no candidate is anywhere near the object
    result = simulation(images, team(crowd=6)).run(600)
    assert result.report.barred == []
    assert result.quality > 0.8


@pytest.mark.parametrize("workforce", [team(experts=1), team(careless=1)])
def test_a_lone_annotator_finishes_without_waiting(workforce):
    result = simulation(squares(POOR[:40]), workforce).run(1500)
    assert result.seconds > 250
    assert all(task.answer for item in result.items for task in item.tasks)


def test_redundancy_asks_different_people_and_charges_for_each():
    result = simulation(squares(POOR[:20]), team(crowd=7), control={"redundancy": 3}).run(420)
    assert result.answered["box", "redundancy"] == 2 * result.answered["box", "work"] > 20
    for item in result.items:
        assert len(item.workers) == len(item.tasks)


def test_redundancy_with_too_few_workers_ends_and_says_so():
    result = simulation(squares(POOR[:40]), team(crowd=2), control={"redundancy": 3}).run(700)
    assert "too_few_workers" in [notice.code for notice in result.report.notices]
    assert result.quality > 0.85


def test_gold_exposes_a_careless_worker_and_is_never_overwritten():
    batch = simulation(squares(POOR), team(crowd=3, careless=1))
    gold = batch.masks.put(MaskPatch.of(rectangle(OBJECT)))
    for item in batch.items[:6]:
        item.gold = gold
    result = batch.run(1400)
    assert 0 < 3 * result.answered["pick", "gold"] <= 0.05 * 1400
    checks = [check for item in result.items[:6] for task in item.tasks for check in task.checks]
    assert all(check.passed for check in checks if check.worker != "careless0")
    assert ("careless0", "gold", False, ()) in checks
    assert all(item.current.mask == gold for item in result.items[:6])
    assert all(len(item.workers) == len(item.tasks) for item in result.items[:6])


def test_a_bad_drawing_gets_a_second_opinion_from_someone_else():
    hasty = Person("crowd", np.array([0.1]))
    images = squares([0.8], prospects=ONLY_DRAWINGS_HELP)
    batch = simulation(images, Workforce({"hasty": hasty, **team(experts=2).people}))
    batch.run(0)
    batch.workers_seen += ["expert0", "expert1"]
    batch.commit(batch.items[0], batch.events.send_to_person(batch.items[0]))
    result = batch.run(60)
    assert result.answered == {("draw", "work"): 1, ("pick", "redundancy"): 2}
    assert result.quality == 0.8


def test_drawing_stops_once_an_unknown_workforce_proves_worse_than_the_masks():
    sloppy = Workforce({f"w{n}": Person("crowd", np.array([0.72])) for n in range(4)})
    result = simulation(squares([0.88] * 300, prospects=ONLY_DRAWINGS_HELP), sloppy).run(18_000)
    assert result.answered["draw", "redundancy"] > 0
    assert result.answered["draw", "work"] < 100
    assert result.seconds < 9000
