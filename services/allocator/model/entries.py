"""An image's place in a batch, and the items that joined with it."""

import json
from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

from ...common.errors import Conflict
from ...common.masks import rle
from ...common.masks.geometry import Shape
from ...common.masks.hints import Hint
from ...common.messages.annotations import Annotation, Annotations
from ...common.values import Value
from .items import GIVEN, Item, MaskVersion


class Entry(Value):
    """It never changes. Annotations that join the same image later get an entry of their own."""

    number: int
    key: str  # the image's id or, if it has no file, a digest of what was said of it
    name: str = ""
    shape: Shape = (0, 0)
    first: int  # the index of its first item
    count: int = 1
    # A blob. Without it, its items are the operator's or the most prominent.
    annotations: str | None = None
    split: str | None = None
    error: str | None = None  # why it has no file
    replaces: str | None = None  # the key that the image had while its file was missing

    @property
    def image(self) -> str | None:
        return None if self.error else self.key

    @property
    def body(self) -> str:
        return self.model_dump_json(exclude_defaults=True)

    @property
    def indices(self) -> range:
        return range(self.first, self.first + self.count)


@dataclass(frozen=True)
class NewImage:
    """An image that is to join a batch."""

    key: str
    name: str = ""
    shape: Shape = (0, 0)
    annotations: Annotations | None = None
    hint: Hint | None = None
    gold: rle.Rle | None = None  # not decoded, since a request may bring a thousand
    split: str | None = None
    error: str | None = None
    replaces: str | None = None  # the key that it would have if its file were missing
    is_example: bool = False
    first_entry: int | None = None  # the number of its first, if the batch has it already

    @property
    def count(self) -> int:
        """An image with no file has an item at least, so that its failure is listed."""
        return max(len(self.annotations.items), bool(self.error)) if self.annotations else 1

    def beyond(self, known: list[Annotation]) -> Self | None:
        """What it adds to an image that the batch has, with the `known` annotations."""
        if self.annotations is None:
            return None
        left, ids, added = Counter(map(_identity, known)), {each.id for each in known}, []
        for annotation in self.annotations.items:
            if left[identity := _identity(annotation)]:
                left[identity] -= 1
            elif annotation.id is not None and annotation.id in ids and not _is_row(annotation):
                raise Conflict(
                    f"{self.name} already has an annotation with the id {annotation.id}, which "
                    "differs from this one. Give this one another id, or make a new batch.",
                    code="annotation_differs",
                )
            else:
                added.append(annotation)
        if any(map(_is_row, added)) and any(left[_identity(e)] for e in known if _is_row(e)):
            raise Conflict(
                f"The annotations of {self.name} differ from those that the batch has, and have no "
                "ids to tell them apart. Only add to the file, or make a new batch.",
                code="annotation_differs",
            )
        return replace(self, annotations=Annotations(items=added)) if added else None

    def items(self, entry: Entry) -> list[Item]:
        blank = Item(
            index=entry.first,
            entry=entry.number,
            image=entry.image or "",
            name=self.name,
            shape=self.shape,
            hint=self.hint,
        )
        if self.annotations is None:
            return [blank]
        annotations = self.annotations.items or [Annotation()] * self.count
        return [
            blank.model_copy(update={"index": index} | self._fields(annotation), deep=True)
            for index, annotation in zip(entry.indices, annotations, strict=True)
        ]

    def _fields(self, annotation: Annotation) -> dict[str, object]:
        fields: dict[str, object] = {"annotation": annotation.id, "category": annotation.category}
        box = annotation.box or (annotation.mask and rle.area_and_box(annotation.mask)[1])
        if box or annotation.point:
            fields["hint"] = Hint(box=box) if box else Hint(point=annotation.point)
        if error := annotation.error or self.error:
            return fields | {"imported": "fault", "error": error, "job_number": 1}
        if annotation.score is not None and not self.is_example:
            fields["real"] = annotation.score
        return fields | {"imported": "mask" if annotation.mask else "hint"}


def take_as_right(item: Item, mask: str) -> None:
    """An example's mask, which needs no rating and nobody's time."""
    sure = MaskVersion(
        mask=mask, origin=GIVEN, source=GIVEN, evidence="particular", quality=1, low=1, high=1
    )
    item.stand(sure)
    item.accepted, item.real, item.first_problem = True, 1, None


def _identity(annotation: Annotation) -> str:
    fields = {"category", "box", "point", "mask"} | (set() if _is_row(annotation) else {"id"})
    return annotation.model_dump_json(include=fields)


def _is_row(annotation: Annotation) -> bool:
    """Whether its id is only its place in a file, which moves as the file grows."""
    return annotation.id is not None and "id" not in json.loads(annotation.record or "{}")
