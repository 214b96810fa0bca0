"""COCO run-length masks: column-major runs that start with the background.

pycocotools decodes runs that stop short into uninitialised memory, so the codec is written here
and tested against it. The work is proportional to the object's box, not to the image.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypedDict

from ..errors import InvalidInput, TooLarge
from ..limits import MAX_RLE_LENGTH, check_shape
from .geometry import Mask, Shape, bounding_box, check_mask_shape
from .patch import MaskPatch

Runs = NDArray[np.int64]

# A number is written five bits a character, lowest first, from "0" up.
_FIRST_CHARACTER = ord("0")
_CONTINUES = 0x20
_SIGN = 0x10
_MAX_DIGITS = 7


class Rle(TypedDict):
    size: list[int]  # height, width
    counts: str


class Crop(NamedTuple):
    """The pixels of a mask within a window of its image. Nothing outside it is set."""

    mask: Mask
    left: int
    top: int

    @property
    def window(self) -> tuple[slice, slice]:
        rows, columns = self.mask.shape
        return slice(self.top, self.top + rows), slice(self.left, self.left + columns)

    def tight(self) -> "Crop":
        x, y, width, height = bounding_box(self.mask) if self.mask.size else (0, 0, 0, 0)
        if not width:
            return Crop(np.zeros((0, 0), bool), 0, 0)
        return Crop(self.mask[y : y + height, x : x + width], self.left + x, self.top + y)

    def padded(self, margin: int, shape: Shape) -> "Crop":
        """With a margin of background, as far as the image reaches."""
        rows, columns = self.window
        above, before = min(margin, rows.start), min(margin, columns.start)
        below, after = min(margin, shape[0] - rows.stop), min(margin, shape[1] - columns.stop)
        mask = np.pad(self.mask, ((above, below), (before, after)))
        return Crop(mask, self.left - before, self.top - above)


def encode(mask: Mask | MaskPatch) -> Rle:
    """Compress a mask, or a patch at the full size of its image."""
    if isinstance(mask, MaskPatch):
        return encode_crop(Crop(*mask.render_part()), mask.image_shape)
    return encode_crop(Crop(mask.astype(bool, copy=False), 0, 0).tight(), mask.shape)


def encode_crop(crop: Crop, shape: Shape) -> Rle:
    return {"size": list(shape), "counts": _compress(_runs_of(*crop, shape))}


def uncompressed(rle: Rle) -> dict[str, list[int]]:
    """The form that COCO uses for crowds, with the runs as a list."""
    return {"size": rle["size"], "counts": _read_runs(rle, None)[0].tolist()}


def decode(rle: Mapping[str, Any], shape: Shape | None = None) -> Mask:
    """Read compressed or uncompressed runs, which must add up and, if given, have `shape`."""
    runs, (height, width) = _read_runs(rle, shape)
    mask = np.zeros((height, width), bool)
    columns, left = _occupied_columns(runs, height)
    mask[:, left : left + columns.shape[1]] = columns
    return mask


def decode_crop(rle: Mapping[str, Any], shape: Shape | None = None) -> Crop:
    runs, (height, _) = _read_runs(rle, shape)
    return Crop(*_occupied_columns(runs, height), 0).tight()


def decode_patch(rle: Mapping[str, Any], shape: Shape | None = None) -> MaskPatch:
    crop = decode_crop(rle, shape)
    size = int(rle["size"][0]), int(rle["size"][1])
    mask, left, top = crop.padded(2, size)
    return MaskPatch.of(mask, size, (left, top, mask.shape[1], mask.shape[0]))


def checked(rle: Mapping[str, Any], shape: Shape | None = None) -> Rle:
    """Runs from outside, as `encode` would give them."""
    runs, size = _read_runs(rle, shape)
    if runs[1:].all():
        return {"size": list(size), "counts": _compress(runs)}
    return encode_crop(decode_crop(rle), size)


def area_and_box(
    rle: Mapping[str, Any], shape: Shape | None = None
) -> tuple[int, tuple[int, int, int, int]]:
    """The pixel count and the tight box, without decoding."""
    runs, (height, _) = _read_runs(rle, shape)
    lengths = runs[1::2]
    last = (np.cumsum(runs)[1::2] - 1)[lengths > 0]
    if not last.size:
        return 0, (0, 0, 0, 0)
    first_column, first_row = np.divmod(last + 1 - lengths[lengths > 0], height)
    last_column, last_row = np.divmod(last, height)
    wraps = (first_column != last_column).any()
    top, bottom = (0, height - 1) if wraps else (int(first_row.min()), int(last_row.max()))
    left, right = int(first_column[0]), int(last_column[-1])
    return int(lengths.sum()), (left, top, right - left + 1, bottom - top + 1)


def _runs_of(part: Mask, left: int, top: int, shape: Shape) -> Runs:
    height, width = shape
    if not part.size:
        return np.array([height * width])
    columns = cv2.copyMakeBorder(
        cv2.transpose(part.view(np.uint8)), 0, 0, 1, 1, cv2.BORDER_CONSTANT
    )
    flat = columns.ravel()
    column, row = np.divmod(np.flatnonzero(flat[1:] != flat[:-1]), columns.shape[1])
    edges = (column + left) * height + row + top
    # A run that ends at the foot of one column and starts again at the head of the next is one.
    seams = np.flatnonzero(edges[1:] == edges[:-1])
    edges = np.delete(edges, np.concatenate([seams, seams + 1]))
    return np.diff(edges[edges < height * width], prepend=0, append=height * width)


def _occupied_columns(runs: Runs, height: int) -> tuple[Mask, int]:
    """The columns from the first to the last that the object touches, and where they start."""
    runs = runs[: len(runs) // 2 * 2].copy()
    if not runs[1::2].any():
        return np.zeros((height, 0), bool), 0
    left, runs[0] = divmod(int(runs[0]), height)
    runs = np.append(runs, -runs.sum() % height)
    values = np.repeat((np.arange(len(runs)) % 2).astype(np.uint8), runs)
    return cv2.transpose(values.reshape(-1, height)).view(bool), left


def _read_runs(rle: Mapping[str, Any], shape: Shape | None) -> tuple[Runs, Shape]:
    match rle:
        case {"size": [_, _] as size, "counts": str() | bytes() | list() as counts}:
            height, width = _whole_numbers(size, "size").tolist()
            check_mask_shape((height, width), shape)
            check_shape(height, width)
        case _:
            raise _invalid('A mask must be COCO RLE: {"size": [height, width], "counts": "..."}.')
    if len(counts) > MAX_RLE_LENGTH:
        raise TooLarge(f"The mask's RLE counts are past the limit of {MAX_RLE_LENGTH:,} in length.")
    pixels = height * width
    if isinstance(counts, list):
        runs = _whole_numbers(counts, "counts")
    else:
        runs = _decompress(counts if isinstance(counts, bytes) else counts.encode(errors="replace"))
    if (runs < 0).any() or (runs >= 2**32).any():
        raise _invalid("The mask's RLE counts hold a run of impossible length.")
    if runs.sum() != pixels:
        raise _invalid(
            f"The mask's RLE runs add up to {runs.sum()} pixels, "
            f"but its size of {width} x {height} has {pixels}."
        )
    return runs, (height, width)


def _whole_numbers(numbers: Sequence[Any], field: str) -> NDArray[np.int64]:
    """Some programs write 60 as 60.0."""
    if not all(isinstance(n, int | float) and 0 <= n < 2**32 and n == int(n) for n in numbers):
        raise _invalid(f"The `{field}` of the mask's RLE must hold whole numbers of pixels.")
    return np.array(numbers, np.int64)


def _compress(runs: Runs) -> str:
    numbers = runs.copy()
    numbers[3:] -= runs[1:-2]  # from the fourth on, each is relative to the last run of its colour
    magnitudes = np.where(numbers < 0, ~numbers, numbers)
    lengths = 1 + np.searchsorted(_SIGN << 5 * np.arange(_MAX_DIGITS), magnitudes, side="right")
    ends = np.cumsum(lengths)
    places = np.arange(ends[-1]) - np.repeat(ends - lengths, lengths)
    digits = np.repeat(numbers, lengths) >> 5 * places & 0x1F | _CONTINUES
    digits[ends - 1] -= _CONTINUES
    return np.asarray(digits + _FIRST_CHARACTER, np.uint8).tobytes().decode()


def _decompress(text: bytes) -> Runs:
    digits = np.frombuffer(text, np.uint8) - np.uint8(_FIRST_CHARACTER)
    ends = np.flatnonzero(digits < _CONTINUES) + 1
    lengths = np.diff(ends, prepend=0)
    if not text or digits.max() > 0x3F or digits[-1] >= _CONTINUES or lengths.max() > _MAX_DIGITS:
        raise _invalid("The mask's counts are not COCO compressed RLE.")
    starts = ends - lengths
    places = np.arange(len(digits)) - np.repeat(starts, lengths)
    runs = np.add.reduceat((digits & 0x1F).astype(np.int64) << 5 * places, starts)
    runs -= np.where(digits[ends - 1] & _SIGN, 1 << 5 * lengths, 0)
    runs[1::2], runs[2::2] = np.cumsum(runs[1::2]), np.cumsum(runs[2::2])
    return runs


def _invalid(message: str) -> InvalidInput:
    return InvalidInput(message, code="invalid_mask")
