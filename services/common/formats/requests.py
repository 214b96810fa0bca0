"""Turns an uploaded data set into requests that are each small enough for the server."""

import json
from collections.abc import Iterator
from typing import Any

from .datasets.model import Dataset, Image, Item, record_text

Body = dict[str, Any]

IMAGES_A_REQUEST = 1000
BYTES_A_REQUEST = 2 * 2**20  # so that even one of nothing but points has few enough lists


def bodies(dataset: Dataset, *, is_annotated: bool, first_position: int = 0) -> Iterator[Body]:
    """In the data set's order. The first can create a batch, and the rest are added to it."""
    images = list(dataset.images)
    if not is_annotated:
        ids = [image.id for image in images if image.id]
        for start in range(0, len(ids), IMAGES_A_REQUEST):
            yield {"images": ids[start : start + IMAGES_A_REQUEST]}
        return
    categories = [_plain(name, 200) for name in dataset.categories if name]
    body: Body = _empty() | {"categories": categories, "file_fields": record_text(dataset.fields)}
    size = 0
    for image in images:
        annotations = [_annotation(item, first_position) for item in image.items]
        details = {"split": image.split, "record": record_text(image.record)}
        weight = len(json.dumps([details, annotations]))
        count = len(body["images"]) + len(body["missing_images"])
        if count and (count >= IMAGES_A_REQUEST or size + weight > BYTES_A_REQUEST):
            yield body
            body, size = _empty(), 0
        size += weight
        if image.id:
            body["images"].append(image.id)
            body["image_details"][image.id] = details
            body["annotations"] += [each | {"image": image.id} for each in annotations]
        else:
            missing = {"annotations": annotations, "after": len(body["images"])}
            body["missing_images"].append(details | _cause(image) | missing)
    yield body


def _empty() -> Body:
    return {"images": [], "annotations": [], "image_details": {}, "missing_images": []}


def _cause(image: Image) -> Body:
    return {"name": _plain(image.name, 1024), "error": _plain(image.error, 2000) or "No file."}


def _annotation(item: Item, first_position: int) -> Body:
    fields = {
        "id": _plain(item.annotation, 200),
        "category": _plain(item.category, 200),
        "box": item.box,
        "point": None if item.box or item.mask else item.point,
        "mask": item.runs(),
        "score": item.score,
        # With no record, the server would make one of a row's number.
        "record": record_text(item.record) or "{}",
        "position": None if item.position is None else first_position + item.position,
        "error": _plain(item.error, 2000),
    }
    return {name: value for name, value in fields.items() if value is not None}


def _plain(text: str | None, length: int) -> str | None:
    return text.encode(errors="replace").decode()[:length] if text else None
