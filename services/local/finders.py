"""The Python calls that learn what is wanted, and find it."""

import os
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import get_args

from ..common.choices import DEFAULT_CATEGORY, ONE_OBJECT_MAGIC, Objects
from ..common.errors import InvalidInput
from ..common.files import read_bytes, replacing
from ..common.formats.datasets.model import Image
from ..common.imaging.loading import Plane, Source, load_picture
from ..segmenter import finding
from .api import Segmentations
from .examples import examples_in, learn_from, wanted_of
from .inputs import to_find
from .one_object import OneObjectFinder, check_one_each
from .ratings import Failure, ImageJob, Recipe

Place = str | os.PathLike[str]


class Finder:
    """Finds its categories' objects. `learn` makes one, and `load_finder` reads one."""

    def __init__(self, finder: finding.Finder) -> None:
        self._finder = finder

    def __repr__(self) -> str:
        return f"<Finder of {', '.join(self.categories)}>"

    @property
    def categories(self) -> list[str]:
        return list(self._finder.wanted.categories)

    def find(self, image: Source, *, plane: Plane | None = None) -> Segmentations:
        return Segmentations._found_by(self._finder, load_picture(image, plane))

    def save(self, path: Place) -> None:
        """`load_finder` and `--finder` read the file."""
        try:
            with replacing(Path(path)) as file:
                file.write(self._finder.to_bytes())
        except OSError as error:
            raise InvalidInput(f"Cannot write {path}: {error.strerror}.") from error


def learn(
    images: Place | Iterable[Place],
    examples: Place,
    *,
    classes: Sequence[str] | None = None,
    detector: Place | None = None,
    plane: Plane | None = None,
    objects: Objects = "all",
) -> Finder:
    """Learn to find what `examples` marks. Each image that it lists must be labelled completely.

    `images` are files or folders that hold those images, and `examples` is in any format of
    annotations. With `classes`, a detector finds them by name and the examples correct it.
    With `objects="one"`, each example marks one object, and the finder gives one an image.
    """
    if detector and classes is None:
        raise InvalidInput("A detector needs `classes` to look for.")
    if objects not in get_args(Objects):
        raise InvalidInput('`objects` must be "one" or "all".')
    if (is_one := objects == "one") and classes is not None:
        raise InvalidInput('`classes` finds every object. Leave out `objects="one"`.')
    paths = [Path(images)] if isinstance(images, str | os.PathLike) else list(map(Path, images))
    workload = to_find(paths, Path(examples), None, DEFAULT_CATEGORY, plane, as_one=is_one)
    if is_one:
        check_one_each(examples_in(workload))
    wanted = wanted_of(workload, classes, os.fspath(detector) if detector else None)
    for image in examples_in(workload):
        _give_masks(image)
    if failures := workload.failures():
        warnings.warn(f"Left out {len(failures):,} of the examples: {failures[0]}", stacklevel=2)
    return Finder((OneObjectFinder.learn if is_one else learn_from)(examples_in(workload), wanted))


def load_finder(path: Place) -> Finder:
    """Read a finder that `Finder.save`, `segment` or `export` wrote. It holds no code."""
    data = read_bytes(Path(path))
    try:
        read = (
            OneObjectFinder.from_bytes if data.startswith(ONE_OBJECT_MAGIC) else finding.load_finder
        )
        return Finder(read(data))
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}", code=error.code) from None


def _give_masks(image: Image) -> None:
    """To the items that are only a box or a point."""
    assert image.path
    items = [item for item in image.items if item.status == "pending"]
    job = ImageJob(image.path, items, Recipe(plane=image.plane), primary=False)
    for results in job.rank(list(range(len(items)))):
        for place, result in results.items():
            if isinstance(result, Failure):
                items[place].fail(result.error)
            else:
                items[place].status, items[place].mask = "ok", result.best.mask
