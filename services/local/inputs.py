"""What a command is to work on: the user's images, and the items in each."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from pathlib import Path

from ..common.choices import ONE_OBJECT_MAGIC, Objects
from ..common.errors import InvalidInput
from ..common.files import read_bytes
from ..common.formats.datasets.model import GIVEN, Dataset, Image, Item
from ..common.formats.datasets.reading import Imported
from ..common.formats.folders import Listing, list_images
from ..common.formats.imports import read_annotations
from ..common.imaging.loading import Plane
from ..common.masks import rle

NO_DETECTOR = "none"  # named in a detector's place, when people are to show what the classes are


@dataclass(frozen=True)
class Wish:
    """The options that say what is wanted, once they are known to fit together."""

    annotations: Path | None = None
    examples: Path | None = None
    classes: Sequence[str] | None = None
    detector: str | None = None
    finder: Path | None = None
    chosen_objects: Objects | None = None

    def __post_init__(self) -> None:
        given = self.given
        if given[1:] and given != ["--examples", "--classes"]:
            first, second = given[0], given[-1]
            raise InvalidInput(f"{first} and {second} each say what is wanted. Give one of them.")
        if self.detector is not None and self.classes is None:
            raise InvalidInput("--detector needs --classes to look for.")
        if self.chosen_objects == "one" and self.objects == "all":
            raise InvalidInput(f"{given[-1]} gives every object. Leave out --objects one.")
        if self.chosen_objects == "all" and self.objects == "one":
            raise InvalidInput("This finder finds one object an image. Leave out --objects all.")

    @property
    def given(self) -> list[str]:
        names = "annotations", "examples", "classes", "finder"
        return [f"--{name}" for name in names if getattr(self, name) is not None]

    @cached_property
    def objects(self) -> Objects:
        if self.finder:
            return "one" if read_bytes(self.finder).startswith(ONE_OBJECT_MAGIC) else "all"
        if self.annotations or self.classes is not None:
            return "all"
        return self.chosen_objects or ("all" if self.examples else "one")

    @property
    def is_search(self) -> bool:
        """Whether the objects have yet to be found."""
        return self.objects == "all" and not self.annotations


@dataclass
class Workload(Imported):
    """An item that has no mask is to get one, and all are to be rated."""

    skipped: tuple[Path, ...] = ()  # files that are not images
    primary: bool = False  # whether an image's only item is its most prominent object
    next_examples: list[str] = field(default_factory=list)  # the images that would teach the most
    unwanted: Counter[str] = field(default_factory=Counter)  # examples' objects of other classes


def to_segment(
    paths: list[Path], annotations: Path | None, out: Path, category: str, plane: Plane | None
) -> Workload:
    listing = find_images(paths, out)
    if annotations:
        workload = _annotated(listing, annotations, plane, out, as_one=False)
    else:
        workload = _unannotated(listing, plane)
        workload.categories = [category]
    _name_the_unnamed(workload, category)
    return workload


def to_submit(
    paths: list[Path], annotations: Path | None, plane: Plane | None, is_addition: bool
) -> Workload:
    listing = find_images(paths)
    if annotations:
        return _annotated(listing, annotations, plane, None, as_one=False, is_addition=is_addition)
    return _unannotated(listing, plane)


def to_find(
    paths: list[Path],
    examples: Path | None,
    out: Path | None,
    category: str,
    plane: Plane | None,
    is_addition: bool = False,
    as_one: bool = False,
) -> Workload:
    """The examples with their items, and every other image `pending`."""
    listing = find_images(paths, out)
    workload = Workload([], skipped=tuple(listing.skipped), unlisted=list(listing.images))
    if examples:
        workload = _annotated(listing, examples, plane, out, as_one, is_addition)
        _name_the_unnamed(workload, category)
    # A trainer takes an image without a label file for empty. Here it is still to be labelled.
    for image in workload.images:
        if image.name in workload.unlabelled and image.status == "ok":
            image.status = "pending"
    workload.images += [
        Image(name, status="pending", path=listing.images[name], plane=plane)
        for name in workload.unlisted
    ]
    workload.unlisted = []
    return workload


def to_score(
    images: Path, annotations: Path, out: Path, primary: bool, as_one: bool, plane: Plane | None
) -> Workload:
    listing = find_images([images], out)
    workload = _annotated(listing, annotations, plane, out, as_one)
    if _holds_plain_masks(workload):
        workload.primary = primary
        for image in workload.images:
            if image.status == "ok" and image.shape and not image.items[1:]:
                nothing = rle.checked({"size": image.shape, "counts": [prod(image.shape)]})
                image.items = [Item("ok", image.items[0].mask if image.items else nothing)]
                image.items[0].source = GIVEN
        workload.images += [
            Image(name, status="failed", error="No mask has its name.")
            for name in workload.unlisted
        ]
        workload.unlisted = []
    return workload


def find_images(paths: list[Path], out: Path | None = None) -> Listing:
    listing = list_images(paths, out)
    if not listing.images:
        raise InvalidInput(f"There are no images in {', '.join(map(str, paths[:3]))}.")
    return listing


def _unannotated(listing: Listing, plane: Plane | None) -> Workload:
    images = [Image(n, items=[Item()], path=p, plane=plane) for n, p in listing.images.items()]
    return Workload(images, skipped=tuple(listing.skipped), primary=True)


def _annotated(
    listing: Listing,
    path: Path,
    plane: Plane | None,
    out: Path | None,
    as_one: bool,
    is_addition: bool = False,
) -> Workload:
    imported = read_annotations(path, listing, plane, out, as_one, is_addition)
    home = Path(os.path.abspath(path))  # noqa: PTH100 (as the images' paths are made)
    home = home.parent if imported.format == "yolo" and home.is_file() else home
    skipped = tuple(file for file in listing.skipped if not file.is_relative_to(home))
    return Workload(**vars(imported), skipped=skipped)


def _holds_plain_masks(workload: Workload) -> bool:
    """A mask an image, as `segment` writes them, rather than labels that number objects."""
    several = sum(len(image.items) > 1 for image in workload.images)
    single = sum(len(image.items) == 1 for image in workload.images)
    return workload.format == "labels" and not workload.categories and single >= several


def _name_the_unnamed(dataset: Dataset, category: str) -> None:
    for image in dataset.images:
        for item in image.items:
            item.category = item.category or category
