"""Paths for mask files that follow the images' names, stay in their folder and never collide."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from pathlib import PurePosixPath

MASK_FOLDER = "masks"
_LONGEST_PART = 230  # bytes, which leaves room for a number and a suffix within the usual 255


class MaskNames:
    """Hands out `masks/a.png` for `a.jpg`, or else `masks/a.jpg.png`, `masks/a.jpg-2.png`...

    Paths that differ only in case or Unicode form collide, as they do on macOS and Windows.
    """

    def __init__(
        self, taken: Iterable[str] = (), is_occupied: Callable[[str], bool] = lambda path: False
    ) -> None:
        self._files = {comparable(path) for path in taken}
        self._is_occupied = is_occupied
        self._options: dict[str, Iterator[str]] = {}  # kept, so that many namesakes stay cheap

    def claim(self, image_name: str) -> str:
        *folders, name = _safe_parts(image_name)
        # No folder ends in .png, so none can stand where a mask file should.
        folders = [part + "_" * part.lower().endswith(".png") for part in folders]
        base = "/".join([MASK_FOLDER, *folders, name])
        options = self._options.setdefault(base, _options(base))
        path = next(
            path
            for path in options
            if comparable(path) not in self._files and not self._is_occupied(path)
        )
        self._files.add(comparable(path))
        return path


def comparable(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def without_suffix(name: str) -> str:
    return name.removesuffix(PurePosixPath(name).suffix)


def _options(base: str) -> Iterator[str]:
    yield f"{without_suffix(base)}.png"
    yield f"{base}.png"
    for number in count(2):
        yield f"{base}-{number}.png"


def _safe_parts(name: str) -> list[str]:
    parts = re.split(r"[/\\]", re.sub(r"[\x00-\x1f\x7f]", "_", name))
    kept = [part for part in parts if part.strip(". ")]
    shortened = (part.encode(errors="replace")[:_LONGEST_PART] for part in kept)
    return [part.decode(errors="ignore") for part in shortened] or ["image"]
