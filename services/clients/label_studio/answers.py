"""From an annotation to our answer."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from ...common.errors import InvalidInput
from ...common.formats import brush
from ...common.masks import polygons, rle
from ...common.masks.geometry import Mask, Point
from ...common.masks.patch import resize_mask
from .api import Json
from .project import CUT_OUT, MORE_TO_DO, NO_OBJECT, NONE_FITS, OFF_IT, WRONG, HeldTask, dot_id
from .regions import Choice, Dot, Polygon, Rectangle, Region, Strokes, read_regions

Objects = Sequence[Sequence[str]]  # the id and category of each that the task showed
Assist = Callable[[Json], rle.Rle | None]  # the mask for clicks or a box, unless the lease is lost

_Kind = TypeVar("_Kind")
_MAX_SECONDS = 1e8
_MAX_NAME = 200


def answer_from(annotation: Json, held: HeldTask, objects: Objects, assist: Assist) -> Json:
    """The body for `POST /v1/tasks/{id}/answer`. Raises `InvalidInput` for unusable work."""
    author, seconds = annotation["completed_by"] or {}, annotation["lead_time"]
    is_timed = seconds is not None and 0 <= seconds <= _MAX_SECONDS
    return _work(read_regions(annotation["result"]), held, objects, assist) | {
        "lease": held.lease,
        "worker": author.get("email", "")[:_MAX_NAME] or None,
        "seconds": seconds if is_timed else None,
    }


def _work(regions: list[Region], held: HeldTask, objects: Objects, assist: Assist) -> Json:
    choices = _choices(regions)
    if held.kind == "check":
        return {"verdicts": _verdicts(_only(Dot, regions), held, objects)}
    if held.kind == "find":
        return _findings([] if NO_OBJECT in choices else regions, held, objects, assist)
    if NO_OBJECT in choices:  # even beside a mask, which is ours, left where it was
        return {"no_object": True}
    if held.kind == "pick":
        return {"choice": _choice(choices)}
    if held.kind == "box":
        return {"box": _box(_only(Rectangle, regions), held)}
    return _drawing(regions, held, assist)


def _choice(choices: list[str]) -> int | None:
    if choices == [NONE_FITS]:
        return None
    if len(choices) == 1 and (number := re.fullmatch(r"Mask ([1-9][0-9]?)", choices[0])):
        return int(number[1]) - 1
    raise InvalidInput("A pick needs one of its choices.")


def _box(boxes: list[Rectangle], held: HeldTask) -> list[float]:
    if len(boxes) != 1:
        raise InvalidInput(f"The task needs one box, and the annotation has {len(boxes)}.")
    return _in_pixels(boxes[0], held)


def _in_pixels(box: Rectangle, held: HeldTask) -> list[float]:
    left, top = _point(box.x, box.y, held)
    right, bottom = _point(box.x + box.width, box.y + box.height, held)
    return [left, top, round(right - left, 3), round(bottom - top, 3)]


def _point(x: float, y: float, held: HeldTask) -> Point:
    """From percent of the picture to pixels of the image."""
    left, top, width, height = held.window or (0, 0, held.shape[1], held.shape[0])
    return round(left + x * width / 100, 3), round(top + y * height / 100, 3)


def _mask(regions: Sequence[Region], held: HeldTask) -> Mask:
    """Regions add to the mask, or cut out of it, in the order in which they were drawn."""
    mask = np.zeros(held.shape, bool)
    for region in regions:
        if isinstance(region, Strokes):
            mask |= resize_mask(brush.decode(region.rle, held.shown), held.shape)
        elif isinstance(region, Polygon):
            ring = [_point(x, y, held) for x, y in region.points]
            mask[polygons.fill([ring], held.shape)] = CUT_OUT not in region.polygonlabels
    return mask


def _drawing(regions: list[Region], held: HeldTask, assist: Assist) -> Json:
    """Clicks go on from whatever is drawn."""
    mask = rle.encode(_mask(regions, held))
    dots = _only(Dot, regions) if held.kind == "click" else []
    clicks = [[*_point(dot.x, dot.y, held), int(OFF_IT not in dot.keypointlabels)] for dot in dots]
    if clicks:
        start = {"fresh": True} if _is_empty(mask) else {"mask": mask}
        mask = assist({"clicks": clicks, **start}) or mask
    if _is_empty(mask):
        raise InvalidInput(f'The annotation marks no pixel, and does not say "{NO_OBJECT}".')
    return {"mask": mask, "clicks": clicks} if held.kind == "click" else {"mask": mask}


def _verdicts(dots: list[Dot], held: HeldTask, objects: Objects) -> dict[str, str]:
    """A dot judges the tile that it is on, and the worse of two stands."""
    rows, columns = held.grid or (0, 0)
    verdicts = {id: "good" for id, _ in objects}
    for dot in sorted(dots, key=lambda dot: WRONG in dot.keypointlabels):
        tile = int(dot.y / 100 * rows) * columns + int(dot.x / 100 * columns)
        if 0 <= dot.x < 100 and 0 <= dot.y < 100 and tile < len(objects):
            verdicts[objects[tile][0]] = "wrong" if WRONG in dot.keypointlabels else "poor"
    return verdicts


def _findings(regions: list[Region], held: HeldTask, objects: Objects, assist: Assist) -> Json:
    given = {dot_id(index): tuple(each) for index, each in enumerate(objects)}
    kept = {dot.id: dot.keypointlabels[0] for dot in _only(Dot, regions) if dot.id in given}
    new = [each for each in regions if not (isinstance(each, Dot) and each.id in given)]
    added = [thing for each in new if (thing := _new_object(each, held, assist))]
    found = [thing for thing in added if thing["mask"] and not _is_empty(thing["mask"])]
    return {
        "remove": [id for dot, (id, _) in given.items() if dot not in kept],
        "relabel": {given[dot][0]: name for dot, name in kept.items() if name != given[dot][1]},
        "add": found,
        # A click that gave no mask has left its object unmarked.
        "unfinished": len(found) < len(added) or MORE_TO_DO in _choices(regions),
    }


def _new_object(region: Region, held: HeldTask, assist: Assist) -> Json | None:
    prompt: Json
    match region:
        case Dot(keypointlabels=[category]):
            prompt = {"clicks": [[*_point(region.x, region.y, held), 1]]}
        case Rectangle(rectanglelabels=[category]):
            prompt = {"clicks": [], "box": _in_pixels(region, held)}
        case Polygon(polygonlabels=[category]):
            ring = [_point(x, y, held) for x, y in region.points]
            return {"category": category, "mask": polygons.fill_runs([ring], held.shape)}
        case _:
            return None
    return {"category": category, "mask": assist(prompt), **prompt}


def _is_empty(mask: rle.Rle) -> bool:
    return not rle.area_and_box(mask)[0]


def _choices(regions: list[Region]) -> list[str]:
    return [region.choices[0] for region in _only(Choice, regions)]


def _only(kind: type[_Kind], regions: list[Region]) -> list[_Kind]:
    return [region for region in regions if isinstance(region, kind)]
