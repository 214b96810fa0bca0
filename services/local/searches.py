"""Finds the objects of a folder's images, and says which images would teach the finder most."""

import hashlib
import json
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pydantic import ValidationError

from ..common.choices import FINDER_FILE
from ..common.formats.datasets.model import Image, Item
from ..common.formats.output_folder import OutputFolder, digest_of
from ..common.looks import covering
from ..common.masks import rle
from ..common.messages.objects import Wanted
from ..common.values import Array, Value
from ..segmenter.detector.catalogue import describe_detector
from .examples import as_example, learn_from, picture_of
from .ratings import Recipe

if TYPE_CHECKING:
    from ..segmenter.finding import Finder

NEXT_EXAMPLES = 3
DOUBTFUL = 0.5  # a lesser chance of being real is a problem
_LESSON_KEY = "finder learned from"


class _Object(Value):
    category: str
    real: float
    mask: rle.Rle
    origin: str
    quality: float
    interval: tuple[float, float]


class _Note(Value):
    """What the ledger keeps of an image, so that a later run need not search it again."""

    fingerprint: str = ""
    objects: list[_Object] = []
    missed: float = 0
    look: Array | None = None  # only if it is unlike every example


class Outlook(NamedTuple):
    """What the computer expects of all that it found."""

    objects: int
    missed: float
    false: float
    panoptic_quality: float


class Search:
    """One finder, at work on any number of threads."""

    def __init__(self, saved: bytes, recipe: Recipe) -> None:
        from ..segmenter.finding import load_finder

        self._finder = load_finder(saved)
        networks = _identity(self._finder.wanted, recipe)
        self._identity = f"{networks} {hashlib.sha256(saved).hexdigest()}"
        self.looks: dict[str, Array] = {}  # of the images that are unlike every example

    def fill(self, image: Image, kept: bytes | None) -> bytes | None:
        """Give the image its items. Returns a new note, unless the one that was `kept` holds."""
        assert image.path
        fingerprint = hashlib.sha256(
            f"{self._identity} {digest_of(image.path)}".encode()
        ).hexdigest()
        note = _Note()
        with suppress(zlib.error, ValidationError):
            note = _Note.model_validate_json(zlib.decompress(kept or b""))
        if is_new := note.fingerprint != fingerprint:
            note = self._search(image, fingerprint)
        image.items = [_item(each, number) for number, each in enumerate(note.objects, 1)]
        image.status, image.missed = "ok", note.missed
        if note.look is not None:
            image.is_unlike_examples, self.looks[image.name] = True, note.look
        return zlib.compress(note.model_dump_json().encode(), 1) if is_new else None

    def _search(self, image: Image, fingerprint: str) -> _Note:
        from ..segmenter.finding import look_of

        picture = picture_of(image)
        found = self._finder.find(picture)
        objects = [
            _Object(
                category=each.category,
                real=each.real,
                mask=runs,
                origin=best.origin,
                quality=best.quality,
                interval=(best.low, best.high),
            )
            for each in found.objects
            if rle.area(runs := rle.encode((best := each.ranked[0]).mask))
        ]
        look = look_of(picture) if found.is_unlike_examples else None
        return _Note(fingerprint=fingerprint, objects=objects, missed=found.missed, look=look)


def search_key(image: Image) -> str:
    return f"search {json.dumps(image.name)}"


def learn_once(
    folder: OutputFolder,
    wanted: Wanted,
    images: Sequence[Image],
    recipe: Recipe,
    learn: Callable[[Sequence[Image], Wanted], "Finder"] | None = None,
) -> bytes:
    """The finder that these examples teach. It is saved in the folder, and learned only if new.

    `learn` is for a finder of one object an image.
    """
    examples = [as_example(image, wanted) for image in images]
    if not examples:
        return (learn or learn_from)(images, wanted).to_bytes()
    lesson = hashlib.sha256(f"{_identity(wanted, recipe)} {bool(learn)}".encode())
    for image, example in zip(images, examples, strict=True):
        lesson.update(f"{digest_of(image.path or Path())} {example.model_dump_json()}".encode())
    if folder.holds(FINDER_FILE) and folder.recall(_LESSON_KEY) == lesson.digest():
        return (folder.root / FINDER_FILE).read_bytes()
    saved = (learn or learn_from)(images, wanted).to_bytes()
    folder.remember(_LESSON_KEY, b"")  # so that a stop cannot pair the old note with the new file
    folder.write(FINDER_FILE, saved)
    folder.remember(_LESSON_KEY, lesson.digest())
    return saved


def next_examples(images: Sequence[Image], looks: Mapping[str, Array]) -> list[str]:
    """The images that cover the looks that no example has, and then those most in doubt."""
    unlike = [image.name for image in images if image.name in looks]
    chosen = [unlike[place] for place in covering([looks[name] for name in unlike], NEXT_EXAMPLES)]
    others = [image for image in images if image.missed is not None and image.name not in looks]
    others.sort(key=expected_errors, reverse=True)
    return [*chosen, *(image.name for image in others)][:NEXT_EXAMPLES]


def chance_real(item: Item) -> float:
    return 1 if item.score is None else item.score


def expected_errors(image: Image) -> float:
    """How many of an image's objects are probably missed, or probably not real."""
    return (image.missed or 0) + sum(1 - chance_real(item) for item in image.items)


def outlook_of(images: Sequence[Image]) -> Outlook:
    searched = [image for image in images if image.missed is not None]
    items = [item for image in searched for item in image.items]
    missed = sum(image.missed or 0 for image in searched)
    real = sum(item.score or 0 for item in items)
    overlap = sum((item.score or 0) * (item.quality or 0) for item in items)
    quality = 2 * overlap / max(len(items) + real + missed, 1e-9)
    return Outlook(len(items), missed, len(items) - real, quality)


def _identity(wanted: Wanted, recipe: Recipe) -> str:
    detector = wanted.detector and describe_detector(wanted.detector).version
    return f"{recipe.identity} {wanted!r} {detector}"


def _item(found: _Object, number: int) -> Item:
    return Item(
        "ok",
        found.mask,
        found.category,
        annotation=str(number),
        score=found.real,
        quality=found.quality,
        interval=found.interval,
        problem="may not be real" if found.real < DOUBTFUL else None,
        source="auto",
        origin=found.origin,
    )
