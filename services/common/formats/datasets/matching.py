"""Find the image that an annotation file speaks of, and never by a guess."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from ...errors import InvalidInput
from ...imaging.loading import Plane, read_shape
from ...limits import MAX_IMAGE_ITEMS
from ...masks.geometry import Shape
from ..mask_names import comparable, without_suffix
from .model import Image
from .splits import side_named

NO_IMAGE = "No image file, or more than one, has this name."


class Wanted(NamedTuple):
    """An image as a file names it, and where the format's layout would put it."""

    name: str
    places: Iterable[Path] = ()


class ImageFiles:
    """The user's images, by name. Each is given to one annotation file."""

    def __init__(
        self,
        paths: Mapping[str, Path],
        plane: Plane | None = None,
        shapes: Mapping[str, Shape] | None = None,
        bounds: Path | None = None,
    ) -> None:
        """`shapes` and `bounds` are as in a `Listing`."""
        self.paths, self.plane, self.bounds = dict(paths), plane, bounds
        self._shapes = shapes or {}
        self.unclaimed = dict(paths)

    def match(
        self, wanted: list[Wanted], by_stem: bool = False, by_layout: bool = False
    ) -> list[str | None]:
        """A name for each: that of the file in its place, or else of the one named most like it.

        With `by_stem`, what is wanted has no suffix. With `by_layout`, names repeat from folder to
        folder, so they count only if no image at all is in its place.
        """
        trim = without_suffix if by_stem else str
        located = defaultdict(list)
        for name, path in self.unclaimed.items():
            located[trim(os.path.normpath(path.absolute()))].append(name)
        found = {}
        for number, (_, places) in enumerate(wanted):
            for place in places:
                if len(names := located.pop(os.path.normpath(place.absolute()), [])) == 1:
                    found[str(number)] = names[0]
                    del self.unclaimed[names[0]]
                    break
        if not (found and by_layout):
            rest = {str(n): each.name for n, each in enumerate(wanted) if str(n) not in found}
            for key, name in match_file_names(rest, list(self.unclaimed), trim).items():
                found[key] = name
                del self.unclaimed[name]
        return [found.get(str(number)) for number in range(len(wanted))]

    def open(self, name: str | None, wanted_name: str) -> Image:
        """An image with its size and no items yet, or a failed one."""
        if name is None:
            return Image(wanted_name, status="failed", error=NO_IMAGE)
        image = Image(name, path=self.paths[name], plane=self.plane)
        try:
            image.shape = self._shapes.get(name) or read_shape(self.paths[name], self.plane)
        except InvalidInput as error:
            image.fail(error)
        return image

    def open_described(self, root: Path, named: dict[Path, str]) -> list[Image]:
        """The image of each file that describes one: its namesake, or else the one that it names.

        People rename the two together, and the name inside is then out of date.
        """
        stems = [without_suffix(path.relative_to(root.absolute()).as_posix()) for path in named]
        wanted = [
            Wanted(stem, [path.with_name(path.stem), path.parent.parent / "JPEGImages" / path.stem])
            for path, stem in zip(named, stems, strict=True)
        ]
        names = self.match(wanted, by_stem=True, by_layout=True)
        rest = {path: named[path] for path, name in zip(named, names, strict=True) if not name}
        wanted = [Wanted(name, [path.parent / name]) for path, name in rest.items()]
        second = dict(zip(rest, self.match(wanted, by_layout=any(names)), strict=True))
        images = []
        for path, name in zip(named, names, strict=True):
            images.append(self.open(name or second[path], named[path] or path.name))
            images[-1].split = side_named(reversed(path.parts[-3:-1]))
        return images


def check_item_count(count: int) -> None:
    if count > MAX_IMAGE_ITEMS:
        raise InvalidInput(
            f"Its {count:,} objects are past the limit of {MAX_IMAGE_ITEMS:,} in one image. "
            "Cut it into tiles."
        )


def match_file_names(
    wanted: Mapping[str, str], names: list[str], trim: Callable[[str], str] = str
) -> dict[str, str]:
    """Map the keys of `wanted` paths to `names` within a folder, where exactly one fits best.

    A file's paths often start higher or lower than the folder, so one path must only end with the
    other. Failing that, a file name that is unique on both sides is enough.
    """
    paths = {name: PurePosixPath(trim(name)) for name in names}
    exact, by_file_name = defaultdict(list), defaultdict(list)
    for name, path in paths.items():
        exact[path].append(name)
        by_file_name[comparable(path.name)].append(name)
    claims = defaultdict(list)
    for key, text in wanted.items():
        path = PurePosixPath(text.replace("\\", "/"))
        if comparable(path.name) not in by_file_name:
            path = _path_in_url(text)
        options = exact.get(path) or by_file_name.get(comparable(path.name), [])
        fits = {name: _shared_ending(path, paths[name]) for name in options}
        if (best := _clear_winner(fits)) is not None:
            claims[best].append((key, fits[best]))
    winners = {name: _clear_winner(dict(rivals)) for name, rivals in claims.items()}
    return {key: name for name, key in winners.items() if key is not None}


def _path_in_url(url: str) -> PurePosixPath:
    """Label Studio names a local file as `/data/local-files/?d=shots/my%20a.jpg`."""
    path = re.sub(r"^.*\?d=", "", url).partition("?")[0]
    return PurePosixPath(unquote(path).replace("\\", "/"))


def _shared_ending(first: PurePosixPath, second: PurePosixPath) -> float:
    pairs = zip(*(map(comparable, reversed(path.parts)) for path in (first, second)), strict=False)
    differences = (depth for depth, (one, other) in enumerate(pairs) if one != other)
    depth = next(differences, min(len(first.parts), len(second.parts)))
    return float("inf") if first == second else depth


def _clear_winner(scores: dict[str, float]) -> str | None:
    best = max(scores.values(), default=0)
    leaders = [key for key, score in scores.items() if score == best]
    return leaders[0] if len(leaders) == 1 else None
