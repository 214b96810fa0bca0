"""YOLO: a text file an image, with a box or one ring a row, in shares of the upright image."""

from collections.abc import Iterator
from os.path import normpath
from pathlib import Path, PurePosixPath
from typing import Any

import cv2
import numpy as np
import yaml
from numpy.typing import NDArray

from ...choices import DEFAULT_CATEGORY
from ...errors import InvalidInput
from ...files import read_bytes
from ...masks import polygons, rle
from ...masks.geometry import Shape
from ...masks.overlap import jaccard
from ..mask_names import MaskNames, comparable, without_suffix
from .matching import ImageFiles, Wanted, check_item_count
from .model import Dataset, Item
from .pixels import upright_file
from .reading import Imported, chance, failing_alone, numbers, read_lines
from .splits import SIDES, side_named
from .writing import File, Losses, Table, Unfinished

# YOLO's tools round a point to a pixel, some down and some to the nearest, and draw the line too.
# Both give the traced pixel only for points short of its centre.
NEAR, FAR = 0.38, 0.46
SLACK = 0.01  # trainers allow a coordinate this far outside the image
_NAME_FILES = ("data.yaml", "data.yml", "dataset.yaml", "classes.txt", "obj.names", "classes.names")
_NOT_LABELS = {"classes", "labels", "train", "val", "valid", "test", "readme", "license"}


def is_label_file(path: Path) -> bool:
    return path.suffix.lower() == ".txt" and path.name.lower().split(".")[0] not in _NOT_LABELS


def read(source: Path, labels: list[Path], files: ImageFiles) -> Imported:
    """`source` is a data.yaml, or the folder that holds the label files."""
    settings = _settings(source)
    names = _class_names(settings)
    sides = _sides(source.parent if source.is_file() else source, settings, files.bounds)
    root = source if source.is_dir() else source.parent
    wanted = [Wanted(_stem_within(root, path), _image_places(path)) for path in labels]
    dataset = Imported([], list(dict.fromkeys(names.values())), format="yolo")
    for path, name in zip(labels, files.match(wanted, by_stem=True, by_layout=True), strict=True):
        image = files.open(name, _stem_within(root, path) + path.suffix)
        image.split = sides.get(path) or sides.get(path.parent)
        image.split = image.split or side_named(reversed(path.parts[-4:-1]))
        if image.shape:
            with failing_alone(image):
                image.items = _read_rows(path, image.shape, names, "kpt_shape" in settings)
        dataset.images.append(image)
    # Among a data.yaml's own images, one without a label file is background.
    for name, path in list(files.unclaimed.items()):
        label = _label_place(path)
        if (side := sides.get(label) or sides.get(label.parent)) and not label.exists():
            del files.unclaimed[name]
            dataset.images.append(files.open(name, name))
            dataset.images[-1].split = side
            dataset.unlabelled.append(name)
    return dataset


def label_folders(path: Path, bounds: Path | None) -> list[Path]:
    """Where the labels of a data.yaml lie: beside it, and wherever else it points."""
    home = path.absolute().parent
    sides = _sides(home, _settings(path), bounds)
    places = {place if place.is_dir() else place.parent for place in sides}
    places = {place for place in places if _lies_within(place, bounds)}
    outside = [place for place in sorted(places) if place.is_dir() and home not in place.parents]
    return list(dict.fromkeys([home, *outside]))


