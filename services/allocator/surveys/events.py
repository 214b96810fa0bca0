"""What happens to one surveyed image. Each event edits it in place, its items included.

An event that comes twice, or too late, returns None and leaves everything as it was.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...common.masks.geometry import Box, Shape, centre, holds, shared_box_area
from ...common.masks.overlap import box_overlaps
from ...common.messages.objects import Found
from ..items.versions import Versions
from ..model.entries import take_as_right
from ..model.items import Item, MaskStore
from ..model.options import BatchOptions
from ..model.plan import SurveyDirective
from ..model.surveys import Errors, FindAnswer, FindTask, SurveyedImage, View, box_of
from .checks import compare_finds, mark_test, take_audit
from .finds import Finds
from .searches import take_found
from .views import divide

_MISSED_BY_A_FILE = 0.25  # for each of an outside model's objects, and one more, until people say
_LEAST_ACTIONS = 2  # clicks that an allowance must cover


class SurveyChange(NamedTuple):
    """To be committed in one step with the survey and its items."""

    search: bool = False  # for its look and the latest finder's objects, under `job_number`
    opened: FindTask | None = None  # reserve its price, or drop the whole change
    withdrawn: FindTask | None = None  # release its price; drop the change if it has been answered


class SurveyEvents:
    def __init__(self, options: BatchOptions, masks: MaskStore) -> None:
        self.options, self._versions = options, Versions(options, masks)

    def begin(self, image: SurveyedImage) -> SurveyChange | None:
        survey = image.survey
        if survey.job_number:
            return None
        whole = View(box=(0, 0, *survey.shape[::-1]))
        survey.revision += 1
        if self.options.learns:
            survey.views = [whole]
            return self._search(image)
        # The user's annotations stand in for a finder's objects.
        boxes = [box_of(item) for item in image.items.values()]
        missed = _MISSED_BY_A_FILE * (len(boxes) + 1)
        survey.views = divide(View(box=whole.box, missed=missed), boxes)
        survey.job_number = survey.finder = 1
        return SurveyChange()

    def searched(
        self,
        image: SurveyedImage,
        job_number: int,
        look: NDArray[np.floating],
        finder: int = 0,
        found: Found | None = None,
    ) -> SurveyChange | None:
        """`finder` is the revision that gave `found`. Until the batch has one, there is neither."""
        survey = image.survey
        if job_number != survey.job_number or not survey.searching:
            return None
        survey.revision += 1
        survey.searching, survey.error, survey.look = (
            False,
            None,
            look.astype(float).round(3).tolist(),
        )
        if found and not survey.is_example:
            take_found(image, finder, found, self._versions)
        return SurveyChange()

    def failure(self, image: SurveyedImage, job_number: int, cause: str) -> SurveyChange | None:
        """What an earlier finder found stays."""
        survey = image.survey
        if job_number != survey.job_number or not survey.searching:
            return None
        survey.revision += 1
        survey.searching, survey.error = False, cause
        return SurveyChange()

    def retry(self, image: SurveyedImage) -> SurveyChange | None:
        if not image.survey.error or image.survey.busy:
            return None
        image.survey.revision += 1
        image.survey.error = None
        return self._search(image)

    def search_again(self, image: SurveyedImage) -> SurveyChange | None:
        """Annotations have joined it, which may show objects that the finder has too."""
        if not image.survey.finder or image.survey.busy or image.survey.is_example:
            return None
        image.survey.revision += 1
        return self._search(image)

    def take_as_example(self, image: SurveyedImage) -> SurveyChange:
        """Its annotations are now complete and right, so nothing else is listed."""
        image.survey.is_example = True
        image.survey.revision += 1
        for item in image.items.values():
            item.revision += 1
            item.real, item.dropped = 1, not item.imported
            if item.imported == "mask" and item.versions and not (item.accepted or item.busy):
                take_as_right(item, item.versions[0].mask)
        return SurveyChange()

    def follow(self, image: SurveyedImage, directive: SurveyDirective) -> SurveyChange | None:
        survey = image.survey
        if directive.revision != survey.revision:
            return None
        if directive.action in ("withdraw", "give_up"):
            if directive.action == "give_up":
                survey.unstaffed_at = directive.arrivals
            return self.withdraw(image)
        if directive.action == "find":
            return self._open(image, directive)
        survey.revision += 1
        if directive.action == "search":
            return self._search(image)
        self._reconsider(image, directive.workers)
        return SurveyChange()

    def withdraw(self, image: SurveyedImage) -> SurveyChange:
        image.survey.revision += 1
        if task := image.survey.open_task:
            task.withdrawn = True
        return SurveyChange(withdrawn=task)

    def answer(self, image: SurveyedImage, number: int, answer: FindAnswer) -> SurveyChange | None:
        task = image.survey.tasks[number]
        if task.state != "open":
            return None
        image.survey.revision += 1
        task.answer = answer
        task.price_ms = answer.charge_ms(self.options.prices, len(task.shown), task.price_ms)
        finds = Finds(image, self._versions)
        if answer.worker in task.excluded and task.purpose != "audit":
            task.set_aside = True  # a platform gave it to someone who had seen the view
        elif task.purpose == "gold":
            task.checks = [mark_test(image, task, self._versions.masks)]
        elif task.purpose == "audit":
            take_audit(image, task, self._versions)
            if not answer.unfinished:  # what the window lacked is no longer missed
                image.survey.views = [
                    View(box=view.box, missed=view.missed * (1 - _share_within(view, task.view)))
                    for view in image.survey.views
                ]
        else:
            task.checks = compare_finds(image, task)
            finds.apply(task)
            if answer.unfinished:
                self._narrow(image, task)
        finds.mark_seen()
        return SurveyChange()

    def mend(self, image: SurveyedImage, changes: FindAnswer) -> SurveyChange:
        """The operator's changes. Unless `unfinished`, they have looked over the whole image."""
        survey = image.survey
        survey.tasks.append(
            FindTask(
                number=len(survey.tasks),
                kind="find",
                price_ms=0,
                view=(0, 0, *survey.shape[::-1]),
                shown=[image.shown(item) for item in image.present],
                answer=changes,
                requested=True,
                beside_plan=True,
            )
        )
        survey.revision += 1
        finds = Finds(image, self._versions)
        finds.apply(survey.tasks[-1])
        finds.mark_seen()
        return SurveyChange()

    def _search(self, image: SurveyedImage) -> SurveyChange:
        image.survey.searching = True
        image.survey.job_number += 1
        return SurveyChange(search=True)

    def _open(self, image: SurveyedImage, directive: SurveyDirective) -> SurveyChange | None:
        """It shows what reaches into the view too, or people would add those objects again."""
        survey, prices, purpose = image.survey, self.options.prices, directive.purpose
        hidden = [image.items[index] for index in directive.hidden]
        view = _round(hidden, survey.shape) if hidden else directive.view
        near = [] if purpose == "audit" else image.present
        shown = [
            image.shown(item)
            for item in near
            if item.index not in directive.hidden and box_overlaps(view, box_of(item)) > 0
        ]
        looking_ms = prices.looking_ms(len(shown))
        allowance_ms = min(directive.allowance_ms, directive.most_ms - looking_ms)
        allowance_ms = max(allowance_ms, _LEAST_ACTIONS * prices.click_ms)
        only = self.options.trusted_workers if purpose == "audit" else list(directive.only)
        task = FindTask(
            number=len(survey.tasks),
            kind="find",
            purpose=purpose,
            price_ms=looking_ms + allowance_ms,
            excluded=[] if only else sorted(directive.workers),
            only=only,
            audit=directive.audit,
            spot_check=directive.is_random,
            beside_plan=purpose in ("audit", "gold"),
            view=view,
            shown=shown,
            hidden=[image.shown(item) for item in hidden],
            allowance_ms=allowance_ms,
            finder=survey.finder,
            expected=_expected(image, view),
            weight=directive.weight,
        )
        survey.revision += 1
        survey.tasks.append(task)
        return SurveyChange(opened=task)

    def _narrow(self, image: SurveyedImage, task: FindTask) -> None:
        """A view that one allowance did not cover is cut up, so that parts of it get finished."""
        survey, inside = image.survey, [box_of(item) for item in image.within(task.view)]
        views = []
        for view in survey.views:
            if holds(task.view, centre(view.box)) and not survey.finds_of(view):
                left = max(view.missed - len(task.added), view.missed / 2)
                views += divide(
                    View(box=view.box, missed=left), inside, max(len(inside) * 2 // 3, 8)
                )
            else:
                views.append(view)
        survey.views = views

    def _reconsider(self, image: SurveyedImage, barred: tuple[str, ...]) -> None:
        """Set aside barred workers' answers, and put back the rest."""
        survey, finds = image.survey, Finds(image, self._versions)
        survey.barred = sorted(barred)
        answered = [t for t in survey.tasks if t.answer and t.worker not in t.excluded]
        for task in answered[::-1]:
            if task.worker in barred and not task.set_aside:
                task.set_aside = True
                finds.take_back(task)
        for task in answered:
            if task.worker not in barred and task.set_aside:
                task.set_aside = False
                if task.purpose in ("work", "redundancy"):
                    finds.apply(task)
        finds.mark_seen()


def _expected(image: SurveyedImage, box: Box) -> Errors:
    """In any part of an image. A view's missed objects are taken to lie evenly."""
    survey = image.survey
    unseen = (view for view in survey.views if not survey.finds_of(view))
    missed = sum(view.missed * _share_within(view, box) for view in unseen)
    return Errors(sum(1 - item.chance for item in image.within(box)), missed)


def _share_within(view: View, box: Box) -> float:
    return min(shared_box_area(view.box, box) / (view.box[2] * view.box[3]), 1)


def _round(items: list[Item], shape: Shape) -> Box:
    """A view of these items with a margin, so that it looks like any other."""
    boxes = np.array([box_of(item) for item in items], float)
    margin = boxes[:, 2:].max() * 0.6
    start = np.maximum(boxes[:, :2].min(axis=0) - margin, 0) // 1
    end = np.minimum((boxes[:, :2] + boxes[:, 2:]).max(axis=0) + margin, shape[::-1]) // 1
    left, top, width, height = np.r_[start, end - start].tolist()
    return left, top, width, height
