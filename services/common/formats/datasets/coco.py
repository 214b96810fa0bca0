"""Read COCO data sets and results lists. Every record is kept whole, to be given back."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

import numpy as np
from pycocotools import mask as coco_masks
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from ...errors import InvalidInput, TooLarge
from ...limits import MAX_POLYGON_CROSSINGS, MAX_RLE_LENGTH, check_shape
from ...masks import rle
from ...masks.geometry import Box, Mask, Shape, check_mask_shape
from ...masks.polygons import Ring, check_rings, following
from .matching import ImageFiles, Wanted, check_item_count
from .model import Image, Item, Record
from .reading import Imported, chance, failing_alone, number, read_json
from .splits import side_named


def id_text(value: object) -> Any:
    """An id, so that 1, 1.0 and "1" are the same one."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value) if isinstance(value, int | float) else value


Id = Annotated[str, BeforeValidator(id_text)]


class _Entry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, frozen=True, defer_build=True)


class CocoImage(_Entry):
    id: Id
    file_name: Annotated[str, AfterValidator(lambda name: name.replace("\\", "/"))]
    width: int | None = None
    height: int | None = None
    split: Annotated[str, BeforeValidator(lambda split: str(split or ""))] = ""

    @property
    def shape(self) -> Shape | None:
        return (self.height, self.width) if self.height and self.width else None


class CocoAnnotation(_Entry):
    id: Id | None = None
    image_id: Id
    category_id: Id | None = None
    segmentation: Any = None  # checked when it is drawn, so that a bad one fails alone
    bbox: Any = None
    iscrowd: bool | None = False


class _Category(_Entry):
    id: Id
    name: str | None = None


class _Document(_Entry):
    images: list[Any]
    annotations: list[Any] = []
    categories: list[_Category] | None = None


@dataclass(frozen=True)
class CocoObject:
    """An annotation, joined to its image and category."""

    id: str
    image: CocoImage
    category: str
    annotation: CocoAnnotation
    position: int

    def mask(self, shape: Shape) -> Mask:
        """Draw the object on an image of `shape`, which must be the size that the file gives."""
        check_mask_shape(self.image.shape or shape, shape)
        if not self.annotation.segmentation:
            raise InvalidInput(f"Annotation {self.id} has no segmentation.")
        return rle.decode(draw(self.annotation.segmentation, self.annotation.bbox, shape))


@dataclass(frozen=True)
class CocoFile:
    images: list[CocoImage]
    objects: dict[str, list[CocoObject]]  # by image id, for every image
    strays: list[Image]  # failed: records that are malformed, or on an image that is not listed
    image_records: dict[str, Record]
    document: Record


def read_coco(path: Path, document: Any = None) -> CocoFile:
    document = read_json(path) if document is None else document
    try:
        parts = _Document.model_validate(document)
    except ValidationError as error:
        cause = _fault(error) if error.errors()[0]["loc"] else "it needs `images` and `annotations`"
        raise InvalidInput(f"{path} is not a COCO file ({cause}).") from error
    images: dict[str, CocoImage] = {}
    records, strays = {}, []
    for position, record in enumerate(parts.images):
        try:
            image = CocoImage.model_validate(record)
        except ValidationError as error:
            cause = f"The record images.{position} is malformed ({_fault(error)})."
            kept = record if isinstance(record, dict) else None
            strays.append(Image(path.name, status="failed", error=cause, record=kept))
            continue
        if images.setdefault(image.id, image) is not image:
            raise InvalidInput(f"{path} gives the id {image.id} to more than one image.")
        records[image.id] = record
    categories = {category.id: category.name or "" for category in parts.categories or []}
    objects: dict[str, list[CocoObject]] = {id: [] for id in images}
    for position, record in enumerate(parts.annotations):
        id = str(position + 1)
        try:
            annotation = CocoAnnotation.model_validate(record)
            id = annotation.id or id
            if on := images.get(annotation.image_id):
                category = categories.get(annotation.category_id or "", "")
                objects[on.id].append(CocoObject(id, on, category, annotation, position))
                continue
            cause = f"is on image {annotation.image_id}, which the file does not list"
        except ValidationError as error:
            cause = f"is malformed ({_fault(error)})"
        kept = record if isinstance(record, dict) else None
        strays.append(Image(path.name, items=[Item(annotation=id, record=kept, position=position)]))
        strays[-1].fail(f"Annotation {id} {cause}.")
    return CocoFile(list(images.values()), objects, strays, records, document)


def is_coco(document: object) -> bool:
    return isinstance(document, dict) and "images" in document


