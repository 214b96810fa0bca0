"""What people have said of an image, as the finder learns from it."""

from collections.abc import Collection

from ...common.masks.geometry import centre, holds
from ...common.messages.objects import Example, MarkedObject
from ..model.items import Item, MaskStore
from ..model.surveys import Survey, SurveyedImage, View, box_of


def example_of(image: SurveyedImage, masks: MaskStore, distrusted: Collection[str]) -> Example:
    """It leaves out whatever rests on the word of `distrusted` workers alone, or is in doubt."""
    survey = image.survey
    complete = [view.box for view in survey.views if _is_settled(survey, view, distrusted)]
    objects, removed = [], []
    for item in image.items.values():
        if item.status != "ok" or not item.last_outlined:
            continue
        is_listed = any(holds(view, centre(box_of(item))) for view in complete)
        if item.is_present and (is_listed or _is_vouched_for(item, distrusted)):
            objects.append(_marked(image, item, masks))
        elif not item.is_present and _is_vouched_for(item, distrusted):
            removed.append(_marked(image, item, masks))
    return Example(image=survey.image, objects=objects, removed=removed, complete=complete)


def _is_settled(survey: Survey, view: View, distrusted: Collection[str]) -> bool:
    """A view that came back unchanged against all expectation needs a second person's word."""
    finds = [task for task in survey.finds_of(view) if task.worker not in distrusted]
    is_idle = [task.is_surprising and not sum(task.met) for task in finds]
    return survey.is_example or len(finds) > 1 or is_idle == [False]


def _is_vouched_for(item: Item, distrusted: Collection[str]) -> bool:
    version = item.versions[-1]
    if item.accepted or (item.imported and item.real == 1 and item.is_present):
        return True
    is_trusted = not version.workers or any(each not in distrusted for each in version.workers)
    is_judged = version.evidence not in ("auto", "refused")
    return is_judged and is_trusted and not version.doubtful


def _marked(image: SurveyedImage, item: Item, masks: MaskStore) -> MarkedObject:
    version = item.last_outlined
    assert version
    is_given = image.survey.is_example and item.imported == "mask"
    return MarkedObject(
        category=item.category or image.category,
        mask=masks.get(version.mask),
        quality=1 if is_given else version.quality,
        by_computer=not item.imported and version.evidence in ("auto", "approved", "refused"),
    )