def write(dataset: Dataset, losses: Losses) -> Iterator[File]:
    classes = {name: index for index, name in enumerate(dict.fromkeys(dataset.categories))}
    stems, sides = MaskNames(folder="yolo"), set()
    with (
        Unfinished(losses) as unfinished,
        Table("name", "image", "row", "annotation", "category", "quality", "jaccard") as table,
    ):
        for image in unfinished.finished(dataset.images):
            try:
                suffix, picture = upright_file(dataset.read_file(image), image.plane)
            except InvalidInput as error:
                unfinished.leave_out(image, error)
                continue
            side = image.split or "train"
            sides.add(side)
            # Flat, because trainers take a folder named `images` anywhere in a path for their own.
            flat = image.name.replace("/", "_").replace("\\", "_").lstrip(".")
            stem = PurePosixPath(stems.claim(flat)).stem
            path, rows = f"images/{side}/{stem}{suffix}", []
            for item in image.items:
                if (crop := item.crop()) and image.shape:
                    category = item.category or DEFAULT_CATEGORY
                    ring, overlap = _ring(crop, image.shape)
                    rows.append(f"{classes.setdefault(category, len(classes))} {ring}\n")
                    losses.count_polygon(overlap)
                    facts = item.annotation, category, item.facts().get("quality")
                    table.add(image.name, path, len(rows), *facts, round(overlap, 6))
            # The labels come first: an image without them would train as background.
            yield f"yolo/labels/{side}/{stem}.txt", "".join(rows).encode()
            yield f"yolo/{path}", picture
        yield "yolo/data.yaml", [_data_yaml(sides, list(classes) or [DEFAULT_CATEGORY])]
        yield "yolo/objects.csv", table.chunks()
        yield "yolo/unfinished.csv", unfinished.chunks()


def _data_yaml(sides: set[str], names: list[str]) -> bytes:
    folders = {side: f"images/{side}" for side in SIDES if side in sides or side == "train"}
    note = "" if "val" in sides else "# No image is set aside for validation: see --split.\n"
    settings = {"train": "", "val": folders["train"]} | folders | {"names": dict(enumerate(names))}
    return f"{note}{yaml.safe_dump(settings, sort_keys=False)}".encode()


def _ring(crop: rle.Crop, shape: Shape) -> tuple[str, float]:
    """A row's coordinates, and their Jaccard index with the mask when a trainer draws them."""
    ring = polygons.join(polygons.trace(crop, NEAR, FAR))
    drawn = np.zeros(crop.mask.shape, np.uint8)
    cv2.fillPoly(drawn, [(ring - (crop.left, crop.top)).astype(np.int32)], 1)
    text = _decimals((ring / shape[::-1]).ravel(), len(str(max(shape))) + 2)
    return text, jaccard(drawn.view(bool), crop.mask)


def _decimals(shares: NDArray[np.float64], digits: int) -> str:
    """Shares of under one, with spaces between. Python's formatting takes five times as long."""
    whole = np.rint(shares * 10**digits).astype(np.uint32)
    text = np.empty((len(shares), digits + 3), np.uint8)
    text[:, :3] = list(b" 0.")
    text[:, 3:] = whole[:, None] // 10 ** np.arange(digits, dtype=np.uint32)[::-1] % 10 + ord("0")
    return text.tobytes()[1:].decode()


def _read_rows(path: Path, shape: Shape, names: dict[int, str], has_pose: bool) -> list[Item]:
    rows = [
        (line, text.split())
        for line, text in enumerate(read_lines(path), 1)
        if text and not text.startswith("#")
    ]
    check_item_count(len(rows))
    items = [Item(annotation=str(n)) for n in range(1, len(rows) + 1)]
    for item, (line, cells) in zip(items, rows, strict=True):
        with failing_alone(item, f"Line {line} of {path.name}"):
            _read_row(item, cells[:5] if has_pose else cells, shape, names)
    return items


def _read_row(item: Item, cells: list[str], shape: Shape, names: dict[int, str]) -> None:
    if len(cells) < 5:
        raise InvalidInput(
            "A row is `class cx cy w h` or `class x1 y1 x2 y2 x3 y3...`, with spaces between."
        )
    values = numbers(cells, "Each value")
    index, values = float(values[0]), values[1:]
    if index < 0 or not index.is_integer() or (names and index not in names):
        listed = f" The classes that have names are 0 to {max(names)}." if names else ""
        raise InvalidInput(f"{cells[0]} is not the number of a class.{listed}")
    item.category = names.get(int(index), str(int(index)))
    if len(values) % 2:
        item.score, values = chance(values[-1]), values[:-1]
    if values.min() < -SLACK or values.max() > 1 + SLACK:
        raise InvalidInput("Its coordinates must be shares of the image, from 0 to 1, not pixels.")
    points = values.reshape(-1, 2) * shape[::-1]
    if len(points) == 2:
        x, y, width, height = np.round([*(points[0] - points[1] / 2), *points[1]], 3).tolist()
        item.take_box((x, y, width, height), shape)
        return
    middle = (NEAR + FAR) / 2
    if (abs(points - np.floor(points) - middle) < FAR - NEAR).all():  # traced as `write` does
        points += 0.5 - middle
    item.take_mask(polygons.fill_runs([points], shape))


