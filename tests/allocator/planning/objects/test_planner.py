from collections import Counter

import numpy as np
import pytest

from maskwright.allocator.model.correction import read_weights, weights_of
from maskwright.allocator.model.items import Item
from maskwright.allocator.model.plan import Refit, Situation
from maskwright.allocator.model.summaries import summarise
from maskwright.allocator.model.tally import Tally
from maskwright.allocator.planning.planner import plan
from maskwright.common.masks.geometry import centre, holds
from maskwright.common.masks.patch import extent
from maskwright.evaluation.finding.loop.batch import LEARNING
from maskwright.evaluation.simulation.people import CROWD, EXPERT, Person
from tests.support.dots import DotMachine, dots, finish, simulate

SEEDS = range(3)
IDLE = Person("careless", np.ones(1))
ERASER = Person("careless", np.ones(1), "no object")
CLICKING_SECONDS = 5 + 12 * 3  # for one of these images, at a click an object


def batch(seed, count=24, objects=12):
    """One image in eight has a look of its own."""
    return [dots(100 * seed + n, objects, look=int(n % 8 == 7)) for n in range(count)]


@pytest.mark.parametrize("seed", SEEDS)
def test_class_names_and_a_budget_are_enough(seed):
    images = batch(seed)
    simulation = simulate(images, seed=seed)
    report = finish(simulation, budget := 0.45 * CLICKING_SECONDS * len(images))
    true = simulation.scores()
    assert simulation.seconds <= budget
    assert true.pq.value > 0.76
    assert report.quality.mean == pytest.approx(true.pq.value, abs=0.05)
    assert report.quality.recall == pytest.approx(true.recall.value, abs=0.07)
    assert report.quality.precision == pytest.approx(true.precision.value, abs=0.07)
    assert report.progress[-1].quality > report.progress[0].quality
    assert 3 <= len(simulation.finders) <= 7


@pytest.mark.parametrize("seed", SEEDS)
def test_the_first_examples_cover_a_rare_look(seed):
    images = batch(seed)
    machine = DotMachine(images)
    finish(simulate(images, machine=machine), 150)
    assert {machine.images[each.image].look for each in machine.taught[1]} == {0, 1}


def test_a_finder_that_flatters_itself_is_corrected_by_the_finds():
    gaps = []
    for seed in SEEDS:
        images = batch(seed, 40)
        simulation = simulate(images, machine=DotMachine(images, modesty=0.2))
        gaps.append(finish(simulation, 600).quality.mean - simulation.scores().pq.value)
    assert abs(np.mean(gaps)) < 0.03


def test_no_quality_is_stated_while_there_is_nothing_to_learn_from():
    report = finish(simulate(batch(0)), 30)
    assert report.quality is None
    assert "no_examples" in [notice.code for notice in report.notices]


def test_a_crowded_image_is_finished_in_parts():
    simulation = simulate(batch(0, 2, objects=150))
    finish(simulation, 900)
    finds = [task for task in simulation.answered if task.kind == "find"]
    assert finds[0].answer.unfinished
    assert holds(finds[0].view, centre(finds[1].view))
    assert finds[1].view[2] * finds[1].view[3] < finds[0].view[2] * finds[0].view[3]
    assert max(len(task.shown) for task in finds) <= 60
    assert simulation.scores().f1.value > 0.93


@pytest.mark.parametrize("unhelpful", [IDLE, ERASER])
@pytest.mark.parametrize("seed", SEEDS)
def test_one_careless_person_cannot_teach_it_nonsense(seed, unhelpful):
    images = batch(seed)
    machine = DotMachine(images)
    people = {"bad": unhelpful, "ann": EXPERT, "ben": EXPERT}
    simulation = simulate(images, people, seed, machine)
    report = finish(simulation, 750)
    assert report.barred == ["bad"]
    assert simulation.scores().pq.value > 0.78
    for example in machine.taught[-1]:
        true = [centre(extent(each.mask)) for each in machine.images[example.image].objects]
        listed = [extent(each.mask) for each in example.objects]
        inside = [at for at in true if any(holds(view, at) for view in example.complete)]
        assert all(any(holds(box, at) for box in listed) for at in inside)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_careful_crowd_is_not_barred_and_stays_within_the_budget(seed):
    simulation = simulate(batch(seed), dict.fromkeys("abcde", CROWD), seed)
    report = finish(simulation, 700)
    assert not report.barred
    assert 650 < simulation.seconds <= 700


def test_a_target_stops_the_work_and_is_audited_afresh():
    covered = 0
    for seed in range(6):
        simulation = simulate(batch(seed), seed=seed, target_quality=0.78)
        quality = finish(simulation, 5000).quality
        audits = [task for task in simulation.answered if task.purpose == "audit"]
        assert quality.basis == "audited"
        assert len(audits) >= quality.audited_images >= 5
        assert not any(task.shown for task in audits)
        assert simulation.seconds < 1500
        assert quality.mean >= 0.78
        covered += quality.low <= simulation.scores().pq.value <= quality.high
    assert covered >= 5


def test_the_stored_sums_give_the_figure_that_the_plan_states():
    simulation = simulate(batch(0), dict.fromkeys("ab", CROWD))
    report = finish(simulation, 400)
    sums = Counter()
    for item in simulation.items:
        sums.update(weights_of(item, "all") | Tally.of(item).sums())
    for image in simulation.images:
        sums.update(image.survey.tally.sums())
    total = report.correction.total(read_weights(sums))
    score = Tally.read(sums).score(total, report.correction.counts)
    assert score.quality == pytest.approx(report.quality.mean, abs=1e-4)


def test_only_the_named_kinds_are_bought():
    simulation = simulate(batch(0, 6), kinds=["find", "outline"])
    finish(simulation, 2000)
    assert {task.kind for task in simulation.answered} == {"find", "outline"}


@pytest.mark.parametrize("changes", [{}, {"learns": False}, {"detector": "a/detector"}])
def test_a_batch_whose_every_file_is_missing_ends(changes):
    lost = Item(index=0, image="", shape=(0, 0), imported="fault", error="No file.", job_number=1)
    learned = {"finder": 1, "refit": Refit()} if "detector" in changes else {}
    situation = Situation(budget_ms=10**6, **learned)
    decided = plan(LEARNING.model_copy(update=changes), situation, [summarise(lost)])
    assert decided.done
    assert decided.report.quality is None
