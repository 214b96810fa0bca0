"""The report's pictures of whole images, with every object outlined in its category's colour."""

import base64
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from ..common.choices import DEFAULT_CATEGORY
from ..common.errors import InvalidInput
from ..common.formats.datasets.model import Image
from ..common.imaging.previews import Colour, Shown, as_jpeg, colour_of, draw_objects
from ..common.masks import rle
from .examples import picture_of
from .folder_runs import threads_for
from .inputs import Workload
from .searches import expected_errors

MOST_CARDS = 120  # about 8 MB
JPEG_QUALITY = 75


class Card(NamedTuple):
    image: Image
    counts: list[tuple[str, int]]
    jpeg: str  # in base64


class Cards(NamedTuple):
    shown: list[Card]
    images: int
    counts: list[tuple[str, int]]  # over every image
    colours: dict[str, Colour]


def cards_for(workload: Workload, threads: int) -> Cards | None:
    """The next examples first, then those most in doubt. None where each image has one object."""
    images = [image for image in workload.images if image.status == "ok" and image.path]
    if not any(image.items[1:] or image.missed is not None for image in images):
        return None
    counts = _counts(images)
    colours = {category: colour_of(number) for number, (category, _) in enumerate(counts)}

    def urgency(image: Image) -> tuple[bool, bool, float]:
        doubt = expected_errors(image) + sum(bool(item.problem) for item in image.items)
        return image.name in workload.next_examples, image.is_unlike_examples, doubt

    def card(image: Image) -> Card:
        masks = [
            Shown(rle.decode_patch(runs), colour=colours[item.category or DEFAULT_CATEGORY])
            for item in image.items
            if item.status == "ok" and (runs := item.runs())
        ]
        try:
            drawn = draw_objects(picture_of(image).working, masks)
            jpeg = base64.b64encode(as_jpeg(drawn, JPEG_QUALITY)).decode()
        except InvalidInput:  # the file has gone since it was rated
            jpeg = ""
        return Card(image, _counts([image]), jpeg)

    shown = sorted(images, key=urgency, reverse=True)[:MOST_CARDS]
    with ThreadPoolExecutor(threads_for(shown, threads)) as pool:
        return Cards(list(pool.map(card, shown)), len(images), counts, colours)


def _counts(images: Sequence[Image]) -> list[tuple[str, int]]:
    items = (item for image in images for item in image.items if item.status == "ok")
    return Counter(item.category or DEFAULT_CATEGORY for item in items).most_common()
