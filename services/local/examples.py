"""Turns a user's labelled images and class names into what a finder learns from."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..common.errors import InvalidInput
from ..common.formats.datasets.model import Image, Item
from ..common.imaging.loading import load_picture
from ..common.imaging.picture import Picture
from ..common.limits import MAX_CATEGORIES
from ..common.masks import rle
from ..common.messages.objects import Example, MarkedObject, Wanted
from ..common.settings import Settings
from ..common.spelling import place_of
from .inputs import Workload

if TYPE_CHECKING:
    from ..segmenter.finding import Finder

LONGEST_NAME = 200


def examples_in(workload: Workload) -> list[Image]:
    return [image for image in workload.images if image.status == "ok" and image.missed is None]


def wanted_of(workload: Workload, classes: Sequence[str] | None, detector: str | None) -> Wanted:
    """By name if there are `classes`, and otherwise whatever the examples show."""
    examples = examples_in(workload)
    items = [item for image in examples for item in image.items if item.status != "failed"]
    shown = dict.fromkeys(item.category for item in items if item.category)
    names = [name for name in dict.fromkeys([*workload.categories, *shown]) if name in shown]
    if classes is None:
        if not names:
            causes = "".join(f" {cause}" for cause in workload.failures()[:1])
            raise InvalidInput(f"The examples mark no object to learn from.{causes}")
        return Wanted(categories=names)
    asked = class_names(classes)
    spelt = {place_of(name, asked): name for name in names}
    wanted = by_name([spelt.get(place, name) for place, name in enumerate(asked)], detector)
    if names and shown.keys().isdisjoint(wanted.categories):
        raise InvalidInput(
            f"The examples mark {', '.join(names[:5])}, and none of the classes that are named. "
            "Give them the same names, or leave the classes out."
        )
    return wanted


def keep_only(workload: Workload, categories: Sequence[str]) -> None:
    """A class that only the examples had would be background in every other image."""

    def stays(item: Item) -> bool:
        """A broken annotation may be of any class, and shows that its image is incomplete."""
        return item.status == "failed" or item.category in categories

    for image in workload.images:
        workload.unwanted.update(str(item.category) for item in image.items if not stays(item))
        image.items = list(filter(stays, image.items))
    workload.categories = list(categories)


def by_name(classes: Sequence[str], detector: str | Path | None) -> Wanted:
    source = str(detector or Settings().detector)
    # A saved finder names its detector, and may be used from another folder.
    source = str(Path(source).resolve()) if Path(source).is_dir() else source
    return Wanted(categories=class_names(classes), detector=source)


def class_names(classes: Sequence[str]) -> list[str]:
    if isinstance(classes, str) or not all(isinstance(name, str) for name in classes):
        raise InvalidInput('The classes must be a list of names, such as ["person", "car"].')
    names = list(dict.fromkeys(filter(None, map(str.strip, classes))))
    if not 0 < len(names) <= MAX_CATEGORIES or max(map(len, names)) > LONGEST_NAME:
        raise InvalidInput(
            f"Name 1 to {MAX_CATEGORIES:,} classes, of at most {LONGEST_NAME} characters each."
        )
    return names


def as_example(image: Image, wanted: Wanted) -> Example:
    """Its items have their masks by now. If one has failed, the list is not complete."""
    assert image.shape
    objects = [
        MarkedObject(category=item.category, mask=rle.decode_patch(runs))
        for item in image.items
        if item.category in wanted.categories and item.category and (runs := item.runs())
        if rle.area(runs)
    ]
    whole = 0, 0, image.shape[1], image.shape[0]
    return Example(
        image=image.name, objects=objects, complete=[whole] * (image.overall_status == "ok")
    )


def learn_from(images: Sequence[Image], wanted: Wanted) -> "Finder":
    from ..segmenter.finding import learn

    named = {image.name: image for image in images}
    examples = [as_example(image, wanted) for image in images]
    return learn(wanted, examples, lambda name: picture_of(named[name]))


def picture_of(image: Image) -> Picture:
    return load_picture(image.path or b"", image.plane)
