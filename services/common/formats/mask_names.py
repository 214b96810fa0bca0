"""Paths for written files that follow the images' names, stay in their folder and never collide.

Every path can be made on Windows too.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from pathlib import PurePosixPath

MASK_FOLDER = "masks"
_LONGEST_PART = 230  # bytes, which leaves room for a number and a suffix within the usual 255
_LONGEST_PATH = 160  # characters, which leaves room for the user's folder within Windows' 260
_FORBIDDEN = re.compile(r'[\x00-\x1f\x7f<>:"|?*]')
_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9\xb9\xb2\xb3]) *(\.|$)")


class MaskNames:
    """Hands out `masks/a.png` for `a.jpg`, or else `masks/a.jpg.png`, `masks/a.jpg-2.png`...

    Paths that differ only in case or Unicode form collide, as they do on macOS and Windows.
    """

    def __init__(
        self,
        taken: Iterable[str] = (),
        is_occupied: Callable[[str], bool] = lambda path: False,
        folder: str = MASK_FOLDER,
    ) -> None:
        self._folder = folder
        self._files = {comparable(path) for path in taken}
        self._is_occupied = is_occupied
        self._options: dict[str, Iterator[str]] = {}  # kept, so that many namesakes stay cheap

    def claim(self, image_name: str) -> str:
        *folders, name = _safe_parts(image_name)
        # No folder ends in .png, so none can stand where a mask file should.
        folders = [part + "_" * part.lower().endswith(".png") for part in folders]
        base = "/".join([self._folder, *folders, name])
        path = f"{without_suffix(base)}.png"
        if not self._is_free(path):
            path = next(filter(self._is_free, self._options.setdefault(base, _options(base))))
        self._files.add(comparable(path))
        return path

    def _is_free(self, path: str) -> bool:
        return comparable(path) not in self._files and not self._is_occupied(path)


def comparable(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def without_suffix(name: str) -> str:
    return name.removesuffix(PurePosixPath(name).suffix)


def _options(base: str) -> Iterator[str]:
    yield f"{base}.png"
    for number in count(2):
        yield f"{base}-{number}.png"


def _safe_parts(name: str) -> list[str]:
    parts = []
    for part in re.split(r"[/\\]", _FORBIDDEN.sub("_", name)):
        short = part.encode(errors="replace")[:_LONGEST_PART].decode(errors="ignore")
        if kept := short[:_LONGEST_PATH].rstrip(". "):
            parts.append("_" * bool(_DEVICE.match(kept)) + kept)
    while len(parts) > 1 and len("/".join(parts)) > _LONGEST_PATH:
        del parts[0]
    return parts or ["image"]
