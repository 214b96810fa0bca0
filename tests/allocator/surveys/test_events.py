import numpy as np
import pytest

from maskwright.allocator.items.events import Events
from maskwright.allocator.model.options import BatchOptions
from maskwright.allocator.model.plan import SurveyDirective
from maskwright.allocator.model.surveys import (
    Addition,
    FindAnswer,
    Survey,
    SurveyedImage,
    View,
    box_of,
)
from maskwright.allocator.surveys.events import SurveyEvents
from maskwright.allocator.surveys.examples import example_of
from maskwright.common.choices import KINDS
from maskwright.common.messages.objects import Found, FoundObject
from maskwright.common.messages.segmentation import Candidate
from maskwright.evaluation.simulation.store import MemoryMasks
from tests.support.dots import square

SHAPE = 100, 200
OPTIONS = BatchOptions(objects="all", learns=True, kinds=list(KINDS))


class Story:
    """One image, whose objects are squares that go by their left edges."""

    def __init__(self, *lefts):
        self.masks = MemoryMasks()
        self.events = SurveyEvents(OPTIONS, self.masks)
        self.image = SurveyedImage(Survey(number=0, image="a", shape=SHAPE))
        self.events.begin(self.image)
        self.found(*lefts)

    def found(self, *lefts):
        survey = self.image.survey
        if not survey.searching:
            self.direct("search")
        ranked = (
            [Candidate(mask=square(SHAPE, left, 10), origin="f", quality=0.8, low=0.6, high=1)]
            for left in lefts
        )
        found = Found(objects=[FoundObject(category="a", real=0.9, ranked=r) for r in ranked])
        self.events.searched(self.image, survey.job_number, np.zeros(2), survey.finder + 1, found)

    def direct(self, action, **terms):
        directive = SurveyDirective(0, self.image.survey.revision, action, **terms)
        return self.events.follow(self.image, directive)

    def find(self, worker, view=(0, 0, 200, 100), purpose="work", **answer):
        terms = {"view": view, "purpose": purpose, "most_ms": 60_000, "allowance_ms": 30_000}
        task = self.direct("find", **terms).opened
        self.events.answer(self.image, task.number, FindAnswer(worker=worker, **answer))
        return task

    def added(self, left, clicks=1, **terms):
        mask = self.masks.put(square(SHAPE, left, 10))
        return Addition(mask=mask, clicks=clicks, **{"category": "a"} | terms)

    @property
    def standing(self):
        return sorted((box_of(item)[0], item.category) for item in self.image.present)


def test_a_refit_replaces_only_what_nobody_has_touched():
    story = Story(10, 40, 110, 140, 170)
    Events(OPTIONS, story.masks).accept(story.image.items[2])
    story.find("ann", unfinished=True, remove=[0], add=[story.added(70)])
    story.found(11, 71, 112, 142)
    assert [left for left, _ in story.standing] == [70, 110, 142]
    assert story.image.items[3].is_present  # the same object keeps its id
    assert story.image.items[4].status == "dropped"


def test_a_refit_adds_nothing_where_a_person_has_looked():
    story = Story(10)
    story.find("ann")
    story.found(10, 50)
    assert story.standing == [(10, "a")]
    assert story.image.items[0].chance == 1


def test_a_find_is_charged_for_what_was_done_up_to_its_allowance():
    story = Story(10, 40, 70)
    adds = [story.added(100, 2), story.added(130, 0, by_box=True)]
    task = story.find("ann", remove=[0], relabel={1: "b"}, add=adds)
    assert task.price_ms == 5000 + 3 * 500 + 2 * 3000 + 2 * 3000 + 7000
    assert story.find("ben", add=[story.added(160, 0)]).price_ms == 5000 + 4 * 500 + 30_000


def test_an_answer_counts_once():
    story = Story(10)
    task = story.find("ann", add=[story.added(50)])
    assert story.events.answer(story.image, task.number, task.answer) is None
    assert len(story.image.present) == 2


def test_adding_an_object_that_is_there_mends_it_and_a_split_makes_two():
    story = Story(10, 100)
    halves = [story.added(left, replaces=1) for left in (90, 112)]
    story.find("ann", add=[story.added(12), *halves])
    assert [left for left, _ in story.standing] == [12, 90, 112]


def test_a_barred_workers_find_is_taken_back_and_can_be_restored():
    story = Story(10, 40)
    story.find("bad", remove=[0], relabel={1: "b"}, add=[story.added(70)])
    theirs = story.standing
    story.direct("reconsider", workers=("bad",))
    assert story.standing == [(10, "a"), (40, "a")]
    assert not example_of(story.image, story.masks, ()).complete
    story.direct("reconsider")
    assert story.standing == theirs == [(40, "b"), (70, "a")]


def test_so_are_the_place_and_the_category_of_an_object_that_they_mended():
    story = Story(10, 40)
    story.find(
        "bad", add=[story.added(70, replaces=1, category="b"), story.added(12, category="b")]
    )
    assert story.standing == [(12, "b"), (70, "b")]
    story.direct("reconsider", workers=("bad",))
    assert story.standing == [(10, "a"), (40, "a")]
    story.direct("reconsider")
    assert story.standing == [(12, "b"), (70, "b")]


def test_a_category_stays_if_a_later_worker_gave_it_too():
    story = Story(10, 40)
    story.find("bad", add=[story.added(12, category="b")])
    story.find("ann", add=[story.added(11, category="b")])
    story.direct("reconsider", workers=("bad",))
    assert story.standing == [(11, "b"), (40, "a")]


def test_removed_objects_are_examples_unless_their_worker_is_distrusted():
    story = Story(10, 40)
    story.find("ann", remove=[0], add=[story.added(70)])
    example = example_of(story.image, story.masks, ())
    assert (len(example.removed), len(example.complete)) == (1, 1)
    assert [each.by_computer for each in example.objects] == [True, False]
    doubted = example_of(story.image, story.masks, ["ann"])
    assert doubted.objects == doubted.removed == doubted.complete == []


def test_a_worker_cannot_undo_the_operator():
    story = Story(10)
    story.events.mend(story.image, FindAnswer(add=[story.added(50)], unfinished=True))
    story.find("ann", remove=[0, 1])
    assert story.standing == [(50, "a")]


def test_an_audit_measures_first_and_then_keeps_what_was_missing():
    story = Story(10, 40)
    task = story.find("ann", purpose="audit", add=[story.added(12), story.added(70)])
    assert not task.shown
    assert (task.audited.found, task.audited.true, task.audited.matches) == (2, 2, 1)
    assert task.audited.outlines == [(0.8, pytest.approx(18 / 22))]
    assert [left for left, _ in story.standing] == [10, 40, 70]


def test_what_an_audit_has_looked_over_is_no_longer_counted_as_missed():
    story = Story(10)
    story.image.survey.views = [View(box=(0, 0, 200, 100), missed=4)]
    task = story.find("ann", (0, 0, 50, 100), "audit", add=[story.added(10), story.added(30)])
    assert task.audited.expected.missed == pytest.approx(1)
    assert story.image.survey.tally.missed == pytest.approx(3)


@pytest.mark.parametrize(("clicks", "matches"), [(1, 0), (5, 1)])
def test_an_auditors_rough_label_may_match_more_loosely(clicks, matches):
    story = Story(10)
    task = story.find("ann", purpose="audit", add=[story.added(17, clicks)])
    assert task.audited.matches == matches
