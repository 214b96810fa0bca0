"""Find the images among a user's files, and pair them with masks."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import InvalidInput
from ..imaging.rasters import open_raster
from ..masks.geometry import Shape
from .mask_names import comparable, without_suffix
from .output_folder import written_files

IMAGE_SUFFIXES = {
    *(".avif", ".bmp", ".btf", ".gif", ".heic", ".heif", ".j2k", ".jfif", ".jp2", ".jpeg"),
    *(".jpg", ".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"),
}
MASK_ENDINGS = (
    *("", "_mask", "-mask", ".mask", "_gt", "_seg", "_label"),
    *("_masks", "_cp_masks", "_labels"),
)


@dataclass
class Listing:
    images: dict[str, Path] = field(default_factory=dict)  # by name: the path within its folder
    skipped: list[Path] = field(default_factory=list)
    shapes: dict[str, Shape] = field(default_factory=dict)  # by name, where the file is elsewhere
    bounds: Path | None = None  # whatever a file points to, nothing outside this folder is read


def list_images(paths: Iterable[Path], out: Path | None = None) -> Listing:
    """Every image in these files and folders, once, under a name of its own.

    A broken file with an image's suffix is listed, and so is a folder that cannot be read, so that
    each gets to fail. What Maskwright wrote, in `out` or in any output folder met on the way down,
    is left out.
    """
    listing = Listing()
    found: dict[Path, str] = {}
    written = written_files(out) if out else set()
    for given in paths:
        if not os.path.lexists(given):
            raise InvalidInput(f"{given} does not exist.")
        root = Path(os.path.abspath(given))  # noqa: PTH100 (resolving would rename links)
        for path in _walk(root, frozenset(), written) if _is_folder(root) else [root]:
            if written and Path(os.path.realpath(path)) in written:
                continue
            if _is_image(path):
                name = path.name if path == root else path.relative_to(root).as_posix()
                found.setdefault(path, name)
            else:
                listing.skipped.append(path)
    listing.images = _distinct_names(found)
    return listing


def list_files(folders: Iterable[Path], out: Path | None = None) -> list[Path]:
    """Every file in these folders, once, but for what Maskwright wrote there or in `out`."""
    written = written_files(out) if out else set()
    found = (path for folder in folders for path in _walk(folder.absolute(), frozenset(), written))
    return list(dict.fromkeys(p for p in found if not (written and p.resolve() in written)))


def is_named_as_mask(name: str) -> bool:
    return without_suffix(name).lower().endswith(MASK_ENDINGS[1:])


def pair_with_masks(images: Iterable[str], masks: Iterable[str]) -> dict[str, list[str]]:
    """For each image name, the masks that fit it best: one, unless the folder is ambiguous.

    `a/b.jpg` fits `a/b.jpg.png`, then `a/b.png`, then `a/b_mask.png` and the like, in any format.
    """
    by_stem = defaultdict(list)
    for mask in masks:
        by_stem[comparable(without_suffix(mask))].append(mask)
    pairs = {}
    for image in images:
        stems = [image, *(without_suffix(image) + ending for ending in MASK_ENDINGS)]
        fits = next((by_stem[key] for key in map(comparable, stems) if key in by_stem), [])
        same_case = [mask for mask in fits if without_suffix(mask) in stems]
        pairs[image] = same_case or fits
    return pairs


def _walk(folder: Path, ancestors: frozenset[Path], written: set[Path]) -> Iterator[Path]:
    """Files in name order, following links but not loops. Adds outputs it meets to `written`."""
    if (real := folder.resolve()) in ancestors:
        return
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        if not ancestors:
            raise InvalidInput(f"Cannot read the folder {folder}: {error.strerror}.") from error
        yield folder
        return
    written |= written_files(folder)
    for path in entries:
        if not _is_folder(path):
            yield path
        elif not path.name.startswith("."):
            yield from _walk(path, ancestors | {real}, written)


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 (Path.is_dir raises when permission is denied)


def _is_image(path: Path) -> bool:
    if path.name.startswith("._"):
        return False
    with suppress(OSError):  # reading it will give the cause
        if path.exists() and not path.is_file():
            return path.is_dir()  # a pipe or a device is no image; a folder here is a closed one
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return True
    try:
        with open_raster(path):
            return True
    except InvalidInput:
        return False


def _distinct_names(found: dict[Path, str]) -> dict[str, Path]:
    """Where two inputs hold the same name, lead each with the folders that tell them apart."""
    names = {path: _as_text(name) for path, name in found.items()}
    depths = {path: name.count("/") + 1 for path, name in found.items()}
    while True:
        counts = Counter(names.values())
        clashing = [path for path, name in names.items() if counts[name] > 1]
        if not clashing:
            return {name: path for path, name in names.items()}
        for number, path in enumerate(clashing, 1):
            depths[path] += 1
            is_whole = depths[path] >= len(path.parts)
            name = f"{number}/{names[path]}" if is_whole else "/".join(path.parts[-depths[path] :])
            names[path] = _as_text(name)


def _as_text(name: str) -> str:
    """Bytes of a file name that are not UTF-8 become `%E9`. A backslash would start a folder."""
    text = os.fsencode(name).decode(errors="surrogateescape")
    return re.sub("[\udc80-\udcff]", lambda byte: f"%{ord(byte[0]) & 0xFF:02X}", text)
