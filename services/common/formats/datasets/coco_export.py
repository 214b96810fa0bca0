"""Write COCO. An imported record goes back as it came, with only its geometry ever mended.

A new mask is compressed RLE, which keeps holes and parts, with `iscrowd: 0`, which trainers keep.
"""

from collections.abc import Iterator
from contextlib import suppress
from math import inf
from typing import Any, NamedTuple

from pycocotools import mask as coco_masks

from ...choices import DEFAULT_CATEGORY
from ...errors import InvalidInput
from ...masks import polygons, rle
from .coco import category_names, draw, draw_rings, has_segmentation, id_text, next_id
from .model import FACTS, GIVEN, Dataset, Image, Item, Record
from .splits import side_named
from .writing import Losses, Spool, json_bytes, json_list

NEAR, FAR = 0.2, 0.8  # pycocotools works in fifths of a pixel
_RATING = ("status", "error", "quality", "quality_basis", "problem", "suggested_task")


def write(dataset: Dataset, losses: Losses, as_polygons: bool = False) -> Iterator[bytes]:
    with Spool() as annotations, Spool() as unfinished:
        writer = _Writer(dataset, losses, as_polygons, annotations, unfinished)
        yield b"{"
        for key, value in dataset.fields.items():
            if key not in ("categories", "unfinished", "polygon_loss"):
                yield json_bytes(key) + b":" + json_bytes(value) + b",\n"
        yield b'"images":'
        yield from json_list(writer.images())
        yield b',\n"annotations":'
        yield from json_list(writer.annotations())
        yield b',\n"categories":' + json_bytes(writer.categories.records)
        if as_polygons:
            yield b',\n"polygon_loss":' + json_bytes(losses.polygon_loss())
        if unfinished.tell():
            unfinished.seek(0)
            yield b',\n"unfinished":'
            yield from json_list(line.rstrip() for line in unfinished)
        yield b"}\n"


class _Ids:
    """Each record keeps its own id, unless an earlier one has it."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._next = 0

    def keep(self, record: Record | None) -> bool:
        if not record or record.get("id") is None:
            return False
        id = str(id_text(record["id"]))
        is_free = id not in self._taken
        self._taken.add(id)
        return is_free

    def new(self) -> int:
        self._next = self._next or next_id(self._taken)
        while not self.keep({"id": self._next}):
            self._next += 1
        return self._next


class _Categories:
    def __init__(self, dataset: Dataset) -> None:
        self.records = list(dataset.fields.get("categories") or [])
        self._names = category_names(dataset.fields)
        self._ids = {self._names[id_text(each["id"])]: each["id"] for each in self.records}
        self._next = next_id(self._names)
        for name in dataset.categories:
            self._id_of(name)

    def fields_for(self, item: Item) -> Record:
        """What to change in the item's record, which is nothing if its category stands."""
        record = item.record or {}
        if (own := record.get("category_id")) is not None:
            id = str(id_text(own))
            if id not in self._names and item.category in (None, id):
                self._add(own, id)
            if item.category in (None, self._names.get(id)):
                return {}
        return {"category_id": self._id_of(item.category or DEFAULT_CATEGORY)}

    def _id_of(self, name: str) -> Any:
        if name not in self._ids:
            is_free_number = name.isdecimal() and len(name) < 10 and name not in self._names
            is_own = is_free_number and name == str(int(name))  # as a results list has it
            self._add(int(name) if is_own else self._next, name)
        return self._ids[name]

    def _add(self, id: Any, name: str) -> None:
        self.records.append({"id": id, "name": name})
        self._names[str(id_text(id))], self._ids[name] = name, id
        self._next = max(self._next, next_id([str(id_text(id))]))


class _Waiting(NamedTuple):
    """An annotation in the spool. Ids that it lacks are known once every image has been seen."""

    position: float
    offset: int
    needs_id: bool
    image: Record | None  # whose id it is to take


