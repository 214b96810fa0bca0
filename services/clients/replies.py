"""What `Client` returns: the API's JSON, with its fields as attributes, drawn in a notebook."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from html import escape
from itertools import islice
from typing import Any, Literal

from ..common.errors import MaskwrightError
from ..common.imaging.loading import load_picture
from ..common.imaging.picture import Pixels
from ..common.imaging.previews import SIDE, Shown, as_jpeg_uri, as_png, draw_objects
from ..common.masks import rle
from ..common.masks.geometry import Mask
from .http import Connection

Json = dict[str, Any]

_GALLERY_IMAGES = 12
_GALLERY_SIDE = 360


class Reply(Json):
    """`reply.id` is `reply["id"]`. `/openapi.json` has every field."""

    id: str
    _BRIEF: tuple[str, ...] = ("id",)

    def __init__(self, connection: Connection, fields: Mapping[str, Any]) -> None:
        super().__init__(fields)
        self._connection = connection

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"{type(self).__name__} has no field {name!r}") from None

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{n}={self[n]!r}' for n in self._BRIEF)})"

    def __reduce__(self) -> tuple[type[Json], tuple[Json]]:
        return dict, (dict(self),)  # a copy is plain data, since the connection holds the token


class _Pictured(Reply):
    @cached_property
    def picture(self) -> Pixels:
        """Upright 8-bit RGB, shrunk if the image has more than 4,096 pixels a side."""
        return self._pixels()

    def _pixels(self) -> Pixels:
        return load_picture(self._connection.fetch(self._link())).pixels

    def _link(self) -> str:
        return str(self["url"])

    def _shown(self) -> list[Shown]:
        return []

    def _repr_png_(self) -> bytes | None:
        pixels = self._drawn(self._shown(), SIDE)
        return None if pixels is None else as_png(pixels)

    def _drawn(self, objects: list[Shown], side: int) -> Pixels | None:
        try:
            return draw_objects(self._pixels(), objects, side)
        except (MaskwrightError, RuntimeError):  # it has no picture, or the client is closed
            return None


class _Masked(_Pictured):
    @property
    def mask(self) -> Mask | None:
        """A boolean array of the image's size. `["mask"]` is the same as COCO RLE."""
        return rle.decode(self["mask"]) if self["mask"] else None


class Image(_Pictured):
    name: str
    width: int
    height: int
    _BRIEF = ("id", "name", "width", "height")


class Item(_Masked):
    """One object in one image."""

    image: str | None
    name: str
    category: str
    status: Literal["ok", "pending", "failed"]
    error: str | None
    quality: float | None
    problem: str | None
    source: str
    _BRIEF = ("id", "name", "category", "status", "quality")

    def _link(self) -> str:
        if not self["url"]:
            raise MaskwrightError(f"{self.name} was never uploaded.")
        return str(self["url"])

    def _shown(self) -> list[Shown]:
        mask = self["mask"]
        return [Shown(rle.decode_patch(mask), self.category, self.quality)] if mask else []


class TaskObject(_Masked):
    """One of the objects that a `check` or a `find` shows."""

    category: str
    _BRIEF = ("id", "category")

    def _link(self) -> str:
        return str(self["image"]["url"])

    def _shown(self) -> list[Shown]:
        return [Shown(rle.decode_patch(self["mask"]), self.category)]


class Task(_Masked):
    """A question for a person, with their lease on it."""

    lease: str
    kind: str
    batch: str
    image: Json
    category: str
    instruction: str
    hint: Json | None
    price_seconds: float
    expires_at: float
    _BRIEF = ("id", "kind", "category")

    @property
    def candidates(self) -> list[Mask]:
        return [rle.decode(each) for each in self["candidates"]]

    @property
    def objects(self) -> list[TaskObject]:
        return [TaskObject(self._connection, each) for each in self.get("objects") or ()]

    def _link(self) -> str:
        return str(self.image["url"])

    def _shown(self) -> list[Shown]:
        if objects := self.objects:  # those of a check may lie on several images
            here = [each for each in objects if each["image"]["id"] == self.image["id"]]
            return [shown for each in here for shown in each._shown()]
        masks = enumerate(map(rle.decode_patch, self["candidates"]))
        return [Shown(mask, str(index) if self.kind == "pick" else None) for index, mask in masks]


class Batch(Reply):
    """As it was when it was fetched."""

    name: str
    state: Literal["running", "planned", "done", "cancelled"]
    started: bool
    categories: list[str]
    counts: dict[str, int]
    tasks: dict[str, int]
    budget_seconds: float
    spent_seconds: float
    remaining_seconds: float
    quality: Json | None
    notices: list[str]
    _BRIEF = ("id", "state", "counts")

    @property
    def url(self) -> str:
        """Its page."""
        return f"{self._connection.url}/batches/{self.id}"

    def _repr_html_(self) -> str:
        counts = self.counts
        facts = {
            "state": self.state,
            "images": f"{counts['images']:,}",
            "items": ", ".join(f"{counts[s]:,} {s}" for s in ("ok", "pending", "failed")),
            "quality": f"{self.quality['mean']:.2f}" if self.quality else "not known yet",
            "human time": f"{self.spent_seconds:,.0f} of {self.budget_seconds:,.0f} s",
            "tasks": ", ".join(f"{count:,} {state}" for state, count in self.tasks.items()),
        }
        rows = "".join(
            f'<tr><th style="text-align:left">{name}</th>'
            f'<td style="text-align:left">{escape(value)}</td></tr>'
            for name, value in [*facts.items(), *(("notice", text) for text in self.notices)]
        )
        title = f'<a href="{escape(self.url)}">{escape(self.name or self.id)}</a>'
        return f"<b>Batch {title}</b><table>{rows}</table>"


class Items(list[Item]):
    """A list that a notebook draws as a gallery of its first images."""

    def _repr_html_(self) -> str:
        by_image: dict[str, list[Item]] = {}
        for item in self:
            by_image.setdefault(item.image or item.name, []).append(item)
        figures = "".join(map(_figure, islice(by_image.values(), _GALLERY_IMAGES)))
        count = f"{len(self):,} items on {len(by_image):,} images"
        if len(by_image) > _GALLERY_IMAGES:
            count += f", of which the first {_GALLERY_IMAGES} are shown"
        return f'<p>{count}</p><div style="display:flex;flex-wrap:wrap;gap:8px">{figures}</div>'


def _figure(items: list[Item]) -> str:
    first = items[0]
    pixels = first._drawn([shown for item in items for shown in item._shown()], _GALLERY_SIDE)
    picture = "" if pixels is None else f'<img alt="" src="{as_jpeg_uri(pixels)}">'
    caption = escape(": ".join([first.name, *_troubles(items)]))
    style = f"margin:0;max-width:{_GALLERY_SIDE}px"
    return f'<figure style="{style}">{picture}<figcaption>{caption}</figcaption></figure>'


def _troubles(items: Iterable[Item]) -> list[str]:
    return [item.error or item.status for item in items if item.status != "ok"][:1]
