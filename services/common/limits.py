"""Bounds on what is accepted. Each is checked before memory is allocated for the input."""

from collections.abc import Callable
from contextvars import ContextVar

from .errors import InvalidInput, TooLarge

MAX_PIXELS = 200_000_000
MAX_SIDE = 65_000
MAX_PROJECTED_PIXELS = 2_000_000_000  # over all the planes of a stack
MAX_UNPACKED_BYTES = 1_600_000_000  # a TIFF's page, with one of its compressed strips or tiles
MAX_UPLOAD_BYTES = 512 * 2**20
MAX_JSON_BYTES = 32 * 2**20
MAX_PARSED_BYTES = 640 * 2**20  # what a JSON body may grow to: the longest RLE just fits
MAX_JSON_LISTS = 400_000  # each point of a polygon is one, and they are slow to build
MAX_REQUEST_IMAGES = 100_000
MAX_BATCH_ITEMS = 1_000_000  # and as many images
MAX_CATEGORIES = 20_000
MAX_IMAGE_ITEMS = 5_000
MAX_ONE_OBJECT_EXAMPLES = 48  # more are taken, but only this many are learned from
MAX_POLYGON_POINTS = 100_000  # over all the rings of one shape
MAX_POLYGON_CROSSINGS = 10_000_000  # pixel rows that the edges of one shape pass through
MAX_RLE_LENGTH = 8_000_000  # characters, or runs when not compressed
MAX_DRAWING_SECONDS = 60  # of a processor, on one request's shapes: a few bytes can mark any area

# Told the pixel count of each shape that passes. It may wait, or raise, if memory is short.
before_pixels: ContextVar[Callable[[int], None] | None] = ContextVar("before_pixels", default=None)


def check_shape(height: int, width: int) -> None:
    """Refuse an image or a mask that has no pixels, or too many."""
    if height < 1 or width < 1:
        raise InvalidInput(f"An image of {width} x {height} pixels is empty.")
    if height * width > MAX_PIXELS or max(height, width) > MAX_SIDE:
        raise too_many_pixels(f"{width} x {height} pixels")
    if make_room := before_pixels.get():
        make_room(height * width)


def too_many_pixels(what: str) -> TooLarge:
    return TooLarge(
        f"{what} is past the limit of {MAX_PIXELS // 10**6} megapixels and {MAX_SIDE:,} pixels "
        "a side. Shrink the image, or cut it into tiles."
    )