class _Writer:
    def __init__(
        self, dataset: Dataset, losses: Losses, as_polygons: bool, spool: Spool, unfinished: Spool
    ) -> None:
        self.categories = _Categories(dataset)
        self._dataset, self._losses, self._as_polygons = dataset, losses, as_polygons
        self._spool, self._unfinished = spool, unfinished
        self._image_ids, self._annotation_ids = _Ids(), _Ids()
        self._waiting: list[_Waiting] = []

    def images(self) -> Iterator[bytes]:
        late, earlier = [], _left_out_earlier(self._dataset.fields)
        for image in self._dataset.images:
            earlier.pop(image.name, None)
            is_kept = self._is_kept(image)
            if image.overall_status != "ok":
                self._list_apart(image, is_kept)
            if not is_kept:
                self._losses.left_out += 1
                continue
            if not (image.shape or image.record):  # annotations on an image that was never listed
                self._add_annotations(image, None)
                continue
            keeps_id = self._image_ids.keep(image.record)
            entry = _image_entry(image, keeps_id)
            self._add_annotations(image, entry)
            if keeps_id:
                yield json_bytes(entry)
            elif self._dataset.fields:  # a new id must be none of the imported ones still to come
                late.append(entry)
            else:
                yield self._numbered(entry)
        yield from map(self._numbered, late)
        self._unfinished.writelines(json_bytes(entry) + b"\n" for entry in earlier.values())

    def annotations(self) -> Iterator[bytes]:
        for _, offset, needs_id, image in sorted(self._waiting, key=lambda each: each[:2]):
            ids = {"id": self._annotation_ids.new()} if needs_id else {}
            ids |= {"image_id": image["id"]} if image else {}
            self._spool.seek(offset)
            line = self._spool.readline().rstrip()
            yield json_bytes(ids)[:-1] + b"," + line[1:] if ids else line

    def _numbered(self, entry: Record) -> bytes:
        entry["id"] = self._image_ids.new()
        return json_bytes(entry)

    def _is_kept(self, image: Image) -> bool:
        """Whether the image can go out without an object in it passing for background.

        In `coco`, a record that marks nothing fails alone, and imported masks always go back.
        """
        if image.overall_status == "ok" or self._as_polygons or image.status == "pending":
            return image.overall_status == "ok"
        lacking = [item for item in image.items if item.status != "ok" and not _has_own_mask(item)]
        if not lacking:
            return bool(image.items) or bool(image.record and "id" in image.record)
        is_awaited = any(i.status == "pending" or i.box or i.point or i.source for i in lacking)
        return image.status == "ok" and not is_awaited and len(lacking) < len(image.items)

    def _list_apart(self, image: Image, is_kept: bool) -> None:
        """An image that is left out takes its imported records with it, so that none is lost."""
        entry = {"file_name": image.name, "status": image.overall_status, "left_out": not is_kept}
        records = [item.record for item in image.items if item.record and not is_kept]
        extras: Record = {"error": image.first_error, "maskwright_id": image.id}
        extras |= {"image": None if is_kept else image.record, "annotations": records}
        entry |= {key: value for key, value in extras.items() if value}
        self._unfinished.write(json_bytes(entry) + b"\n")

    def _add_annotations(self, image: Image, image_entry: Record | None) -> None:
        keeps_image_id = image_entry is None or image_entry["id"] is not None
        for item in image.items:
            if (entry := self._annotation(item)) is None:
                continue
            needs_id = not self._annotation_ids.keep(entry)
            if needs_id and (id := entry.pop("id", None)) is not None:
                entry["original_id"] = id
            if not keeps_image_id:
                entry.pop("image_id", None)
            on = None if "image_id" in entry else image_entry
            position = inf if item.position is None else item.position
            self._waiting.append(_Waiting(position, self._spool.tell(), needs_id, on))
            self._spool.write(json_bytes(entry) + b"\n")

    def _annotation(self, item: Item) -> Record | None:
        record, facts = item.record or {}, item.facts()
        runs = item.runs() if item.status == "ok" else None
        if runs is None:
            return _with_facts(record, facts, False) if "image_id" in record else None
        area, box = rle.area_and_box(runs)
        if not area:
            return None
        is_mended = not _is_as_given(item, runs)
        entry = record | self.categories.fields_for(item)
        form = record["segmentation"] if has_segmentation(record) else None
        wants_polygons = self._as_polygons or (is_mended and isinstance(form, list))
        if wants_polygons and (is_mended or not _is_polygons(form)):
            entry["segmentation"], jaccard = _as_polygons(runs)
            self._losses.count_polygon(jaccard)
            facts |= {"polygon_jaccard": round(jaccard, 6)} if jaccard < 1 else {}
        elif is_mended:
            is_listed = isinstance(form, dict) and isinstance(form.get("counts"), list)
            entry["segmentation"] = rle.uncompressed(runs) if is_listed else runs
        if is_mended:
            # A box that asked for a mask is the user's own, and stays.
            entry |= {"area": area} | ({} if form is None and record.get("bbox") else {"bbox": box})
        if "id" not in record or self._as_polygons:  # trainers need these, and results lack them
            entry |= {
                k: entry.get(k, v) for k, v in [("area", area), ("bbox", box), ("iscrowd", 0)]
            }
        if "image_id" not in record:
            facts |= {"given_box": item.box} if item.box else {}
            facts |= {"given_point": item.point} if item.point else {}
        if item.score is not None:
            entry.setdefault("score", round(item.score, 4))
        return _with_facts(entry, facts, is_mended)


