"""Our project and our tasks, as Label Studio takes them."""

import html
import time
from collections.abc import Callable
from typing import NamedTuple

from PIL import ImageColor

from ...common.choices import TaskKind
from ...common.formats import brush
from ...common.imaging.picture import DISPLAY_SIDE, fit_within
from ...common.imaging.previews import Colour
from ...common.masks import rle
from ...common.masks.geometry import Box, Shape, clip_box
from ...common.values import Value
from .api import OPEN, Json
from .pictures import Embedded, check_sheet, hinted_picture, pick_sheet, view_picture

OBJECT = "Object"
CUT_OUT = "Cut out"
NONE_FITS = "None of these"
NO_OBJECT = "No object here"
ON_IT = "Include"
OFF_IT = "Exclude"
POOR = "Poor outline"
WRONG = "Wrong"
ALL_GOOD = "All are good"
MORE_TO_DO = "More is left to do"
MODEL_VERSION = "maskwright"
_TITLE_LENGTHS = range(3, 51)
_FEW_CATEGORIES = 6  # with more, a label for each one's box and polygon would fill the page
_VIEW_MARGIN = 0.1  # so that an object on a view's edge is seen whole
_CAPTION_LENGTH = 20
_COLOURS = ["#00b8d9", "#ffb000", "#ff6ec7", "#5fd12f", "#b9a4ff", "#ff7452", "#d4c400", "#4c9aff"]

# Users' text reaches the page only as task data, which a Header shows as text. In the config it
# would be searched for $variables, and in the project's instruction it would be HTML.
LABEL_CONFIG = """\
<View>
  <Header value="$question" size="4"/>
  <Header value="$instruction" size="5" style="white-space: pre-wrap; font-weight: normal"/>
  <View style="display: flex; flex-wrap: wrap; align-items: baseline; column-gap: 1em">
    <KeyPointLabels name="point" toName="image" value="$tools.point" strokeWidth="4"/>
    <RectangleLabels name="boxes" toName="image" value="$tools.boxes" canRotate="false"/>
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
    "click": "Click until the mask fits the {}",
    "check": "Put a dot on each bad one",
    "find": "Give every object a dot, and delete the dot of a wrong or badly outlined one",
}
_OBJECT_LABEL = {"value": OBJECT, "background": "#e69f00"}
_CUT_COLOUR = "#d62839"
_DRAWING: dict[str, list[Json]] = {
    "mask": [_OBJECT_LABEL | {"html": "Brush"}],
    "polygon": [_OBJECT_LABEL | {"html": "Polygon"}, {"value": CUT_OUT, "background": _CUT_COLOUR}],
}
_CLICKS = [{"value": ON_IT, "background": "#2a9d4b"}, {"value": OFF_IT, "background": _CUT_COLOUR}]
_VERDICTS = [{"value": POOR, "background": "#e69f00"}, {"value": WRONG, "background": _CUT_COLOUR}]
_TOOLS: dict[TaskKind, dict[str, list[Json]]] = {
    "box": {"box": [_OBJECT_LABEL]},
    "outline": {"polygon": [_OBJECT_LABEL]},
    "draw": _DRAWING,
    "click": {"point": _CLICKS, **_DRAWING},
    "check": {"point": _VERDICTS},
}
_NO_TOOLS: Json = {"point": [], "boxes": [], "box": [], "mask": [], "polygon": []}


class HeldTask(Value):
    """Ties a task in Label Studio to ours. It is kept in that task's `meta`."""

    task: str
    lease: str
    lease_seconds: float
    kind: TaskKind
    shape: Shape
    shown: Shape  # of the picture that people draw on
    linked_at: float  # Unix time at which the picture's link was signed
    window: Box | None = None  # the part of the image that a `find` shows
    grid: Shape | None = None  # a `check`'s rows and columns


class _Shown(NamedTuple):
    """What differs from one kind of task to another."""

    picture: Embedded
    choices: list[str]
    tools: Json
    regions: list[Json]  # that the annotation starts with
    legend: str = ""
    window: Box | None = None
    grid: Shape | None = None


Fetch = Callable[[str], bytes]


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


