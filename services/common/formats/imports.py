"""Read annotations, whatever their format, and pair them with the user's images."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from unicodedata import normalize

from ..errors import InvalidInput
from ..imaging.loading import Plane
from .datasets import coco, label_images, labelme, voc, yolo
from .datasets.matching import NO_IMAGE, ImageFiles
from .datasets.reading import Imported, read_json
from .datasets.splits import side_named
from .folders import (
    IMAGE_SUFFIXES,
    Listing,
    is_named_as_mask,
    list_files,
    list_images,
)
from .mask_names import comparable

_YAML = (".yaml", ".yml")


def read_annotations(
    path: Path,
    images: Listing,
    plane: Plane | None = None,
    out: Path | None = None,
    as_one: bool = False,
    is_addition: bool = False,
) -> Imported:
    """A COCO file, a YOLO data.yaml, or a folder of either, of VOC XML, labelme JSON or masks.

    A bad record fails its own item or image. What Maskwright wrote in `out` is not read. With
    `as_one`, all that a label image marks is one object. Files and folders named for train, val and
    test are a split only where there are two, unless this `is_addition` to another data set.
    """
    if not path.exists():
        raise InvalidInput(f"{path} does not exist.")
    path = Path(os.path.abspath(path))  # noqa: PTH100 (as the images' paths are made)
    files = ImageFiles(images.images, plane, images.shapes, images.bounds)
    if path.is_dir():
        dataset = _read_folder(path, files, out, as_one)
    else:
        dataset = _read_file(path, files, images.skipped, out, as_one)
    if all(image.path is None for image in dataset.images):
        causes = [image.error for image in dataset.images if image.error not in (None, NO_IMAGE)]
        named = f", such as {dataset.images[0].name}," if dataset.images else ""
        raise InvalidInput(
            f"None of the images that {path} names{named} is among those given. "
            + "".join(map(str, causes[:1]))
        )
    _list_categories(dataset)
    if not is_addition and len({image.split for image in dataset.images if image.path}) == 1:
        for image in dataset.images:
            image.split = side_named([(image.record or {}).get("split")])
    dataset.unlisted = list(files.unclaimed)
    return dataset


def _list_categories(dataset: Imported) -> None:
    """The file's own list comes first. Where no id tells them apart, spelling does not either."""
    items = [item for image in dataset.images for item in image.items]
    if dataset.format != "coco":
        dataset.categories = list(dict.fromkeys(map(_plain, dataset.categories)))
        for item in items:
            item.category = item.category and _plain(item.category)
    named = {item.category for item in items if item.category}
    others = sorted(named - set(dataset.categories), key=_natural)
    if dataset.format == "yolo" and not dataset.categories and others:
        others = [str(n) for n in range(min(int(others[-1]), 10_000) + 1)]  # numbers are kept
    dataset.categories += others


def _plain(name: str) -> str:
    return normalize("NFC", name).strip()


def _natural(name: str) -> tuple[int, str]:
    return len(name) if name.isdecimal() else 1000, name


def _read_file(
    path: Path, files: ImageFiles, beside_images: list[Path], out: Path | None, as_one: bool
) -> Imported:
    suffix = path.suffix.lower()
    if suffix in _YAML:
        found = list_files(yolo.label_folders(path, files.bounds), out)
        return yolo.read(path, _label_files(found, files), files)
    if suffix == ".txt":
        return yolo.read(path.parent, [path], files)
    if suffix == ".xml":
        return voc.read(path.parent, [path], files)
    if suffix == ".npy":
        raise _pickle_refusal(path)
    if suffix in IMAGE_SUFFIXES:
        files.unclaimed = {name: p for name, p in files.unclaimed.items() if p != path}
        is_the_pair = len(files.unclaimed) == 1
        name = f"{next(iter(files.unclaimed))}{suffix}" if is_the_pair else path.name
        return _read_masks(path.parent, {name: path}, files, as_one)
    document = read_json(path)
    if labelme.is_labelme(document):
        return labelme.read(path.parent, {path: document}, files)
    if isinstance(document, list):
        nearby = {*path.parent.glob("*.json"), *_with_suffix(beside_images, ".json")} - {path}
        document = coco.with_images(path, document, files, sorted(nearby))
    return coco.read({path: document}, files)


