"""The questions that do a check, a pick or a find. Each script is sent the answer to its last."""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from ...common.choices import Verdict
from ...common.imaging.picture import WORKING_SIDE, fit_within
from ...common.masks.geometry import Box, Shape, centre, holds
from ...common.masks.patch import MaskPatch, extent
from ..model.agenda import Agenda, Conclusion, Shown
from ..regions.areas import view_of

_USUALLY = 0.8  # so one yes passes a mask, and it takes more to undo one


class Ask(NamedTuple):
    """For a yes or a no."""

    text: str
    mask: MaskPatch | None  # to highlight
    view: Box
    image: str | None = None  # if not the session's
    chance: float = 0.5  # of yes
    progress: float = 0


class Select(NamedTuple):
    """For the mask of one more object, or None if the person starts over."""

    taken: list[MaskPatch]


Script = Generator[Ask | Select, bool | MaskPatch | None, Conclusion]


def script_for(agenda: Agenda, shape: Shape) -> Script:
    if agenda.kind == "check":
        return _check(agenda)
    return _pick(agenda) if agenda.kind == "pick" else _find(agenda, shape)


def _fits(shown: Shown, place: int, count: int, chance: float) -> Ask:
    text = f"Is the highlighted area one whole {shown.category}?"
    return Ask(text, shown.mask, view_of(shown.mask), shown.image, chance, place / count)


def _check(agenda: Agenda) -> Script:
    verdicts: dict[str, Verdict] = {}
    for place, shown in enumerate(agenda.shown):
        fits = _fits(shown, place, len(agenda.shown), 0.7)
        there = fits._replace(text=f"Is there any {shown.category} here at all?", chance=_USUALLY)
        verdicts[shown.id] = "good" if (yield fits) else "poor" if (yield there) else "wrong"
    return Conclusion(verdicts=verdicts)


def _pick(agenda: Agenda) -> Script:
    for place, shown in enumerate(agenda.shown):
        fits = _fits(shown, place, len(agenda.shown), 0.5)
        if (yield fits._replace(text="Is the highlighted area your object?")):
            return Conclusion(choice=place)
    text = f"Is there any {agenda.categories[0]} here at all?"
    is_there = yield Ask(text, None, agenda.view, chance=_USUALLY)
    return Conclusion(no_object=not is_there)


def _find(agenda: Agenda, shape: Shape) -> Script:
    """Objects that only reach into the view are another task's to judge."""
    remove, kept, added = [], [], list[Shown]()
    for place, shown in enumerate(agenda.shown):
        is_own = holds(agenda.view, centre(extent(shown.mask)))
        if is_own and not (yield _fits(shown, place, len(agenda.shown) + 2, _USUALLY)):
            remove.append(shown.id)
        else:
            kept.append(shown.mask)
    wanted = agenda.categories[0] if len(agenda.categories) == 1 else "wanted object"
    text = f"Is any {wanted} here not highlighted?"
    while (yield Ask(text, _union(kept, agenda.view, shape), agenda.view, progress=0.9)):
        if len(added) == agenda.most_added:
            return Conclusion(remove=remove, add=added, unfinished=True)
        if isinstance(mask := (yield Select(list(kept))), MaskPatch):
            category = yield from _name(mask, agenda.categories)
            kept.append(mask)
            added.append(Shown(category=category, image="", mask=mask))
    return Conclusion(remove=remove, add=added)


def _name(mask: MaskPatch, categories: list[str]) -> Generator[Ask, object, str]:
    for category in categories[:-1]:
        if (yield Ask(f"Is its class {category}?", mask, view_of(mask), progress=0.9)):
            return category
    return categories[-1]


def _union(masks: list[MaskPatch], view: Box, image_shape: Shape) -> MaskPatch | None:
    shape = fit_within((max(round(view[3]), 1), max(round(view[2]), 1)), WORKING_SIDE)
    covered = np.zeros(shape, bool)
    for mask in masks:
        covered |= mask.render(shape, view)
    return MaskPatch.of(covered, image_shape, view) if covered.any() else None