def task_for(leased: Json, fetch: Fetch) -> Json:
    """`fetch` gets a picture by its link, for the tasks whose picture must be drawn on."""
    kind, image = leased["kind"], leased["image"]
    shape = image["height"], image["width"]
    show = {"pick": _pick, "check": _check, "find": _find}.get(kind, _one_object)
    shown = show(leased, shape, fetch)
    held = HeldTask(
        task=leased["id"],
        lease=leased["lease"],
        lease_seconds=leased["lease_seconds"],
        kind=kind,
        shape=shape,
        shown=shown.picture.shape,
        linked_at=time.time(),
        window=shown.window,
        grid=shown.grid,
    )
    thing = leased["category"] + " marked in blue" * bool(leased["hint"])
    data = {
        "image": shown.picture.uri,
        "status": OPEN,
        "question": _QUESTIONS[kind].format(thing) + shown.legend,
        "instruction": leased["instruction"],
        "maskwright_id": image["id"],
        "tools": _NO_TOOLS | shown.tools | {"choice": [{"value": text} for text in shown.choices]},
        # Not in `meta`, which every poll reads.
        "objects": [[each["id"], each["category"]] for each in leased.get("objects", [])],
    }
    prediction = {"model_version": MODEL_VERSION, "result": shown.regions}
    predictions = [prediction] if shown.regions else []
    return {"data": data, "meta": held.model_dump(), "predictions": predictions}


def mask_choice(index: int) -> str:
    return f"Mask {index + 1}"


def dot_id(index: int) -> str:
    """The id of the region that stands for one of a `find`'s objects."""
    return f"object-{index}"


def _pick(leased: Json, shape: Shape, fetch: Fetch) -> _Shown:
    masks = [rle.decode_patch(runs, shape) for runs in leased["candidates"]]
    sheet = pick_sheet(fetch(leased["image"]["url"]), masks, leased["hint"])
    return _Shown(sheet, [*map(mask_choice, range(len(masks))), NONE_FITS, NO_OBJECT], {}, [])


def _one_object(leased: Json, shape: Shape, fetch: Fetch) -> _Shown:
    url, hint, start = leased["image"]["url"], leased["hint"], leased["mask"]
    whole = Embedded(url, fit_within(shape, DISPLAY_SIDE))
    picture = hinted_picture(fetch(url), shape, hint) if hint else whole
    regions = []
    # An audit has no mask to start from, so that its drawing owes nothing to ours.
    if start is not None and (mask := rle.decode_patch(start).render(picture.shape)).any():
        regions.append(brush.region(mask, OBJECT))
    return _Shown(picture, [NO_OBJECT], _TOOLS[leased["kind"]], regions)


def _check(leased: Json, _: Shape, fetch: Fetch) -> _Shown:
    objects = leased["objects"]
    # OpenCV writes only ASCII, so other names are spelt out above the picture.
    names = dict.fromkeys(each["category"] for each in objects)
    hard = [name for name in names if not name.isascii() or len(name) > _CAPTION_LENGTH]
    stand_ins = {name: f"class {number}" for number, name in enumerate(hard, 1)}
    sheet, grid = check_sheet(
        [fetch(each["crop_url"]) for each in objects],
        [each["view"] for each in objects],
        [rle.decode_patch(each["mask"]) for each in objects],
        [stand_ins.get(each["category"], each["category"]) for each in objects],
    )
    legend = "".join(f"; {stand_in} is {name}" for name, stand_in in stand_ins.items())
    return _Shown(sheet, [ALL_GOOD], _TOOLS["check"], [], legend, grid=grid)


def _find(leased: Json, shape: Shape, fetch: Fetch) -> _Shown:
    """Outlines are part of the picture. An object's dot is what can be deleted or relabelled."""
    objects, view = leased["objects"], leased["view"]
    names = dict.fromkeys([*leased["categories"], *(each["category"] for each in objects)])
    colours = {name: _COLOURS[index % len(_COLOURS)] for index, name in enumerate(names)}
    x, y, width, height = view
    margin = round(_VIEW_MARGIN * max(width, height))
    window = clip_box((x - margin, y - margin, width + 2 * margin, height + 2 * margin), shape)
    outlines = [
        (rle.decode_patch(each["mask"], shape), _rgb(colours[each["category"]])) for each in objects
    ]
    file = fetch(leased["image"]["url"])
    picture, places = view_picture(file, shape, view, window or view, outlines)
    dots = [
        {
            "id": dot_id(index),
            "from_name": "point",
            "to_name": "image",
            "type": "keypointlabels",
            "original_width": picture.shape[1],
            "original_height": picture.shape[0],
            "image_rotation": 0,
            "value": {"x": x, "y": y, "width": 0.4, "keypointlabels": [each["category"]]},
        }
        for index, (each, (x, y)) in enumerate(zip(objects, places, strict=True))
    ]
    labels = [{"value": name, "background": colour} for name, colour in colours.items()]
    tools = {"point": labels}
    if len(labels) <= _FEW_CATEGORIES:
        for tool, word in [("boxes", "Box"), ("polygon", "Polygon")]:
            tools[tool] = [
                each | {"html": html.escape(f"{word}: {each['value']}")} for each in labels
            ]
    return _Shown(picture, [MORE_TO_DO, NO_OBJECT], tools, dots, window=window)


def _rgb(colour: str) -> Colour:
    red, green, blue, *_ = ImageColor.getrgb(colour)
    return red, green, blue
