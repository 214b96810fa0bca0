"""What a command is to do with each image: find a mask, or rate the ones it was given."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..common.errors import InvalidInput
from ..common.formats.coco import match_file_names, read_coco
from ..common.formats.folders import IMAGE_SUFFIXES, Listing, list_images, pair_with_masks
from ..common.formats.mask_files import load_mask
from ..common.imaging.loading import Plane
from ..common.masks.geometry import Mask, Shape


@dataclass(frozen=True)
class InputItem:
    """One row of the results."""

    load: Callable[[Shape], Mask] | None = None  # reads the mask to rate; None means find one
    primary: bool = True
    category: str | None = None
    annotation: str | None = None


@dataclass(frozen=True)
class ImageItems:
    name: str
    path: Path
    items: list[InputItem]
    error: str | None = None  # known before the image is opened


@dataclass(frozen=True)
class Workload:
    images: list[ImageItems]
    skipped: list[Path]  # files that are not images
    unpaired: list[Path]  # masks that fit no image


def to_segment(paths: list[Path], out: Path, category: str) -> Workload:
    listing = find_images(paths, out)
    items = [InputItem(category=category)]
    images = [ImageItems(name, path, items) for name, path in listing.images.items()]
    return Workload(images, listing.skipped, [])


def to_score(
    images: Path, masks: Path, out: Path, primary: bool, plane: Plane | None = None
) -> Workload:
    """`masks` is a folder, a single mask or a COCO file."""
    if not masks.exists():
        raise InvalidInput(f"{masks} does not exist.")
    if masks.resolve() == images.resolve():
        raise InvalidInput("The masks must be in a folder of their own, apart from the images.")
    listing = find_images([images], out)
    if masks.is_dir() or masks.suffix.lower() in IMAGE_SUFFIXES:
        return _pair_with_files(listing, find_images([masks], out), images, masks, primary, plane)
    return _pair_with_coco(listing, masks, images)


def find_images(paths: list[Path], out: Path | None = None) -> Listing:
    listing = list_images(paths, out)
    if not listing.images:
        raise InvalidInput(f"There are no images in {', '.join(map(str, paths[:3]))}.")
    return listing


def _pair_with_files(
    images: Listing,
    masks: Listing,
    image_root: Path,
    mask_root: Path,
    primary: bool,
    plane: Plane | None,
) -> Workload:
    # One of the two folders may lie inside the other.
    is_inside = mask_root.resolve().is_relative_to(image_root.resolve())
    outer, inner = (images, masks) if is_inside else (masks, images)
    claimed = set(inner.images.values())
    outer.images = {name: path for name, path in outer.images.items() if path not in claimed}
    pairs = pair_with_masks(images.images, masks.images)
    if image_root.is_file() and mask_root.is_file():
        pairs = {name: list(masks.images) for name in images.images}
    if not any(pairs.values()):
        raise InvalidInput(f"No mask in {mask_root} is named like an image, as a.png is for a.jpg.")
    found = []
    for name, fits in pairs.items():
        path = images.images[name]
        if len(fits) == 1:
            item = InputItem(partial(_read_mask, masks.images[fits[0]], plane), primary)
            found.append(ImageItems(name, path, [item]))
        else:
            error = f"Several masks fit: {', '.join(fits)}." if fits else "No mask has its name."
            found.append(ImageItems(name, path, [InputItem()], error))
    used = {mask for fits in pairs.values() for mask in fits}
    unpaired = [path for name, path in masks.images.items() if name not in used]
    return Workload(found, list(dict.fromkeys(images.skipped + masks.skipped)), unpaired)


def _read_mask(path: Path, plane: Plane | None, shape: Shape) -> Mask:
    try:
        return load_mask(path, shape, plane)
    except InvalidInput as error:
        raise InvalidInput(f"Its mask {path.name!r}: {error}") from error


def _pair_with_coco(listing: Listing, path: Path, root: Path) -> Workload:
    file = read_coco(path)
    names = match_file_names(file.images, list(listing.images))
    if not names:
        raise InvalidInput(f"None of the images that {path} names is in {root}.")
    found = []
    for image in file.images:
        items = [InputItem(o.mask, False, o.category or None, o.id) for o in file.objects[image.id]]
        if image.id in names:
            name = names[image.id]
            error = None if items else "The COCO file has no annotation on it."
            found.append(ImageItems(name, listing.images[name], items or [InputItem()], error))
        else:
            error = "No image file, or more than one, has this name."
            found.append(ImageItems(image.file_name, root, items or [InputItem()], error))
    listed = set(names.values())
    found += [
        ImageItems(name, image_path, [InputItem()], "The COCO file does not list it.")
        for name, image_path in listing.images.items()
        if name not in listed
    ]
    return Workload(found, [p for p in listing.skipped if p != path.absolute()], [])
