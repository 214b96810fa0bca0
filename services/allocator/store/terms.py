"""A task as it is stored: all that it takes to show it, and to check and price its answer."""

import json
from collections.abc import Sequence
from math import sqrt
from statistics import median
from typing import Any

from ...common.choices import TaskKind
from ...common.masks.geometry import Box, Shape
from ...common.masks.hints import Hint
from ...common.values import Value
from ..model.batches import Batch
from ..model.budgets import Prices
from ..model.items import Item, Task
from ..model.surveys import FindTask, SurveyedImage, box_of, side_missed_by_detector
from .forms import find_id, task_id

_SIDE_OF_A_BOX = 0.85  # the root of an object's area, as a share of its box's


class ShownObject(Value):
    index: int
    category: str
    mask: str
    box: Box | None = None
    # In a check, whose objects each have a task and an image of their own:
    number: int = 0
    image: str | None = None
    shape: Shape | None = None


class TaskTerms(Value):
    """Its purpose stays secret."""

    id: str
    batch: str
    index: int  # of its item, its first item or its survey
    number: int
    kind: TaskKind
    price_ms: int
    pick_ms: int | None = None  # the price of a mere judgement; format 1 charged them in full
    image: str
    shape: Shape
    hint: Hint | None = None
    candidates: list[str] = []
    instruction: str
    category: str
    objects: list[ShownObject] = []
    view: Box | None = None
    allowance_ms: int | None = None
    prices: Prices | None = None
    missed_side: float | None = None

    @property
    def object_side(self) -> float | None:
        """The root of the area of an object that is likely to be clicked, if any is shown."""
        sides = [sqrt(each.box[2] * each.box[3]) for each in self.objects if each.box]
        return self.missed_side or (_SIDE_OF_A_BOX * median(sides) if sides else None)


def item_task(batch: Batch, item: Item, task: Task) -> dict[str, Any]:
    """A new task's hash."""
    by_the_click = {"allowance_ms": task.price_ms, "prices": batch.options.prices}
    terms = _about(batch, item, task) | {"hint": item.hint, "candidates": task.candidates}
    return _fields(batch, task, terms | (by_the_click if task.kind == "click" else {}))


def check_task(batch: Batch, asked: Sequence[tuple[Item, Task]]) -> dict[str, Any]:
    objects = [
        ShownObject(
            index=item.index,
            category=item.category or batch.options.category,
            mask=task.candidates[0],
            box=item.hint.box if item.hint else None,
            number=task.number,
            image=item.image,
            shape=item.shape,
        )
        for item, task in asked
    ]
    terms = {"objects": objects, "price_ms": sum(task.price_ms for _, task in asked)}
    return _fields(batch, asked[0][1], _about(batch, *asked[0]) | terms)


def find_task(batch: Batch, image: SurveyedImage, task: FindTask) -> dict[str, Any]:
    survey = image.survey
    objects = [
        ShownObject(index=index, category=category, mask=mask, box=box_of(image.items[index]))
        for index, category, mask in task.shown
    ]
    terms = {
        "id": find_id(batch.id, survey.number, task),
        "index": survey.number,
        "image": survey.image,
        "shape": survey.shape,
        "category": batch.category_names[0],
        "objects": objects,
        "view": task.view,
        "missed_side": side_missed_by_detector(task.view) if batch.detector and objects else None,
        "allowance_ms": task.allowance_ms,
        "prices": batch.options.prices,
    }
    return _fields(batch, task, terms)


def _about(batch: Batch, item: Item, task: Task) -> dict[str, Any]:
    return {
        "id": task_id(batch.id, item, task),
        "index": item.index,
        "image": item.image,
        "shape": item.shape,
        "category": item.category or batch.options.category,
    }


def _fields(batch: Batch, task: Task, own: dict[str, Any]) -> dict[str, Any]:
    common = task.model_dump(include={"number", "kind", "price_ms"})
    terms = TaskTerms(
        batch=batch.id,
        pick_ms=batch.options.prices.ms("pick"),
        instruction=batch.options.instruction,
        **common | own,
    )
    return terms.model_dump(include={"id", "batch", "kind", "price_ms"}) | {
        "purpose": task.purpose,
        "precedence": task.precedence,
        "excluded": json.dumps(task.excluded),
        "only": json.dumps(task.only),
        "terms": terms.model_dump_json(exclude_defaults=True),
    }
