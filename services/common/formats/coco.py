"""Read COCO annotation files."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

import numpy as np
from pycocotools import mask as coco_masks
from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from ..errors import InvalidInput, TooLarge
from ..limits import MAX_POLYGON_CROSSINGS, check_shape
from ..masks import rle
from ..masks.geometry import Mask, Shape, check_mask_shape
from ..masks.polygons import check_rings
from .mask_names import comparable


class _Entry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, frozen=True, defer_build=True)


class CocoImage(_Entry):
    id: str
    file_name: Annotated[str, AfterValidator(lambda name: name.replace("\\", "/"))]
    width: int | None = None
    height: int | None = None
    split: str = ""

    @property
    def shape(self) -> Shape | None:
        return (self.height, self.width) if self.height and self.width else None


class CocoAnnotation(_Entry):
    id: str | None = None
    image_id: str
    category_id: str | None = None
    segmentation: Any = None  # checked when it is drawn, so that a bad one fails alone
    iscrowd: bool | None = False


class _Category(_Entry):
    id: str
    name: str | None = None


class _Document(_Entry):
    images: list[CocoImage]
    annotations: list[CocoAnnotation]
    categories: list[_Category] = []


@dataclass(frozen=True)
class CocoObject:
    """An annotation, joined to its image and category."""

    id: str
    image: CocoImage
    category: str
    annotation: CocoAnnotation

    def mask(self, shape: Shape) -> Mask:
        """Draw the object on an image of `shape`, which must be the size that the file gives."""
        check_mask_shape(self.image.shape or shape, shape)
        segmentation = self.annotation.segmentation
        if isinstance(segmentation, dict):
            return rle.decode(segmentation, shape)
        if not segmentation:
            raise InvalidInput(f"Annotation {self.id} has no segmentation.")
        return _fill_union(segmentation, shape)


@dataclass(frozen=True)
class CocoFile:
    images: list[CocoImage]
    objects: dict[str, list[CocoObject]]  # by image id, for every image


def read_coco(path: Path) -> CocoFile:
    document = _parse(path)
    images = {image.id: image for image in document.images}
    if len(images) < len(document.images):
        raise InvalidInput(f"{path} gives the same id to more than one image.")
    categories = {category.id: category.name or "" for category in document.categories}
    objects: dict[str, list[CocoObject]] = {id: [] for id in images}
    for number, annotation in enumerate(document.annotations, 1):
        id = annotation.id or str(number)
        if annotation.image_id not in images:
            raise InvalidInput(
                f"Annotation {id} of {path} is on image {annotation.image_id}, "
                "which the file does not list."
            )
        category = categories.get(annotation.category_id or "", "")
        image = images[annotation.image_id]
        objects[image.id].append(CocoObject(id, image, category, annotation))
    return CocoFile(document.images, objects)


def match_file_names(images: list[CocoImage], names: list[str]) -> dict[str, str]:
    """Map image ids to the `names` within a folder, where exactly one fits best.

    A COCO file's paths often start higher or lower than the folder, so one path must only end
    with the other. Failing that, a file name that is unique on both sides is enough.
    """
    by_file_name = defaultdict(list)
    for name in names:
        by_file_name[comparable(PurePosixPath(name).name)].append(name)
    exact = set(names)
    claims = defaultdict(list)
    for image in images:
        path = PurePosixPath(image.file_name)
        options = [str(path)] if str(path) in exact else by_file_name[comparable(path.name)]
        fits = {name: _shared_ending(path, PurePosixPath(name)) for name in options}
        if (best := _clear_winner(fits)) is not None:
            claims[best].append((image.id, fits[best]))
    winners = {name: _clear_winner(dict(rivals)) for name, rivals in claims.items()}
    return {id: name for name, id in winners.items() if id is not None}


def _shared_ending(first: PurePosixPath, second: PurePosixPath) -> float:
    pairs = zip(*(map(comparable, reversed(path.parts)) for path in (first, second)), strict=False)
    differences = (depth for depth, (one, other) in enumerate(pairs) if one != other)
    depth = next(differences, min(len(first.parts), len(second.parts)))
    return float("inf") if first == second else depth


def _clear_winner(scores: dict[str, float]) -> str | None:
    best = max(scores.values(), default=0)
    leaders = [key for key, score in scores.items() if score == best]
    return leaders[0] if len(leaders) == 1 else None


def _parse(path: Path) -> _Document:
    try:
        return _Document.model_validate(json.loads(path.read_bytes()))
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}.") from error
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        cause = f"{place}: {fault['msg']}" if place else "it needs `images` and `annotations`"
        raise InvalidInput(f"{path} is not a COCO file ({cause}).") from error
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{path} is not JSON in UTF-8 ({error}).") from error


def _fill_union(polygons: Any, shape: Shape) -> Mask:
    """COCO's polygons are flat lists, joined by union and drawn by pycocotools' own rule."""
    check_shape(*shape)
    try:
        rings = [np.reshape(polygon, (-1, 2)) for polygon in polygons]
    except (TypeError, ValueError) as error:
        raise InvalidInput("A COCO segmentation is RLE, or lists of x, y, x, y...") from error
    rings = check_rings(ring for ring in rings if len(ring) >= 3)  # fewer points have no area
    if not rings:
        return np.zeros(shape, bool)
    if sum(abs(ring - np.roll(ring, 1, axis=0)).sum() for ring in rings) > MAX_POLYGON_CROSSINGS:
        raise TooLarge(f"The polygons' edges are longer than {MAX_POLYGON_CROSSINGS:,} pixels.")
    parts = coco_masks.frPyObjects([ring.ravel().tolist() for ring in rings], *shape)
    return rle.decode(coco_masks.merge(parts))
