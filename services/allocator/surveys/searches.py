"""Takes in what a finder has found. It replaces only what no person has touched."""

from ...common.limits import MAX_IMAGE_ITEMS
from ...common.masks.geometry import centre, holds
from ...common.masks.hints import Hint
from ...common.masks.patch import extent
from ...common.messages.objects import Found, FoundObject
from ..items.versions import Versions, amend
from ..model.items import Item
from ..model.surveys import SurveyedImage, box_of
from .matching import Neighbours, pair_boxes
from .views import divide, share_out

_TAKEN = 0.3  # an object that overlaps one of people's this much is not another


def take_found(image: SurveyedImage, finder: int, found: Found, versions: Versions) -> None:
    survey = image.survey
    survey.finder, survey.unfamiliarity = finder, found.unfamiliarity
    survey.own[finder] = found.quality_terms

    listed = [item for item in image.items.values() if item.status == "ok"]
    old = [item for item in listed if item.is_untouched]
    kept = [item for item in listed if not item.is_untouched]
    new = _beyond_people(image, found, Neighbours(kept, versions.masks))
    new = new[: max(MAX_IMAGE_ITEMS - len(kept), 0)]

    boxes = [extent(each.ranked[0].mask) for each in new]
    same = dict(pair_boxes(boxes, [box_of(item) for item in old]))
    for place, each in enumerate(new):
        item = old[same[place]] if place in same else image.new_item(each.category)
        _renew(item, each, versions)
        item.hint = Hint(box=boxes[place])
    for place in set(range(len(old))) - set(same.values()):
        old[place].dropped, old[place].versions = True, []
        old[place].revision += 1

    # What people have added is among those that the finder misses.
    real = sum(each.real for each in found.objects)
    by_people = sum(item.chance for item in kept) + sum(each.real for each in new) - real
    everything = [box_of(item) for item in image.present]
    unseen = [view.box for view in survey.views if not survey.finds_of(view)]
    seen = [view for view in survey.views if survey.finds_of(view)]
    missed = max(
        found.missed - max(by_people, 0), found.missed * len(unseen) / len(survey.views) / 2
    )
    parts = share_out(missed, unseen, everything) if unseen else []
    survey.views = seen + [each for part in parts for each in divide(part, everything)]


def _beyond_people(image: SurveyedImage, found: Found, kept: Neighbours) -> list[FoundObject]:
    """Likeliest first."""
    survey = image.survey
    seen = [view.box for view in survey.views if survey.finds_of(view)]
    return [
        each
        for each in sorted(found.objects, key=lambda each: -each.real)
        if (box := extent(each.ranked[0].mask))[2]
        and not any(holds(view, centre(box)) for view in seen)
        and kept.closest(each.ranked[0].mask)[1] < _TAKEN
    ]


def _renew(item: Item, found: FoundObject, versions: Versions) -> None:
    """Earlier versions stay, so that the operator never accepts a mask that they did not see."""
    item.versions = [amend(each, candidates=[], prospects={}) for each in item.versions]
    item.stand(versions.found(found))
    item.category, item.real = found.category, found.real
    item.revision += 1
