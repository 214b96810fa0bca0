"""Read PASCAL VOC's XML: a file an image, with a box for each object."""

from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ...errors import InvalidInput
from ...files import read_bytes
from ...masks.geometry import Shape, check_mask_shape
from .matching import ImageFiles, check_item_count
from .model import Item
from .reading import Imported, failing_alone, number, read_lines
from .splits import SIDES

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read(root: Path, paths: list[Path], files: ImageFiles) -> Imported:
    documents = {path: _parse(path) for path in paths}
    documents = {p: d for p, d in documents.items() if isinstance(d, str) or d.tag == "annotation"}
    named = {p: "" if isinstance(d, str) else _text(d, "filename") for p, d in documents.items()}
    dataset, sides = Imported([], format="voc"), listed_sides(root)
    for (path, document), image in zip(
        documents.items(), files.open_described(root, named), strict=True
    ):
        image.split = image.split or sides.get(path.stem)
        with failing_alone(image):
            if isinstance(document, str):
                raise InvalidInput(document)
            if image.shape:
                image.items = _items(path, document, image.shape)
        dataset.images.append(image)
    return dataset


def listed_sides(folder: Path, task: str = "Main") -> dict[str, str]:
    """The side of each stem that the lists in `ImageSets` name."""
    homes = [home / "ImageSets" / task for home in (folder, folder.absolute().parent)]
    lists = {home / f"{side}.txt": side for home in homes for side in SIDES}
    return {
        stem: side for path, side in lists.items() if path.is_file() for stem in read_lines(path)
    }


def _parse(path: Path) -> Element | str:
    """The document, or what is wrong with it."""
    try:
        return ElementTree.fromstring(read_bytes(path).lstrip())
    except InvalidInput as error:
        return str(error)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        return f"{path.name} is not XML in UTF-8 or the encoding that it declares ({error})."


def _items(path: Path, document: Element, shape: Shape) -> list[Item]:
    height, width = (
        int(number(_text(document, f"size/{side}") or 0, f"The {side} in {path.name}"))
        for side in ("height", "width")
    )
    if height and width:
        check_mask_shape((height, width), shape)
    objects = document.findall("object")  # a person's hands and feet are `part`s within one
    check_item_count(len(objects))
    items = []
    for count, element in enumerate(objects, 1):
        item = Item(annotation=str(count), category=_text(element, "name") or None)
        extras = {part.tag: _text(part, ".") for part in element if not len(part)}
        extras.pop("name", None)
        item.record = {"attributes": extras} if extras else None
        with failing_alone(item, f"Object {count} of {path.name}"):
            x0, y0, x1, y1 = (number(_text(element, f"bndbox/{c}"), f"Its {c}") for c in _CORNERS)
            if max(x0, y0, x1, y1) <= 1 and any(side % 1 for side in (x0, y0, x1, y1)):
                raise InvalidInput("Its box looks normalised. VOC counts in pixels.")
            # Pixels count from 1, and both ends are inside.
            item.take_box((x0 - 1, y0 - 1, x1 - x0 + 1, y1 - y0 + 1), shape)
        items.append(item)
    return items


def _text(element: Element, path: str) -> str:
    return (element.findtext(path) or "").strip()
