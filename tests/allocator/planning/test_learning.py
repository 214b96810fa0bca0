"""Which answers a batch of one object an image learns from, and when."""

import pytest

from maskwright.allocator.model.items import Answer, Item, MaskVersion, Task
from maskwright.allocator.model.options import BatchOptions
from maskwright.allocator.model.plan import Refit, Situation
from maskwright.allocator.model.summaries import summarise
from maskwright.allocator.planning.planner import plan


def item(index, worker=None, **traits):
    """The computer's mask, and then a worker's drawing."""
    figures = {"quality": 0.8, "low": 0.5, "high": 1}
    made = Item(index=index, image="a", shape=(9, 9), job_number=1, finder=0)
    made.stand(MaskVersion(mask="auto", origin="sam", **figures))
    if worker:
        answer = Answer(worker=worker, mask="drawn")
        made.tasks.append(Task(number=0, kind="draw", price_ms=1, answer=answer))
        drawn = {"source": "draw", "evidence": "drawn", "answers": [0], "workers": [worker]}
        made.stand(MaskVersion(mask="drawn", origin="person", **figures | drawn | traits))
    return made


def planned(items, options=None, **situation):
    situation = Situation(**{"budget_ms": 0, "can_refit": True} | situation)
    return plan(options or BatchOptions(), situation, map(summarise, items))


def answered(count):
    return [*(item(index, "ann") for index in range(count)), item(50), item(51)]


def test_it_refits_each_time_that_the_answers_double():
    assert planned(answered(7)).refit is None
    first = planned(answered(8))
    assert (first.refit.items, first.done) == ([*range(8)], False)
    assert planned(answered(15), refit=first.refit).refit is None
    assert planned(answered(16), refit=first.refit).refit.taught == 16
    waiting = planned(answered(16), refit=first.refit, is_refitting=True)
    assert (waiting.refit, waiting.done) == (None, False)


def test_doubtful_answers_and_a_barred_workers_are_not_learned_from():
    items = [*answered(8), item(8, "ann", doubtful=True), item(9, "bob")]
    first = planned(items).refit
    assert first.items == [*range(8), 9]
    again = planned(items, refit=first, rulings={"bob": "barred"}).refit
    assert again.items == [*range(8)]
    assert planned(items, refit=again, rulings={"bob": "barred"}).refit is None


def test_only_untouched_masks_are_searched_again():
    accepted, asked, hinted, fresh = (item(index) for index in range(10, 14))
    accepted.accepted, hinted.finder, fresh.finder = True, None, 1
    asked.tasks.append(Task(number=0, kind="pick", price_ms=1))
    decided = planned(
        [*answered(8), accepted, asked, hinted, fresh], refit=Refit(taught=9), finder=1
    )
    assert [each.item for each in decided.directives if each.action == "search"] == [50, 51]


def test_nothing_changes_under_an_audit():
    audited = item(9)
    audited.tasks.append(Task(number=0, kind="draw", purpose="audit", price_ms=1))
    decided = planned([*answered(8), audited], BatchOptions(target_quality=0.5), finder=1)
    assert decided.refit is None
    assert all(each.action != "search" for each in decided.directives)


@pytest.mark.parametrize("options", [{"strategy": "fine"}, {"method": "classic"}])
def test_the_papers_systems_never_learn(options):
    assert planned(answered(8), BatchOptions(**options)).refit is None
