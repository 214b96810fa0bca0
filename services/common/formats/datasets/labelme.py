"""Read labelme's JSON: a file an image, in which shapes of one label and group are one object."""

import base64
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as coco_masks

from ...errors import InvalidInput
from ...masks import polygons, rle
from ...masks.geometry import Shape, check_mask_shape
from ...masks.hints import check_hint
from ..mask_files import load_mask
from .matching import ImageFiles, check_item_count
from .model import Item, Record
from .reading import Imported, chance, failing_alone, number

NOT_OBJECTS = ("__ignore__", "_background_")
_CIRCLE_POINTS = 360


def is_labelme(document: object) -> bool:
    return isinstance(document, dict) and isinstance(document.get("shapes"), list)


def read(root: Path, documents: dict[Path, Record | str], files: ImageFiles) -> Imported:
    """Each document is a file's JSON, or what is wrong with the file."""
    named = {
        path: "" if isinstance(document, str) else str(document.get("imagePath") or "")
        for path, document in documents.items()
    }
    dataset = Imported([], format="labelme")
    for (path, document), image in zip(
        documents.items(), files.open_described(root, named), strict=True
    ):
        with failing_alone(image):
            if isinstance(document, str):
                raise InvalidInput(document)
            if image.shape:
                image.items = _items(path, document, image.shape)
                image.record = {"flags": document["flags"]} if document.get("flags") else None
        dataset.images.append(image)
    return dataset


def _items(path: Path, document: Record, shape: Shape) -> list[Item]:
    height, width = (
        int(number(document.get(side) or 0, side)) for side in ("imageHeight", "imageWidth")
    )
    if height and width:
        check_mask_shape((height, width), shape)
    groups: dict[object, list[Record]] = {}
    for place, drawn in enumerate(document["shapes"]):
        drawn = drawn if isinstance(drawn, dict) else {}
        label, group = drawn.get("label"), drawn.get("group_id")
        if label not in NOT_OBJECTS:
            groups.setdefault(place if group is None else (str(label), str(group)), []).append(
                drawn
            )
    check_item_count(len(groups))
    items = []
    for count, members in enumerate(groups.values(), 1):
        first = members[0]
        label = first.get("label")
        item = Item(annotation=str(count), category=None if label in (None, "") else str(label))
        extras = {k: first[k] for k in ("flags", "description", "attributes") if first.get(k)}
        extras |= {} if first.get("group_id") is None else {"group_id": first["group_id"]}
        item.record = extras or None
        with failing_alone(item, f"Object {count} of {path.name}"):
            _read_shapes(item, members, shape)
            item.score = None if first.get("score") is None else chance(first["score"])
        items.append(item)
    return items


def _read_shapes(item: Item, members: list[Record], shape: Shape) -> None:
    """A rectangle or a point says where the object is, and the other shapes are its mask."""
    parts, corners = [], []
    for drawn in members:
        kind, points = drawn.get("shape_type") or "polygon", _points(drawn)
        if kind == "rectangle":
            corners += points.tolist()
        elif kind == "point":
            x, y = points[0].tolist()
            check_hint(None, (x, y), shape)
            item.point = x, y
        else:
            parts.append(rle.encode_crop(_draw(kind, points, drawn.get("mask"), shape), shape))
    if parts:
        item.take_mask(rle.checked(coco_masks.merge(parts)))
    if corners:
        (left, top), (right, bottom) = np.min(corners, axis=0), np.max(corners, axis=0)
        item.take_box((float(left), float(top), float(right - left), float(bottom - top)), shape)
    if parts or corners:
        item.point = None


def _points(drawn: Record) -> polygons.Ring:
    points = drawn.get("points")
    if not (points and isinstance(points, list)) or not all(
        isinstance(point, list) and len(point) == 2 for point in points
    ):
        raise InvalidInput("Its `points` must be a list of [x, y].")
    return np.array([[number(value, "A coordinate") for value in point] for point in points])


def _draw(kind: object, points: polygons.Ring, png: Any, shape: Shape) -> rle.Crop:
    if kind in ("polygon", "oriented_rectangle", "rotation"):
        return polygons.fill_crop([points], shape)
    if kind == "circle" and len(points) == 2:
        angles = np.linspace(0, 2 * np.pi, _CIRCLE_POINTS, endpoint=False)
        rim = np.hypot(*(points[1] - points[0])) * np.c_[np.cos(angles), np.sin(angles)]
        return polygons.fill_crop([points[0] + rim], shape)
    if kind != "mask":
        raise InvalidInput(
            f"Its shape_type is {kind!r}, with {len(points)} points, which encloses no pixels. "
            "The types that are read are polygon, rectangle, circle, mask and point."
        )
    try:
        data = base64.b64decode(png)
    except (TypeError, ValueError) as error:
        raise InvalidInput("Its `mask` must be a PNG in base64.") from error
    left, top = (int(side) for side in points.min(axis=0))
    mask = load_mask(data)[max(-top, 0) :, max(-left, 0) :]
    left, top = max(left, 0), max(top, 0)
    return rle.Crop(mask[: max(shape[0] - top, 0), : max(shape[1] - left, 0)], left, top).tight()
