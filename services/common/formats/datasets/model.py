"""Images, and the items in each. Every reader makes these, and every writer takes them."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ...errors import InvalidInput
from ...files import read_bytes
from ...imaging.loading import Plane
from ...masks import rle
from ...masks.geometry import Box, Point, Shape
from ...masks.hints import check_hint
from ...masks.patch import MaskPatch
from ..mask_names import without_suffix

Record = dict[str, Any]  # JSON from a user's file, in COCO's words
Status = Literal["ok", "failed", "pending"]

GIVEN = "given"  # the source of a mask that is as it was imported
FACTS = (
    *("status", "error", "quality", "quality_basis", "problem"),
    *("source", "origin", "worker", "review", "suggested_task"),
)


def worst_status(statuses: Collection[str]) -> Status:
    return "failed" if "failed" in statuses else "pending" if "pending" in statuses else "ok"


def record_text(record: Record | str | None) -> str | None:
    """As text, a record keeps what strict JSON cannot hold, such as NaN."""
    return json.dumps(record, separators=(",", ":")) if record else None


@dataclass(slots=True)
class Item:
    """One object. A reader leaves it `ok` with a mask, `pending` with a hint, or `failed`."""

    status: Status = "pending"
    mask: MaskPatch | rle.Rle | None = None  # an empty mask says that there is no object
    category: str | None = None
    # What an imported file said:
    annotation: str | None = None  # its id there, or else its number within the image
    box: Box | None = None
    point: Point | None = None
    score: float | None = None  # the chance that the object is real, where that is in doubt
    record: Record | None = None
    position: int | None = None  # its place in a COCO file, which an export gives back
    # What is known of the mask:
    error: str | None = None
    quality: float | None = None
    interval: tuple[float, float] | None = None  # holds the true quality nine times in ten
    quality_basis: str | None = None  # such as "predicted" or "audited"
    problem: str | None = None  # what looks wrong with it
    source: str | None = None  # "auto", "given", or the kind of task that a person did
    origin: str | None = None  # the method or tool that made it
    worker: str | None = None
    review: str | None = None  # "accepted" or "sent back", by the operator
    suggested_task: str | None = None
    id: str | None = None  # on a server
    mask_path: str | None = None  # where its PNG is, if that has been written already

    def runs(self) -> rle.Rle | None:
        return rle.encode(self.mask) if isinstance(self.mask, MaskPatch) else self.mask

    def crop(self) -> rle.Crop | None:
        """The mask within its tight box, or None if there is no mask or no object."""
        if self.mask is None:
            return None
        if isinstance(self.mask, MaskPatch):
            crop = rle.Crop(*self.mask.render_part()).tight()
        else:
            crop = rle.decode_crop(self.mask)
        return crop if crop.mask.size else None

    def facts(self) -> Record:
        """How good the mask is, and who or what made it."""
        facts = {name: value for name in FACTS if (value := getattr(self, name)) is not None}
        return facts | ({} if self.quality is None else {"quality": round(self.quality, 4)})

    def fail(self, cause: object) -> None:
        self.status, self.error, self.mask = "failed", str(cause), None

    def take_mask(self, runs: rle.Rle) -> None:
        """Hold an imported shape, which must cover something."""
        if not rle.area(runs):
            raise InvalidInput(
                "Its shape covers no pixel: it is empty, lies outside the image, is thinner than "
                "a pixel, or has normalised coordinates.",
                code="invalid_mask",
            )
        self.status, self.mask, self.source = "ok", runs, GIVEN

    def take_box(self, box: Box, shape: Shape) -> None:
        """Hold an imported box, cut to the image."""
        check_hint(box, None, shape)
        x, y, width, height = box
        left, top = max(x, 0), max(y, 0)
        across = min(width + min(x, 0), shape[1] - left)
        down = min(height + min(y, 0), shape[0] - top)
        self.box = float(left), float(top), float(across), float(down)


@dataclass(slots=True)
class Image:
    """An image that is `ok` and has no items holds no object."""

    name: str
    shape: Shape | None = None  # of the upright image; None if the file could not be read
    items: list[Item] = field(default_factory=list)
    status: Status = "ok"  # `pending` while items may be missing from the list
    error: str | None = None
    split: str | None = None  # "train", "val" or "test"
    record: Record | None = None
    path: Path | None = None  # on this machine
    plane: Plane | None = None
    id: str | None = None  # on a server
    url: str | None = None  # where Label Studio can fetch the picture
    # If the computer found its items:
    missed: float | None = None  # how many objects they probably leave out
    is_unlike_examples: bool = False

    @property
    def overall_status(self) -> Status:
        """`ok` once the image and all its items are."""
        return worst_status({self.status, *(item.status for item in self.items)})

    @property
    def first_error(self) -> str | None:
        return self.error or next((item.error for item in self.items if item.error), None)

    def fail(self, cause: object) -> None:
        self.status, self.error = "failed", str(cause)
        for item in self.items:
            item.fail(cause)

    def rows(self) -> list[Item]:
        """Its items, or one that stands for the image if it is unfinished and has none."""
        return self.items or ([] if self.status == "ok" else [Item(self.status, error=self.error)])

    def named_rows(self) -> Iterator[tuple[Item, str]]:
        """Each row with a name for its own file: the image's, or `a-7.png` for one of several."""
        rows = self.rows()
        for number, item in enumerate(rows, 1):
            numbered = f"{without_suffix(self.name)}-{item.annotation or number}.png"
            yield item, numbered if rows[1:2] else self.name


def read_local_file(image: Image) -> bytes:
    if image.path is None:
        raise InvalidInput("Its file is not at hand.")
    return read_bytes(image.path)


@dataclass
class Dataset:
    """A writer goes through `images` once and keeps none, so they may come from a generator."""

    images: Iterable[Image]
    categories: list[str] = field(default_factory=list)  # in order; items may name others
    fields: Record = field(default_factory=dict)  # a COCO file's own, but images and annotations
    read_file: Callable[[Image], bytes] = read_local_file  # for the formats that hold pixels
