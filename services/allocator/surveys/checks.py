"""What a `find` shows about its worker, and what an audited view shows about its masks."""

from ...common.choices import MATCH
from ...common.masks.geometry import centre, holds
from ...common.masks.overlap import mask_overlap
from ...common.masks.patch import extent
from ..items.versions import Versions
from ..model.budgets import PAID_CLICKS
from ..model.items import Check, MaskStore
from ..model.surveys import Audited, FindTask, SurveyedImage, box_of
from ..model.tally import Tally
from ..quality_control.checks import ALIKE
from .finds import Finds
from .matching import Neighbours

_MANY_ERRORS = 3
_OVERLOOKED_SHARE = 0.6  # of a view's errors. A careful person leaves far fewer
_ROUGH_MATCH = 0.42  # with a label that took every paid click, and so errs too


def mark_test(image: SurveyedImage, task: FindTask, masks: MaskStore) -> Check:
    """Anyone overlooks an object now and then, so finding one of those hidden is enough."""
    assert task.answer
    passed = any(
        mask_overlap(masks.get(hidden.mask), masks.get(added.mask)) >= ALIKE
        for hidden in task.hidden
        for added in task.answer.add
    )
    items = [image.items[hidden.item] for hidden in task.hidden]
    if image.survey.is_example or all(item.accepted for item in items):
        return Check(task.worker, "gold", passed)
    witnesses = {worker for item in items for v in item.versions for worker in v.workers}
    return Check(task.worker, "planted", passed, tuple(sorted(witnesses)))


def compare_finds(image: SurveyedImage, task: FindTask) -> list[Check]:
    """Hold the last person to look over a view against the next, who started from their work."""
    earlier = [
        each
        for each in image.survey.tasks[: task.number]
        if each.is_finished and holds(each.view, centre(task.view)) and each.worker != task.worker
    ]
    if not (earlier and task.answer and task.answer.actions and earlier[-1].answer):
        return []  # passing someone's work unchanged is what the idle do too
    before, now = earlier[-1].answer.actions, task.answer.actions
    undone = len(set(earlier[-1].added).intersection(task.answer.remove))
    if earlier[-1].is_surprising:
        undone += min(len(earlier[-1].answer.remove), len(task.answer.add))
    is_poor = now + undone >= max(_MANY_ERRORS, _OVERLOOKED_SHARE * (before + now))
    if not (is_poor or before):
        return []
    return [Check(earlier[-1].worker, "peer", not is_poor, (task.worker,))]


def take_audit(image: SurveyedImage, task: FindTask, versions: Versions) -> None:
    """Measure the view's masks, and then keep what the auditor found and they lack."""
    assert task.answer
    masks, inside = versions.masks, image.within(task.view)
    neighbours, finds = Neighbours(image.present, masks), Finds(image, versions)
    tally = Tally(*map(sum, zip(Tally(), *map(Tally.of, inside), strict=True)))
    matched, outlines, lacking, true = set(), [], [], 0
    for addition in task.answer.add:
        mask = masks.get(addition.mask)
        item, overlap = neighbours.closest(mask)
        is_new = item and item.index not in matched
        least = MATCH if addition.clicks < PAID_CLICKS else _ROUGH_MATCH
        if item and is_new and overlap > least and image.shown(item).category == addition.category:
            matched.add(item.index)
            if holds(task.view, centre(box_of(item))):
                true += 1
                if item.evidence == "auto":
                    outlines.append((item.versions[-1].quality, overlap))
        else:
            true += holds(task.view, centre(extent(mask)))
            lacking.append((item if overlap >= ALIKE else None, addition))
    matches = sum(item.index in matched for item in inside)
    if not task.answer.unfinished:
        expected = tally._replace(missed=task.expected.missed)
        task.audited = Audited(task.weight, len(inside), true, matches, expected, outlines)
    for item, addition in lacking:
        if item is None or (item.is_untouched and item.index not in matched):
            finds.add(item or image.new_item(addition.category), addition, task)
