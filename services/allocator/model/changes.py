"""Changes to an image's objects as they arrive, from a `find` or the operator."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, NamedTuple

from pydantic import Field, Strict, StrictInt, WithJsonSchema

from ...common.errors import InvalidInput, TooLarge
from ...common.limits import MAX_IMAGE_ITEMS, MAX_PIXELS
from ...common.masks import rle
from ...common.masks.geometry import Box, Shape
from ...common.masks.patch import MaskPatch
from ...common.messages.clicks import MAX_CLICKS
from ...common.values import Choice, Value
from .items import MaskStore
from .surveys import Addition, FindAnswer

MAX_ADDITIONS = 1000
_MOST_PIXELS = 2 * MAX_PIXELS  # in the boxes of all of them

Name = Annotated[str, Field(min_length=1, max_length=200)]
OnOrOff = Annotated[Literal[0, 1], WithJsonSchema({"enum": [0, 1, False, True]})]
Clicks = Annotated[
    list[Annotated[tuple[float, float, OnOrOff], Strict(False)]],
    Field(max_length=MAX_CLICKS, description="Each is x, y, and 1 on the object or 0 off it"),
]


class GivenMask(Value):
    """COCO RLE, compressed or not."""

    size: list[StrictInt] = Field(min_length=2, max_length=2, description="Height and width")
    counts: str | list[StrictInt]

    def decode(self, shape: Shape) -> MaskPatch:
        return rle.decode_patch(dict(self), shape)


class Scene(NamedTuple):
    """What changes may name."""

    shape: Shape
    objects: Mapping[str, tuple[int, str]]  # by id: each one's index and category
    categories: Sequence[str]

    def index_of(self, name: str) -> int:
        if name not in self.objects:
            raise unknown_object(name)
        return self.objects[name][0]

    def category(self, name: str | None, replaced: str | None = None) -> str:
        kept = self.objects[replaced][1] if replaced else None
        if name is None and (kept or len(self.categories) == 1):
            return kept or self.categories[0]
        if name is None or (name != kept and name not in self.categories):
            fault = f"There is no category {name!r}" if name else "An added object has no category"
            listed = ", ".join(self.categories[:20]) + ", ..." * (len(self.categories) > 20)
            raise InvalidInput(f"{fault}. Use one of these: {listed}.", code="unknown_category")
        return name


def unknown_object(name: str) -> InvalidInput:
    return InvalidInput(f"None of the objects shown has the id {name!r}.", code="unknown_object")


class GivenObject(Choice):
    category: Name | None = Field(None, description="Default: the only one, or the replaced one's")
    mask: GivenMask
    clicks: Clicks | None = None
    box: Annotated[Box, Strict(False)] | None = Field(None, description="One that gave the mask")
    replaces: Name | None = Field(None, description="Several that replace one object split it")


class Changes(Choice):
    remove: list[Name] = Field([], max_length=MAX_IMAGE_ITEMS)
    relabel: dict[Name, Name] = Field({}, max_length=MAX_IMAGE_ITEMS, description="By id")
    add: list[GivenObject] = Field([], max_length=MAX_ADDITIONS)

    def made_to(self, scene: Scene, masks: MaskStore, unfinished: bool) -> FindAnswer:
        """Everything is checked before a mask is decoded. What changes nothing is left out."""
        replaces = [scene.index_of(each.replaces) if each.replaces else None for each in self.add]
        removed = dict.fromkeys(map(scene.index_of, self.remove))
        relabel = {
            index: category
            for name, category in self.relabel.items()
            if (index := scene.index_of(name)) not in removed
            and scene.category(category, name) != scene.objects[name][1]
        }
        categories = [scene.category(each.category, each.replaces) for each in self.add]
        self._check_masks(scene.shape)
        added = [
            Addition(
                category=category,
                mask=masks.put(each.mask.decode(scene.shape)),
                clicks=len(each.clicks or ()),
                by_box=each.box is not None,
                replaces=replaced,
            )
            for each, category, replaced in zip(self.add, categories, replaces, strict=True)
        ]
        remove = [index for index in removed if index not in replaces]
        return FindAnswer(remove=remove, relabel=relabel, add=added, unfinished=unfinished)

    def _check_masks(self, shape: Shape) -> None:
        pixels = 0
        for number, each in enumerate(self.add, 1):
            area, (_, _, width, height) = rle.area_and_box(dict(each.mask), shape)
            if not area:
                raise InvalidInput(
                    f"The mask of added object {number} is empty.", code="empty_mask"
                )
            if (pixels := pixels + width * height) > _MOST_PIXELS:
                raise TooLarge(f"The added objects span over {_MOST_PIXELS // 10**6} megapixels.")
