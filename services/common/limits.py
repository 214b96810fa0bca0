"""Bounds on what is accepted. Each is checked before memory is allocated for the input."""

from .errors import InvalidInput, TooLarge

MAX_PIXELS = 200_000_000
MAX_SIDE = 65_000
MAX_PROJECTED_PIXELS = 2_000_000_000  # over all the planes of a stack
MAX_UPLOAD_BYTES = 512 * 2**20
MAX_BATCH_IMAGES = 100_000
MAX_IMAGE_ITEMS = 5_000
MAX_POLYGON_POINTS = 100_000  # over all the rings of one shape
MAX_POLYGON_CROSSINGS = 10_000_000  # pixel rows that the edges of one shape pass through
MAX_RLE_LENGTH = 8_000_000  # characters, or runs when not compressed


def check_shape(height: int, width: int) -> None:
    """Refuse an image or a mask that has no pixels, or too many."""
    if height < 1 or width < 1:
        raise InvalidInput(f"An image of {width} x {height} pixels is empty.")
    if height * width > MAX_PIXELS or max(height, width) > MAX_SIDE:
        raise too_many_pixels(f"{width} x {height} pixels")


def too_many_pixels(what: str) -> TooLarge:
    return TooLarge(
        f"{what} is past the limit of {MAX_PIXELS // 10**6} megapixels and {MAX_SIDE:,} pixels "
        "a side. Shrink the image, or cut it into tiles."
    )