def _left_out_earlier(fields: Record) -> dict[str, Record]:
    """What the export that this data set was read from had listed apart, by name."""
    listed = fields.get("unfinished")
    entries = (
        [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
    )
    return {str(entry.get("file_name")): entry for entry in entries if entry.get("left_out")}


def _image_entry(image: Image, keeps_id: bool) -> Record:
    entry = dict(image.record or {})
    if not keeps_id:
        own = {} if entry.get("id") is None else {"original_id": entry["id"]}
        entry |= {"id": None, "file_name": image.name} | own
    if image.shape and not (entry.get("width") and entry.get("height")):
        entry |= {"width": image.shape[1], "height": image.shape[0]}
    if image.id:
        entry["maskwright_id"] = image.id
    if image.split and not side_named([entry.get("split")]):
        entry["maskwright_split" if "split" in entry else "split"] = image.split
    if image.missed is not None:
        entry["probably_missed"] = round(image.missed, 2)
        entry["unlike_examples"] = image.is_unlike_examples
    if image.record:
        return entry
    is_one_object = len(image.items) == 1 and image.items[0].annotation is None
    return entry | (image.items[0].facts() if is_one_object else {"status": image.status})


def _with_facts(entry: Record, facts: Record, is_mended: bool) -> Record:
    """Our fields replace those of an earlier export, and stand aside for anyone else's."""
    if "quality_basis" not in entry:
        return entry | {"maskwright_" * (key in entry) + key: facts[key] for key in facts}
    stale = (*FACTS, "polygon_jaccard") if is_mended else _RATING
    own = {key: f"maskwright_{key}" if f"maskwright_{key}" in entry else key for key in stale}
    kept = {key: value for key, value in entry.items() if key not in own.values()}
    fresh = {own.get(key, key): value for key, value in facts.items()}
    return kept | {key: value for key, value in fresh.items() if key not in kept}


def _has_own_mask(item: Item) -> bool:
    return item.record is not None and has_segmentation(item.record)


def _is_as_given(item: Item, runs: rle.Rle) -> bool:
    if item.record is None or not has_segmentation(item.record):
        return False
    if item.source == GIVEN:
        return True
    with suppress(InvalidInput):  # a person may have passed it unchanged
        shape = runs["size"][0], runs["size"][1]
        return draw(item.record["segmentation"], item.record.get("bbox"), shape) == runs
    return False


def _is_polygons(form: Any) -> bool:
    """Whether it is in the form that every trainer reads."""
    return isinstance(form, list) and all(isinstance(r, list) and len(r) >= 6 for r in form)


def _as_polygons(runs: rle.Rle) -> tuple[list[list[float]], float]:
    """The polygons, and their Jaccard index with the mask when pycocotools draws them."""
    rings = [ring.round(1) for ring in polygons.trace(rle.decode_crop(runs), NEAR, FAR)]
    drawn = draw_rings(rings, (runs["size"][0], runs["size"][1]))
    jaccard = float(coco_masks.iou([drawn], [runs], [False])[0, 0])
    return [ring.ravel().tolist() for ring in rings], jaccard
