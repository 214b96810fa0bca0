import numpy as np
import pytest

from maskwright.allocator.planning.objects.planner import ObjectPlanner
from maskwright.common.masks.patch import extent
from maskwright.common.messages.objects import MarkedObject
from maskwright.evaluation.finding.loop.ablations import (
    NoRefitting,
    RandomAllocation,
    RandomExamples,
)
from maskwright.evaluation.finding.loop.batch import LEARNING
from maskwright.evaluation.finding.loop.people import Labeller
from maskwright.evaluation.finding.loop.runs import TracedSimulation, top_up_until
from maskwright.evaluation.simulation.batch import Workforce
from maskwright.evaluation.simulation.people import CROWD, EXPERT
from tests.support.dots import DotMachine, dots, square

IMAGES = [dots(number) for number in range(16)]
CLICKING_SECONDS = len(IMAGES) * (5 + 12 * 3)


def traced(planner=ObjectPlanner):
    workforce = Workforce({"ann": EXPERT})
    return TracedSimulation(IMAGES, ["dot"], DotMachine(IMAGES), LEARNING, workforce, planner)


def labeller(person, image, seed=0):
    machine = DotMachine([image])
    workforce = Workforce({"ann": person}, seed)
    return Labeller(workforce, "ann", image, lambda request: machine.assist(image.name, request))


def test_audits_are_of_a_copy_and_cost_the_batch_nothing():
    simulation = traced()
    [stop] = top_up_until(simulation, 0, CLICKING_SECONDS, stops=[0.5], audits=2)
    assert simulation.seconds <= CLICKING_SECONDS / 2
    assert not any(task.purpose == "audit" for task in simulation.answered)
    assert [stated.basis for _, stated, _ in stop.audits] == ["audited", "audited"]
    assert all(true >= stop.true and seconds > 0 for true, _, seconds in stop.audits)


@pytest.mark.parametrize("planner", [NoRefitting, RandomAllocation, RandomExamples])
def test_each_ablation_reaches_the_quality_and_then_stops(planner):
    simulation = traced(planner)
    top_up_until(simulation, 0.78, 2 * CLICKING_SECONDS)
    assert 0 < simulation.seconds_to(0.78) <= simulation.seconds < CLICKING_SECONDS


def test_an_expert_mends_every_error_of_a_view_until_the_allowance_ends():
    image = IMAGES[0]
    ghost = MarkedObject(category="dot", mask=square(image.shape, *image.empty[0]))
    misnamed = MarkedObject(category="blot", mask=image.objects[0].mask)
    shown, view = [ghost, misnamed, *image.objects[3:]], (0, 0, *image.shape)
    marks = labeller(EXPERT, image).find(view, shown, 100)
    assert (marks.remove, marks.relabel, marks.unfinished) == ([0], {1: "dot"}, False)
    added = {extent(clicked.mask)[:2] for _, clicked in marks.add}
    assert added == {extent(each.mask)[:2] for each in image.objects[1:3]}
    assert labeller(EXPERT, image).find(view, shown, 4).unfinished


def test_a_crowd_overlooks_one_error_in_seven():
    image = IMAGES[0]
    ghosts = [MarkedObject(category="dot", mask=square(image.shape, *at)) for at in image.empty]
    view, shown = (0, 0, *image.shape), [*ghosts, *image.objects]
    removed = [len(labeller(CROWD, image, n).find(view, shown, 100).remove) for n in range(40)]
    assert np.mean(removed) / len(ghosts) == pytest.approx(6 / 7, abs=0.05)