def category_names(fields: Record) -> dict[str, str]:
    """By id. A category that has no name goes by its id."""
    listed = fields.get("categories") or []
    names = {id_text(each["id"]): each.get("name") for each in listed}
    return {id: id if name in (None, "") else str(name) for id, name in names.items()}


def read(documents: dict[Path, Any], files: ImageFiles) -> Imported:
    """One file, or several as one data set, whose categories are then joined by name."""
    dataset = Imported([], format="coco")
    first_position = 0
    for path, document in documents.items():
        file = read_coco(path, document)
        names = category_names(document)
        merge_fields(dataset.fields, document)
        wanted = [Wanted(each.file_name, _places(path, each.file_name)) for each in file.images]
        matches = files.match(wanted, by_layout=len(documents) > 1)
        for listed, name in zip(file.images, matches, strict=True):
            image = files.open(name, listed.file_name)
            image.record = file.image_records[listed.id]
            if len(documents) > 1:  # each file's paths start from a folder of its own
                image.record = image.record | {"file_name": image.name}
            image.split = side_named([listed.split, path.stem, path.absolute().parent.name])
            for found in file.objects[listed.id]:
                category = found.annotation.category_id
                record = document["annotations"][found.position]
                item = Item(annotation=found.id, record=record)
                item.category = category and names.get(category, category)
                item.position = first_position + found.position
                image.items.append(item)
            _read_shapes(image, listed)
            dataset.images.append(image)
        dataset.images += file.strays
        first_position += len(document.get("annotations", []))
    dataset.categories = list(dict.fromkeys(category_names(dataset.fields).values()))
    return dataset


def with_images(
    path: Path, results: list[Any], files: ImageFiles, nearby: Iterable[Path]
) -> Record:
    """A results list as a data set. Its images are those of the COCO file that it answers.

    Without such a file nearby, each id must be the stem of an image's name, as Ultralytics has it.
    """
    records = [result for result in results if isinstance(result, dict) and "image_id" in result]
    if not records:
        raise InvalidInput(f"{path} is not a COCO file (it needs `images` and `annotations`).")
    ids = {str(id_text(record["image_id"])): record for record in records}
    answered = {}
    for other in nearby:
        with suppress(InvalidInput):
            if is_coco(document := read_json(other)):
                names = {image.id: image.file_name for image in read_coco(other, document).images}
                wanted = [Wanted(names[id]) for id in ids if id in names]
                if 2 * len(wanted) > len(ids) and any(ImageFiles(files.paths).match(wanted)):
                    answered[tuple(each.name for each in wanted)] = other, document
    if len(answered) > 1:
        rivals = " and ".join(str(other) for other, _ in answered.values())
        raise InvalidInput(f"The image ids in {path} could be those of {rivals}. Move one away.")
    for other, document in answered.values():
        # An image that has neither a result nor a file is no part of this set.
        file = read_coco(other, document)
        found = ImageFiles(files.paths).match([Wanted(image.file_name) for image in file.images])
        kept = [i for i, name in zip(file.images, found, strict=True) if name or i.id in ids]
        return dict(document, images=[file.image_records[i.id] for i in kept], annotations=results)
    by_stem = defaultdict(list)
    for name in files.paths:
        stem = PurePosixPath(name).stem
        by_stem[stem].append(name)
        if stem.isdecimal() and str(int(stem)) != stem:
            by_stem[str(int(stem))].append(name)
    images = [
        {"id": record["image_id"], "file_name": record.get("file_name") or by_stem[id][0]}
        for id, record in ids.items()
        if record.get("file_name") or len(by_stem[id]) == 1
    ]
    if not images:
        raise InvalidInput(
            f"{path} is a list of results, whose image ids are not the images' names. Put the "
            "data set's own COCO file in the same folder."
        )
    return {"images": images, "annotations": results}


def draw(segmentation: Any, bbox: Any, shape: Shape) -> rle.Rle:
    """COCO's polygons are flat lists, joined by union and drawn by pycocotools' own rule."""
    if isinstance(segmentation, dict):
        return rle.checked(segmentation, shape)
    check_shape(*shape)
    rings = _rings(segmentation)
    if [len(ring) for ring in rings] == [2]:
        rings = [_rectangle(rings[0], bbox)]
    rings = check_rings(ring for ring in rings if len(ring) >= 3)  # fewer points have no area
    if sum(abs(ring - following(ring)).sum() for ring in rings) > MAX_POLYGON_CROSSINGS:
        raise TooLarge(f"The polygons' edges are longer than {MAX_POLYGON_CROSSINGS:,} pixels.")
    return draw_rings(rings, shape)