def _read_folder(folder: Path, files: ImageFiles, out: Path | None, as_one: bool) -> Imported:
    found = list_files([folder], out)
    stems = {comparable(path.stem) for path in files.paths.values()}
    documents = {path: _json_or_cause(path) for path in _with_suffix(found, ".json")}
    cocos = {path: document for path, document in documents.items() if coco.is_coco(document)}
    drawings = {path for path, document in documents.items() if labelme.is_labelme(document)}
    broken = {path: cause for path, cause in documents.items() if isinstance(cause, InvalidInput)}
    xml = [path for path in _with_suffix(found, ".xml") if not path.name.endswith(".aux.xml")]
    rows = _label_files(found, files)
    voc_masks = [folder / name for name in (label_images.OBJECT_FOLDER, label_images.CLASS_FOLDER)]
    kinds = {
        "COCO": bool(cocos),
        "labelme": bool(drawings) or any(comparable(path.stem) in stems for path in broken),
        "VOC XML": any(comparable(path.stem) in stems for path in xml),
        "YOLO": any(comparable(path.stem) in stems for path in rows),
        "VOC masks": any(path.is_dir() for path in voc_masks),
    }
    match [kind for kind, is_there in kinds.items() if is_there]:
        case ["COCO"]:
            for cause in broken.values():
                raise cause
            return coco.read(cocos, files)
        case ["labelme"]:
            causes = {path: str(cause) for path, cause in broken.items()}
            chosen = {
                p: causes.get(p, d) for p, d in documents.items() if p in drawings or p in causes
            }
            return labelme.read(folder, chosen, files)
        case ["YOLO"]:
            return yolo.read(folder, rows, files)
        case ["VOC masks"]:
            for name, path in files.paths.items():
                if any(path.is_relative_to(each) for each in voc_masks):
                    del files.unclaimed[name]
            folder = next(path for path in voc_masks if path.is_dir())
        case ["VOC XML"]:
            return voc.read(folder, xml, files)
        case [_, _, *_] as several:
            raise InvalidInput(
                f"{folder} holds annotations of several kinds ({', '.join(several)}). "
                "Give the file or the subfolder that is meant."
            )
    masks = _set_masks_apart(list_images([folder], out).images, files)
    if not any(label_images.pair(list(files.unclaimed), list(masks)).values()):
        if xml:
            return voc.read(folder, xml, files)
        for cause in (*map(_pickle_refusal, _with_suffix(found, ".npy")), *broken.values()):
            raise cause
    return _read_masks(folder, masks, files, as_one)


def _read_masks(folder: Path, masks: dict[str, Path], files: ImageFiles, as_one: bool) -> Imported:
    dataset = label_images.read(folder, masks, files, as_one)
    if not dataset.images:
        raise InvalidInput(
            f"No mask or annotation file in {folder} is named like an image, as a.png, "
            "a_mask.png, a.txt, a.xml or a.json is for a.jpg."
        )
    return dataset


def _set_masks_apart(masks: dict[str, Path], files: ImageFiles) -> dict[str, Path]:
    """One of the two folders may lie inside the other, or be the other, as with Cellpose."""
    images = files.unclaimed
    shared = set(masks.values()) & set(images.values())
    if len(shared) == len(masks) == len(images):
        are_masks = {masks[name] for name in masks if is_named_as_mask(name)}
    elif len(shared) == len(images):
        are_masks = set()
    else:
        are_masks = shared
    files.unclaimed = {name: path for name, path in images.items() if path not in are_masks}
    return {name: path for name, path in masks.items() if path in are_masks or path not in shared}


def _label_files(found: list[Path], files: ImageFiles) -> list[Path]:
    stems = {path.stem for path in files.paths.values()}
    texts = _with_suffix(found, ".txt")
    labels = [path for path in texts if yolo.is_label_file(path) or path.stem in stems]
    # Notes lie about too. Labels are in a folder of that name, or among others that fit an image.
    homes = {path.parent for path in labels if path.stem in stems}
    return [path for path in labels if path.parent in homes or "labels" in path.parts[-3:-1]]


def _with_suffix(paths: Iterable[Path], suffix: str) -> list[Path]:
    return [path for path in paths if path.suffix.lower() == suffix and path.name[0] != "."]


def _json_or_cause(path: Path) -> Any:
    try:
        document = read_json(path)
    except InvalidInput as error:
        return error
    if labelme.is_labelme(document):
        document.pop("imageData", None)  # a copy of the image
    return document


def _pickle_refusal(path: Path) -> InvalidInput:
    return InvalidInput(
        f"{path} may be a pickle, which can run code, so it is not read. "
        "Save the masks as PNG or TIFF: in Cellpose, with --save_png."
    )
