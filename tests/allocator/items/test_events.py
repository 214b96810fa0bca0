import numpy as np
import pytest

from maskwright.allocator.items.events import Events
from maskwright.allocator.model.items import Answer, Item
from maskwright.allocator.model.options import BatchOptions
from maskwright.allocator.model.plan import Directive
from maskwright.common.errors import Conflict
from maskwright.common.masks.hints import Hint
from maskwright.common.masks.patch import MaskPatch
from maskwright.evaluation.simulation.store import MemoryMasks
from tests.support.squares import ELSEWHERE, OBJECT, SHAPE, Square, rectangle


class Desk:
    """One item, which goes through JSON between events as it does when it is stored."""

    def __init__(self, image, **options):
        self.image, self.masks = image, MemoryMasks()
        self.events = Events(BatchOptions(**options), self.masks)
        self.item = Item(index=0, image="a", shape=SHAPE)
        self.finish(self.events.begin(self.item))

    def finish(self, change):
        self.item = Item.model_validate_json(self.item.model_dump_json())
        if change.request:
            ranking = self.image.run(change.request)
            self.finish(self.events.ranking(self.item, self.item.job_number, ranking))

    def direct(self, *fields, **named):
        return self.events.follow(self.item, Directive(0, self.item.revision, *fields, **named))

    def ask(self, kind, purpose="work", action="buy", **answer):
        task = self.direct(action, kind, purpose).opened
        if "mask" in answer:
            answer["mask"] = self.masks.put(MaskPatch.of(answer["mask"]))
        self.finish(self.events.answer(self.item, task.number, Answer(**answer)))
        return task

    def judge(self, worker, preferred):
        task = self.direct("opinion", "pick", "redundancy").opened
        answer = Answer(worker=worker, choice=task.candidates.index(preferred))
        self.finish(self.events.answer(self.item, task.number, answer))
        return task

    @property
    def checks(self):
        return [(check.worker, check.passed) for task in self.item.tasks for check in task.checks]

    @property
    def mask(self):
        return self.masks.get(self.item.current.mask).render()

    @property
    def score(self):
        return self.image.score(MaskPatch.of(self.mask))


def test_a_hint_goes_into_the_first_request():
    item = Item(index=0, image="a", shape=SHAPE, hint=Hint(point=(3, 4)))
    request = Events(BatchOptions(), MemoryMasks()).begin(item).request
    assert (request.kind, request.point, request.primary) == ("find", (3, 4), False)
    assert (item.status, item.busy) == ("pending", True)


def test_an_event_that_comes_twice_changes_nothing():
    desk = Desk(Square("a", 0.5))
    stale = Directive(0, desk.item.revision, "buy", "box")
    task = desk.ask("box", box=OBJECT)
    before = desk.item.model_dump_json()
    assert desk.events.answer(desk.item, task.number, Answer(box=ELSEWHERE)) is None
    assert desk.events.ranking(desk.item, desk.item.job_number, desk.image.found) is None
    assert desk.events.failure(desk.item, desk.item.job_number, "late") is None
    assert desk.events.follow(desk.item, stale) is None
    assert desk.item.model_dump_json() == before


def test_versions_say_who_made_each_mask():
    desk = Desk(Square("a", 0.3, runner_up=0.75))
    desk.ask("pick", worker="ann", choice=1)
    assert desk.score == 0.75
    desk.ask("box", worker="bo", box=OBJECT)
    assert desk.score == 1
    made_by = [(version.source, version.workers) for version in desk.item.versions]
    assert made_by == [("auto", []), ("pick", ["ann"]), ("box", ["bo"])]


def test_a_refusal_lowers_the_quality_and_rules_out_another_pick():
    desk = Desk(Square("a", 0.5, predicted=0.9))
    desk.ask("pick", choice=None)
    assert desk.item.quality < 0.7
    assert (desk.item.current.source, desk.score) == ("auto", 0.5)
    assert set(desk.item.current.prospects) == {"box", "outline", "draw"}


