"""What the answer to a `find` does to an image's items, and how that is taken back."""

from ...common.choices import MATCH
from ...common.masks.geometry import centre, holds
from ...common.masks.hints import Hint
from ...common.masks.patch import extent
from ..items.versions import Versions, amend
from ..model.items import Item, MaskVersion
from ..model.surveys import Addition, Errors, FindTask, SurveyedImage, box_of
from .matching import Neighbours


class Finds:
    def __init__(self, image: SurveyedImage, versions: Versions) -> None:
        self._image, self._versions = image, versions

    def apply(self, task: FindTask) -> None:
        """Nothing is done to an item that the operator has accepted, except by the operator."""
        answer, items = task.answer, self._image.items
        assert answer
        replaced = {each.replaces for each in answer.add if each.replaces is not None}
        for index in set(answer.remove) - replaced:
            self._stand(items[index], self._versions.removed(items[index], "find"), task)
        for index, category in answer.relabel.items():
            if task.requested or not items[index].accepted:
                items[index].category = category
                items[index].revision += 1
        # Someone who adds an object that is there already has mended it.
        others = [item for item in self._image.present if item.index not in replaced]
        neighbours, missed = Neighbours(others, self._versions.masks), len(answer.relabel)
        earlier, task.added = task.added, []
        for place, addition in enumerate(answer.add):
            mask = self._versions.masks.get(addition.mask)
            closest, overlap = neighbours.closest(mask)
            if place < len(earlier):
                item = items[earlier[place]]
            elif addition.replaces is not None and addition.replaces not in task.added:
                item = items[addition.replaces]
            elif closest and overlap > MATCH:
                item = closest
            else:
                item = self._image.new_item(addition.category)
            missed += not (closest and overlap > MATCH)
            self.add(item, addition, task)
        false = len({*answer.remove, *answer.relabel, *replaced})
        task.met = Errors(false, missed)

    def add(self, item: Item, addition: Addition, task: FindTask) -> None:
        versions = self._versions
        version = (
            versions.drawn(addition.mask, "find")
            if addition.is_drawn
            else versions.clicked(addition.mask, addition.clicks, "find")
        )
        if self._stand(item, version, task):
            item.category = addition.category
            item.hint = Hint(box=extent(versions.masks.get(addition.mask)))
        task.added.append(item.index)

    def take_back(self, task: FindTask) -> None:
        """Its masks stay among their items' versions, where the operator can put them back."""
        for item in self._image.items.values():
            if item.current and item.current.find == task.number and not item.accepted:
                before = [each for each in item.versions if self._stands_without(each, task)]
                gone = amend(self._versions.removed(item, "find"), find=task.number)
                item.stand(before[-1] if before else gone)
                if before and item.index in task.added and (mask := before[-1].mask):
                    item.hint = Hint(box=extent(self._versions.masks.get(mask)))
                item.revision += 1
        given, later = task.categories, self._image.survey.tasks[task.number + 1 :]
        backed = {index for each in later if each.is_applied for index in each.categories}
        for index, category, _ in task.shown:
            item = self._image.items[index]
            if item.category == given.get(index) and not (item.accepted or index in backed):
                item.category = category
                item.revision += 1

    def mark_seen(self) -> None:
        """After any change to which answers count."""
        seen: set[int] = set()
        for task in self._image.survey.tasks:
            if task.is_applied:
                seen.update(task.categories)
            if task.is_finished:
                shown = (self._image.items[each.item] for each in task.shown)
                seen.update(item.index for item in shown if holds(task.view, centre(box_of(item))))
        for item in self._image.items.values():
            if item.seen != (item.index in seen):
                item.seen = not item.seen
                item.revision += 1

    def _stands_without(self, version: MaskVersion, task: FindTask) -> bool:
        tasks = self._image.survey.tasks
        return version.find is None or (version.find != task.number and tasks[version.find].counts)

    def _stand(self, item: Item, version: MaskVersion, task: FindTask) -> bool:
        if item.accepted and not task.requested:
            return False
        item.stand(amend(version, find=task.number, workers=[task.worker] if task.worker else []))
        item.error, item.dropped = None, False
        item.accepted |= task.requested
        item.revision += 1
        return True