def draw_rings(rings: list[Ring], shape: Shape) -> rle.Rle:
    if not rings:
        return rle.checked({"size": shape, "counts": [shape[0] * shape[1]]})
    parts = coco_masks.frPyObjects([ring.ravel().tolist() for ring in rings], *shape)
    joined = coco_masks.merge(parts) if parts[1:] else parts[0]
    if len(joined["counts"]) > MAX_RLE_LENGTH:
        raise TooLarge(f"The polygons' mask is past the limit of {MAX_RLE_LENGTH:,} in length.")
    return {"size": list(shape), "counts": joined["counts"].decode()}


def has_segmentation(record: Record) -> bool:
    return record.get("segmentation") not in (None, "", [], [[]], {})


def is_crowd(record: Record | None) -> bool:
    return (record or {}).get("iscrowd") in (1, "1")


def check_fields(fields: Record) -> None:
    """A file's own fields, when they come apart from its images and annotations."""
    if not fields.keys().isdisjoint({"images", "annotations"}):
        raise InvalidInput("A file's own fields leave out its `images` and `annotations`.")
    try:
        _Document.model_validate(fields | {"images": []})
    except ValidationError as error:
        raise InvalidInput(f"These are not a COCO file's fields ({_fault(error)}).") from error


def _rings(polygons: Any) -> list[Ring]:
    try:
        nested = polygons if isinstance(polygons[0], list) else [polygons]
        rings = [np.asarray(polygon, float).reshape(-1, 2) for polygon in nested]
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidInput("A COCO segmentation is RLE, or lists of x, y, x, y...") from error
    is_one_point_each = len(rings) > 2 and all(len(ring) == 1 for ring in rings)
    return [np.concatenate(rings)] if is_one_point_each else rings


def _rectangle(corners: Ring, bbox: Any) -> Ring:
    """labelme writes a rectangle as two corners. The box tells that from x, y, width, height."""
    (left, top), (right, bottom) = np.sort(corners, axis=0)
    if not bbox or not np.allclose(_box(bbox), (left, top, right - left, bottom - top), atol=1):
        raise InvalidInput("Its polygon has only two points, which are not its box's corners.")
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]])


def _box(bbox: Any) -> Box:
    if not isinstance(bbox, list) or len(bbox) != 4:
        raise InvalidInput("Its bbox must be [x, y, width, height].")
    x, y, width, height = (number(side, "Each part of its bbox") for side in bbox)
    return x, y, width, height


def _read_shapes(image: Image, listed: CocoImage) -> None:
    with failing_alone(image):
        if image.shape is None:
            raise InvalidInput(image.error or "")
        check_item_count(len(image.items))
        check_mask_shape(listed.shape or image.shape, image.shape)
        for item in image.items:
            with failing_alone(item):
                _read_shape(item, item.record or {}, image.shape)


def _read_shape(item: Item, record: Record, shape: Shape) -> None:
    bbox = record.get("bbox")
    if has_segmentation(record):
        item.take_mask(draw(record["segmentation"], bbox, shape))
        with suppress(InvalidInput):  # the mask stands without it
            item.take_box(_box(bbox), shape)
    elif bbox:
        item.take_box(_box(bbox), shape)
    else:
        raise InvalidInput("It has no segmentation and no bbox.")
    with suppress(InvalidInput):  # a score on another scale stays in the record
        item.score = chance(record.get("score"))


def _places(path: Path, file_name: str) -> Iterable[Path]:
    """Roboflow keeps images beside the file, and CVAT and COCO itself in a folder for each side."""
    folder, side = path.absolute().parent, path.stem.rpartition("_")[2]
    yield folder / file_name
    yield folder.parent / "images" / side / file_name
    yield folder.parent / side / file_name


def merge_fields(fields: Record, document: Record) -> None:
    known = category_names(fields)
    for category in document.get("categories") or [] if known else []:
        [(id, name)] = category_names({"categories": [category]}).items()
        if name not in known.values():
            added = category | {"id": next_id(known)} if id in known else category
            fields["categories"] = [*fields["categories"], added]
            known[id_text(added["id"])] = name
    for key, value in document.items():
        if key not in ("images", "annotations") and not fields.get(key):
            fields[key] = value


def next_id(ids: Iterable[str]) -> int:
    return max((int(id) for id in ids if id.isdecimal() and len(id) < 20), default=0) + 1


def _fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    place = ".".join(map(str, fault["loc"]))
    return f"{place}: {fault['msg']}" if place else "it is not a JSON object"