def test_a_better_mask_that_fits_the_box_is_kept():
    desk = Desk(Square("a", 1, predicted=0.97))
    desk.ask("box", box=(11, 11, 39, 40))
    assert (desk.item.current.source, desk.score) == ("box", 1)


def test_a_drawing_is_kept_as_given_even_when_it_is_doubted():
    desk = Desk(Square("a", 0.9))
    task = desk.ask("draw", mask=rectangle(ELSEWHERE))
    assert task.candidates == [desk.item.versions[0].mask]
    assert np.array_equal(desk.mask, rectangle(ELSEWHERE))
    assert desk.item.current.doubtful
    assert desk.item.quality < 0.5


def test_one_word_against_a_drawing_leaves_it_and_two_overrule_it():
    desk = Desk(Square("a", 0.9))
    desk.ask("draw", worker="ann", mask=rectangle(ELSEWHERE))
    task = desk.judge("bo", desk.item.versions[0].mask)
    assert task.excluded == ["ann"]
    assert (desk.score, desk.item.current.doubtful, desk.checks) == (0, True, [])
    desk.judge("cy", desk.item.versions[0].mask)
    assert (desk.score, desk.item.current.doubtful) == (0.9, False)
    assert desk.checks == [("ann", False), ("bo", True), ("cy", True)]


def test_a_right_drawing_outlasts_an_idle_opinion():
    desk = Desk(Square("a", 0, predicted=0.95))
    desk.ask("draw", worker="ann", mask=rectangle(OBJECT))
    drawing = desk.item.current.mask
    desk.judge("idle", desk.item.versions[0].mask)
    assert desk.score == 1
    desk.judge("cy", drawing)
    assert (desk.score, desk.item.quality, desk.item.current.confirmed_by) == (1, 0.95, ["cy"])
    assert ("idle", False) in desk.checks


def test_an_opinion_cannot_tell_whose_mask_is_which():
    firsts = set()
    for seed in range(20):
        desk = Desk(Square("a", 0.9), seed=seed)
        desk.ask("draw", worker="ann", mask=rectangle(ELSEWHERE))
        task = desk.direct("opinion", "pick", "redundancy").opened
        firsts.add(task.candidates[0] == desk.item.current.mask)
    assert firsts == {True, False}


def test_no_object_is_a_claim_that_one_word_undoes_and_one_confirms():
    desk = Desk(Square("a", 0.9))
    desk.ask("box", worker="ann", no_object=True)
    assert (desk.mask.any(), desk.item.current.doubtful) == (False, True)
    assert desk.item.quality < 0.6
    desk.judge("bo", desk.item.versions[0].mask)
    assert desk.score == 0.9
    desk.ask("pick", "redundancy", "opinion", worker="cy", no_object=True)
    assert (desk.mask.shape, desk.mask.any(), desk.item.quality) == (SHAPE, False, 0.95)


def test_none_of_these_does_not_confirm_that_there_is_no_object():
    desk = Desk(Square("a", 0, predicted=0.9))
    desk.ask("box", worker="ann", no_object=True)
    desk.ask("pick", "redundancy", "opinion", worker="bo", choice=None)
    assert desk.mask.any()
    assert "box" in desk.item.current.prospects


def test_a_barred_workers_answer_is_set_aside_and_put_back():
    desk = Desk(Square("a", 0.6))
    desk.ask("box", worker="ann", box=ELSEWHERE)
    desk.direct("reconsider", workers=("ann",))
    assert (desk.score, desk.item.quality, desk.item.tasks[0].set_aside) == (0.6, 0.6, True)
    desk.direct("reconsider")
    assert (desk.score, desk.item.current.workers) == (0, ["ann"])


def test_a_barred_workers_answer_stays_if_someone_has_backed_it():
    desk = Desk(Square("a", 0.3))
    desk.ask("box", worker="ann", box=OBJECT)
    desk.judge("bo", desk.item.current.mask)
    desk.direct("reconsider", workers=("ann",))
    assert desk.score == 1


