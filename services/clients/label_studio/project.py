"""Our project and our tasks, as Label Studio takes them."""

import time
from collections.abc import Callable
from typing import Any

from ...common.choices import TaskKind
from ...common.formats import brush
from ...common.imaging.picture import DISPLAY_SIDE, fit_within
from ...common.masks import rle
from ...common.masks.geometry import Shape
from ...common.values import Value
from .api import OPEN, Json
from .pictures import hinted_picture, pick_sheet

OBJECT = "Object"
CUT_OUT = "Cut out"
NONE_FITS = "None of these"
NO_OBJECT = "No object here"
MODEL_VERSION = "maskwright"
_TITLE_LENGTHS = range(3, 51)

# Users' text reaches the page only as task data, which a Header shows as text. In the config it
# would be searched for $variables, and in the project's instruction it would be HTML.
LABEL_CONFIG = """\
<View>
  <Header value="$question" size="4"/>
  <Header value="$instruction" size="5" style="white-space: pre-wrap; font-weight: normal"/>
  <View style="display: flex; flex-wrap: wrap; align-items: baseline; column-gap: 1em">
    <RectangleLabels name="box" toName="image" value="$tools.box" canRotate="false" maxUsages="1"/>
    <BrushLabels name="mask" toName="image" value="$tools.mask"/>
    <PolygonLabels name="polygon" toName="image" value="$tools.polygon" opacity="0.3"/>
    <Choices name="choice" toName="image" value="$tools.choice" showInline="true"/>
  </View>
  <Image name="image" value="$image" crossOrigin="anonymous" maxHeight="calc(100vh - 330px)"/>
</View>
"""

_QUESTIONS: dict[TaskKind, str] = {
    "pick": "Pick the mask that fits the {}",
    "box": "Draw a tight box around the {}",
    "outline": "Outline the {} roughly",
    "draw": "Mark the {} exactly",
}
_OBJECT_LABEL = {"value": OBJECT, "background": "#e69f00"}
_TOOLS: dict[TaskKind, dict[str, list[Json]]] = {
    "pick": {},
    "box": {"box": [_OBJECT_LABEL]},
    "outline": {"polygon": [_OBJECT_LABEL]},
    "draw": {
        "mask": [_OBJECT_LABEL | {"html": "Brush"}],
        "polygon": [
            _OBJECT_LABEL | {"html": "Polygon"},
            {"value": CUT_OUT, "background": "#d62839"},
        ],
    },
}


class HeldTask(Value):
    """Ties a task in Label Studio to ours. It is kept in that task's `meta`."""

    task: str
    lease: str
    lease_seconds: float
    kind: TaskKind
    shape: Shape
    shown: Shape  # of the picture that people draw on
    linked_at: float  # Unix time at which the picture's link was signed


def project_mark(batch_id: str) -> str:
    return f"[Maskwright batch {batch_id}]"


def project_for(batch: Json) -> Json:
    title = " ".join(batch["name"].split())[: _TITLE_LENGTHS[-1]].strip()
    return {
        "title": title if len(title) in _TITLE_LENGTHS else f"Batch {batch['id']}",
        "description": f"Supplied by Maskwright. Keep this mark: {project_mark(batch['id'])}",
        "label_config": LABEL_CONFIG,
        "model_version": MODEL_VERSION,  # a drawing starts from this model's prediction
        "sampling": "Sequential sampling",  # tasks are leased with the most useful first
        "skip_queue": "IGNORE_SKIPPED",  # a skipped task is released, and comes back as a new one
        "enable_empty_annotation": False,
    }


def task_for(leased: Json, fetch: Callable[[str], bytes]) -> Json:
    """`fetch` gets a picture by its link, for the tasks whose picture must be drawn on."""
    kind, image, hint = leased["kind"], leased["image"], leased["hint"]
    shape = image["height"], image["width"]
    picture, shown = image["url"], fit_within(shape, DISPLAY_SIDE)
    choices = [NO_OBJECT]
    if kind == "pick":
        masks = [rle.decode_patch(runs, shape) for runs in leased["candidates"]]
        picture, shown = pick_sheet(fetch(image["url"]), masks, hint)
        choices = [*map(mask_choice, range(len(masks))), NONE_FITS, NO_OBJECT]
    elif hint:
        picture, shown = hinted_picture(fetch(image["url"]), shape, hint)
    tools: dict[str, Any] = {"box": [], "mask": [], "polygon": []} | _TOOLS[kind]
    held = HeldTask(
        task=leased["id"],
        lease=leased["lease"],
        lease_seconds=leased["lease_seconds"],
        kind=kind,
        shape=shape,
        shown=shown,
        linked_at=time.time(),
    )
    data = {
        "image": picture,
        "status": OPEN,
        "question": _QUESTIONS[kind].format(leased["category"] + " marked in blue" * bool(hint)),
        "instruction": leased["instruction"],
        "maskwright_id": image["id"],
        "tools": tools | {"choice": [{"value": choice} for choice in choices]},
    }
    predictions = _predictions(leased["mask"], shown)
    return {"data": data, "meta": held.model_dump(), "predictions": predictions}


def mask_choice(index: int) -> str:
    return f"Mask {index + 1}"


def _predictions(start: rle.Rle | None, shown: Shape) -> list[Json]:
    """An audit has no mask to start from, so that its drawing owes nothing to ours."""
    if start is None or not (mask := rle.decode_patch(start).render(shown)).any():
        return []
    return [{"model_version": MODEL_VERSION, "result": [brush.region(mask, OBJECT)]}]
