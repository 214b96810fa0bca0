"""Checks the images and annotations of a request, and turns them into what a batch takes."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ...allocator.model.entries import NewImage
from ...allocator.model.options import BatchOptions
from ...allocator.store.additions import Addition, check_image_size
from ...common.errors import InvalidInput
from ...common.formats.datasets.coco import check_fields, is_crowd
from ...common.formats.datasets.model import Item, record_text
from ...common.formats.datasets.reading import failing_alone
from ...common.masks import polygons, rle
from ...common.masks.geometry import Shape
from ...common.masks.hints import check_hint
from ...common.messages.annotations import Annotation, Annotations
from ...common.storage.image_records import ImageRecord
from ..context import backend
from .image_schemas import ImageDetails, ImagesRequest, Marking, MissingImage


def read_addition(
    wanted: ImagesRequest, options: BatchOptions, members: list[str] | None = None
) -> Addition:
    """`members` are images that the batch has already, which annotations may also name."""
    ids = [*wanted.images, *(members or ())]
    marked: dict[str, list[Marking]] = defaultdict(list)
    for annotation in wanted.annotations or ():
        marked[annotation.image].append(annotation)
    _check_names(wanted, ids, marked)
    _check_examples(wanted.examples, marked, options)
    needs_annotations = options.objects == "all" and not options.learns
    if needs_annotations and wanted.images and wanted.annotations is None:
        raise InvalidInput(
            "This batch takes its objects from `annotations`. If these images hold none, "
            "send an empty list.",
            code="needs_annotations",
        )
    records = backend().images.get_many(ids)
    for record in records:
        check_image_size(record.name, len(marked[record.id]))
        if options.objects == "one" and marked[record.id][1:]:
            raise InvalidInput(
                f"{record.name} has several annotations, and this batch has one object an image."
            )
    if isinstance(wanted.file_fields, dict):
        check_fields(wanted.file_fields)
    placed = list(_missing_images(wanted.missing_images))
    placed += enumerate(_image(record, marked[record.id], wanted, options) for record in records)
    examples = set(wanted.examples)
    images = [
        replace(image, is_example=True) if image.key in examples else image
        for _, image in sorted(placed, key=lambda pair: pair[0])
    ]
    # Where people and finders choose among the categories, the default is one of them.
    default = options.category if options.has_surveys else None
    named = (each.category or default for each in wanted.annotations or ())
    categories = list(dict.fromkeys(filter(None, [*wanted.categories, *named])))
    return Addition(images, categories, record_text(wanted.file_fields))


def _check_examples(
    examples: list[str], marked: dict[str, list[Marking]], options: BatchOptions
) -> None:
    if options.learns or not examples:
        return
    if options.objects == "all":
        raise InvalidInput(
            "This batch does not look for objects, so it takes no examples. Make one with "
            "`objects: all` and `examples`."
        )
    if not options.adapts:
        raise InvalidInput(
            "Only the adaptive strategy with the neural method learns from examples."
        )
    for image in examples:
        if not any(each.mask or each.polygons for each in marked.get(image, ())):
            raise InvalidInput(
                f"The example {image} needs an annotation with a mask or polygons, since this "
                "batch has one object an image."
            )


def _check_names(wanted: ImagesRequest, ids: list[str], marked: dict[str, list[Marking]]) -> None:
    for commonest, times in Counter(ids).most_common(1):
        if times > 1:
            raise InvalidInput(f"The image {commonest} is listed twice.", code="repeated_image")
    if strangers := set(wanted.examples).difference(ids):
        raise InvalidInput(f"The example {min(strangers)} is not in images.")
    if strangers := {*wanted.hints, *wanted.gold, *wanted.image_details, *marked}.difference(ids):
        raise InvalidInput(
            f"{min(strangers)[:64]!r} has an annotation, details, a hint or a gold mask, but is "
            "not in images."
        )


def _image(
    record: ImageRecord, marked: list[Marking], wanted: ImagesRequest, options: BatchOptions
) -> NewImage:
    hint, gold = wanted.hints.get(record.id), wanted.gold.get(record.id)
    details = wanted.image_details.get(record.id, ImageDetails())
    if marked or options.objects == "all":
        if hint or gold:
            raise InvalidInput(
                f"The objects of {record.name} are annotated or found, so it takes no hint or gold "
                "mask. An item that you accept can serve as gold."
            )
        items = [_annotation(each, record.shape) for each in marked]
        annotations = Annotations(items=items, record=record_text(details.record))
        key = _missing_key(record.name, annotations)
        return NewImage(
            record.id, record.name, record.shape, annotations, split=details.split, replaces=key
        )
    if details.record:
        raise InvalidInput(f"{record.name} has a record, which needs `objects: all`.")
    if hint:
        check_hint(hint.box, hint.point, record.shape)
    known = rle.checked(dict(gold), record.shape) if gold else None
    return NewImage(record.id, record.name, record.shape, None, hint, known, details.split)


def _missing_images(images: list[MissingImage]) -> Iterator[tuple[int, NewImage]]:
    """Each with its place. Twins get a key each: one key's entries are slow to add to."""
    seen = Counter[str]()
    for image in images:
        items = [_annotation(each, None) for each in image.annotations]
        annotations = Annotations(items=items, record=record_text(image.record))
        shared = _missing_key(image.name, annotations)
        key = f"{shared}-{seen[shared]}" if seen[shared] else shared
        seen[shared] += 1
        new = NewImage(
            key, image.name, annotations=annotations, split=image.split, error=image.error
        )
        yield image.after, new


def _missing_key(name: str, annotations: Annotations) -> str:
    """Stands for an image with no file: by its record, or else by its name and objects' records."""
    said = annotations.record or [name, [each.record for each in annotations.items if each.record]]
    return "missing-" + hashlib.sha256(json.dumps(said).encode()).hexdigest()[:24]


def _annotation(given: Marking, shape: Shape | None) -> Annotation:
    """A shape that marks nothing fails its own item, as it does in a file."""
    item = Item(error=given.error)
    if shape:
        with failing_alone(item):
            _take_shape(item, given, shape)
    record = given.record
    if record is None and given.id is not None:
        record = {"id": given.id, "iscrowd": 0}
    return Annotation(
        id=None if given.id is None else str(given.id),
        category=given.category,
        box=item.box,
        point=item.point,
        mask=item.runs(),
        score=given.score,
        is_crowd=isinstance(record, dict) and is_crowd(record),
        error=item.error,
        record=record_text(record),
        position=given.position,
    )


def _take_shape(item: Item, given: Marking, shape: Shape) -> None:
    if given.mask:
        item.take_mask(rle.checked(dict(given.mask), shape))
    elif given.polygons:
        item.take_mask(polygons.fill_runs(given.polygons, shape))
    elif given.point:
        check_hint(None, given.point, shape)
        item.point = given.point
    if given.box:
        with failing_alone(Item() if item.mask else item):  # a mask stands without its box
            item.take_box(given.box, shape)