def test_setting_aside_keeps_the_other_answers_to_the_same_task():
    desk = Desk(Square("a", 0))
    desk.ask("box", worker="ann", box=ELSEWHERE)
    desk.ask("box", "redundancy", "repeat", worker="bo", box=OBJECT)
    desk.finish(desk.direct("reconsider", workers=("ann",)))
    assert (desk.score, desk.item.current.workers) == (1, ["bo"])


def test_a_drawing_beats_an_unchanged_one_although_the_computer_sides_with_that():
    desk = Desk(Square("a", 0, predicted=0.9))
    desk.ask("draw", worker="idle", mask=rectangle(ELSEWHERE), unchanged=True)
    desk.ask("draw", "redundancy", "repeat", worker="bo", mask=rectangle(OBJECT))
    assert desk.score == 1


@pytest.mark.parametrize(("method", "quality"), [("neural", 0.4), ("classic", 0.9)])
def test_the_neural_predictor_is_no_surer_of_the_object_after_refining_it(method, quality):
    desk = Desk(Square("a", 0.9, predicted=0.4), strategy="fine", method=method)
    assert desk.item.quality == quality


def test_a_failed_search_fails_the_item():
    events, item = Events(BatchOptions(), MemoryMasks()), Item(index=0, image="a", shape=SHAPE)
    events.begin(item)
    events.failure(item, item.job_number, "truncated file")
    assert (item.status, item.error, item.busy) == ("failed", "truncated file", False)
    with pytest.raises(Conflict):
        events.accept(item)


def test_an_outline_that_cannot_be_refined_is_kept():
    desk = Desk(Square("a", 0.3), strategy="coarse")
    task = desk.direct("buy", "outline").opened
    outline = desk.masks.put(MaskPatch.of(rectangle(OBJECT)))
    assert desk.events.answer(desk.item, task.number, Answer(mask=outline)).urgent
    desk.events.failure(desk.item, desk.item.job_number, "out of memory")
    assert (desk.item.status, desk.item.current.source, desk.score) == ("ok", "outline", 1)


def test_a_box_that_cannot_be_refined_is_not_bought_again():
    desk = Desk(Square("a", 0.3))
    task = desk.direct("buy", "box").opened
    desk.events.answer(desk.item, task.number, Answer(box=OBJECT))
    desk.events.failure(desk.item, desk.item.job_number, "out of memory")
    assert desk.score == 0.3
    assert "box" not in desk.item.current.prospects


def test_accepting_takes_the_open_task_back():
    desk = Desk(Square("a", 0.3))
    task = desk.direct("buy", "draw").opened
    assert desk.events.accept(desk.item).withdrawn.price_ms == 54_000
    assert desk.events.answer(desk.item, task.number, Answer(no_object=True)) is None
    assert (desk.item.busy, desk.score) == (False, 0.3)


@pytest.mark.parametrize(("trusted", "score"), [([], 0.8), (["ann"], 1)])
def test_an_audit_shows_no_mask_and_only_a_trusted_drawing_replaces_it(trusted, score):
    desk = Desk(Square("a", 0.8), trusted_workers=trusted)
    task = desk.ask("draw", "audit", worker="ann", mask=rectangle(OBJECT))
    assert task.candidates == []
    assert task.only == trusted
    assert (desk.score, desk.item.quality_basis) == (score, "audited")
    assert desk.item.tasks[0].observations[0].observed == pytest.approx(0.8, abs=0.02)


def test_someone_who_twice_sees_no_need_to_draw_is_not_asked_again():
    desk = Desk(Square("a", 0.9, predicted=0.4))
    for worker in ("ann", "ann"):
        assert "draw" in desk.item.current.prospects
        desk.ask("draw", worker=worker, mask=rectangle(OBJECT), unchanged=True)
    assert not desk.item.current.prospects