def _settings(source: Path) -> dict[str, Any]:
    """The data.yaml, or a list of names in or just above a folder of labels."""
    folders = [source.absolute(), *source.absolute().parents][:3]
    nearby = (folder / name for folder in folders for name in _NAME_FILES)
    path = source if source.is_file() else next((p for p in nearby if p.is_file()), None)
    if path is None:
        return {}
    if path.suffix.lower() not in (".yaml", ".yml"):
        return {"names": [line for line in read_lines(path) if line]}
    try:
        # This loader runs nothing, and leaves a class called `no` or `010` as it is spelt.
        settings = yaml.load(read_bytes(path), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        cause = " ".join(str(error).split())
        raise InvalidInput(f"{path} is not YAML in UTF-8 ({cause}).") from error
    if not isinstance(settings, dict) or not {"names", "nc"} & settings.keys():
        raise InvalidInput(f"{path} is not a YOLO data.yaml: it has no `names`.")
    return settings if source.is_file() or path.parent == folders[0] else _only_classes(settings)


def _only_classes(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: settings[key] for key in ("names", "kpt_shape") if key in settings}


def _class_names(settings: dict[str, Any]) -> dict[int, str]:
    names = settings.get("names", [])
    if isinstance(names, list):
        names = {str(index): name for index, name in enumerate(names)}
    if not isinstance(names, dict) or not all(
        key.isdecimal() and isinstance(name, str) for key, name in names.items()
    ):
        raise InvalidInput("The `names` of a data.yaml are a list, or a map from class numbers.")
    return dict(sorted((int(key), name) for key, name in names.items()))


def _lies_within(path: Path, bounds: Path | None) -> bool:
    return bounds is None or Path(normpath(path)).is_relative_to(bounds)


def _text(setting: object) -> str:
    return setting.replace("\\", "/") if isinstance(setting, str) else ""


def _sides(home: Path, settings: dict[str, Any], bounds: Path | None) -> dict[Path, str]:
    """The side of each folder of labels, or of each label file whose image is in a list."""
    home = home.absolute()
    sides: dict[Path, str] = {}
    for side in SIDES:
        entries = settings.get(side) or []
        for text in filter(None, map(_text, entries if isinstance(entries, list) else [entries])):
            # Roboflow writes ../train/images for what lies beside the file.
            options = home / text.removeprefix("../"), home / _text(settings.get("path")) / text
            places = (Path(normpath(each)) for each in (*options, home / text))
            place = next(
                (each for each in places if _lies_within(each, bounds) and each.exists()), None
            )
            if place and place.is_file():
                listed = [_label_place(place.parent / line) for line in read_lines(place) if line]
                sides = dict.fromkeys(listed, side) | sides
            elif place:
                sides.setdefault(_label_place(place / "a").parent, side)
    return sides


def _swap_last(path: Path, old: str, new: str) -> Path:
    parts = list(path.parts)
    if places := [n for n, part in enumerate(parts[:-1]) if comparable(part) == old]:
        parts[places[-1]] = new
    return Path(*parts)


def _label_place(image: Path) -> Path:
    return _swap_last(image.absolute(), "images", "labels").with_suffix(".txt")


def _image_places(label: Path) -> list[Path]:
    stem = label.with_name(label.stem)
    return [_swap_last(stem, "labels", "images"), stem]


def _stem_within(root: Path, label: Path) -> str:
    root = root.absolute()
    name = label.relative_to(root).as_posix() if label.is_relative_to(root) else label.name
    return "/".join(part for part in without_suffix(name).split("/") if part != "labels")
