"""COCO run-length masks: column-major runs that start with the background.

pycocotools decodes runs that stop short into uninitialised memory, so the codec is written here
and tested against it. The work is proportional to the object's box, not to the image. Most masks
are so small that their time goes by the number of NumPy calls.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_masks
from typing_extensions import TypedDict

from ..errors import InvalidInput, TooLarge
from ..limits import MAX_RLE_LENGTH, check_shape
from .geometry import Mask, Shape, WholeBox, bounding_box, check_mask_shape
from .patch import MaskPatch

Runs = NDArray[np.int64]

# A number is written five bits a character, lowest first, from "0" up.
_FIRST_CHARACTER = ord("0")
_CONTINUES = 0x20
_SIGN = 0x10
_MAX_DIGITS = 7
_OUTGROWN = _SIGN << 5 * np.arange(_MAX_DIGITS)  # the magnitudes that need a further digit
_WRITTEN = re.compile(rb"(?:[P-o]{0,%d}+[0-O])++" % (_MAX_DIGITS - 1))
# What each character adds at its place. A number's last one carries the sign.
_DIGITS = np.array([n % 32 - 32 * (_SIGN <= n < _CONTINUES) for n in range(-_FIRST_CHARACTER, 64)])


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
    mask, crop = np.zeros((height, width), bool), _crop_of(runs, height)
    mask[crop.window] = crop.mask
    return mask


def decode_crop(rle: Mapping[str, Any], shape: Shape | None = None) -> Crop:
    runs, (height, _) = _read_runs(rle, shape)
    return _crop_of(runs, height)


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


def area(rle: Rle) -> int:
    """The pixel count of runs that are our own, or have been `checked`."""
    return int(coco_masks.area(rle))


def area_and_box(rle: Mapping[str, Any], shape: Shape | None = None) -> tuple[int, WholeBox]:
    """The pixel count and the tight box, without decoding."""
    runs, (height, _) = _read_runs(rle, shape)
    return int(runs[1::2].sum()), _spans(runs, height)[2]


def runs_between(edges: Runs, total: int) -> Runs:
    """The lengths into which these ascending places cut `total`."""
    bounds = np.concatenate(([0], edges, [total]))
    return bounds[1:] - bounds[:-1]


def alternate(runs: Runs) -> Mask:
    """The flat pixels of runs."""
    values = np.zeros(len(runs), bool)
    values[1::2] = True
    return values.repeat(runs)


def _runs_of(part: Mask, left: int, top: int, shape: Shape) -> Runs:
    height, width = shape
    if not part.size:
        return np.array([height * width])
    columns = cv2.copyMakeBorder(
        cv2.transpose(part.view(np.uint8)), 0, 0, 1, 1, cv2.BORDER_CONSTANT
    )
    flat = columns.ravel()
    [changes] = (flat[1:] != flat[:-1]).nonzero()
    edges = (
        changes + changes // columns.shape[1] * (height - columns.shape[1]) + left * height + top
    )
    if len(part) == height:
        # A run that ends at the foot of one column and starts again at the head of the next is one.
        seams = np.flatnonzero(edges[1:] == edges[:-1])
        edges = np.delete(edges, np.concatenate([seams, seams + 1]))
    return runs_between(edges[edges < height * width], height * width)


def _spans(runs: Runs, height: int) -> tuple[Runs, Runs, WholeBox]:
    """The columns and rows of the first and the last pixel of each run in the object; its box."""
    ends = runs[: len(runs) // 2 * 2].cumsum().reshape(-1, 2)
    if not runs[1::2].all():
        ends = ends[runs[1::2] > 0]
    ends[:, 1] -= 1
    columns, rows = np.divmod(ends, height)
    if not ends.size:
        return columns, rows, (0, 0, 0, 0)
    wraps = (columns[:, 0] != columns[:, 1]).any()
    top, bottom = (0, height - 1) if wraps else (int(rows.min()), int(rows.max()))
    left, right = int(columns[0, 0]), int(columns[-1, 1])
    return columns, rows, (left, top, right - left + 1, bottom - top + 1)


def _crop_of(runs: Runs, height: int) -> Crop:
    columns, rows, (left, top, across, down) = _spans(runs, height)
    if not across:
        return Crop(np.zeros((0, 0), bool), 0, 0)
    edges = columns * down + rows - (left * down + top)
    edges[:, 1] += 1
    values = alternate(runs_between(edges.ravel(), across * down)).view(np.uint8)
    return Crop(cv2.transpose(values.reshape(across, down)).view(bool), left, top)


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
    if (runs >> 32).any():  # below zero, or too long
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
    numbers = runs.astype(np.int32)
    numbers[3:] -= runs[1:-2]  # from the fourth on, each is relative to the last run of its colour
    further = _OUTGROWN.searchsorted(np.maximum(numbers, ~numbers), side="right")[:, None]
    places = np.arange(further.max() + 1, dtype=np.int32)
    digits = (numbers[:, None] >> 5 * places).astype(np.uint8) & 0x1F
    digits += (places < further) * np.uint8(_CONTINUES)
    return np.asarray(digits[places <= further] + _FIRST_CHARACTER).tobytes().decode()


def _decompress(text: bytes) -> Runs:
    if not _WRITTEN.fullmatch(text):
        raise _invalid("The mask's counts are not COCO compressed RLE.")
    characters = np.frombuffer(text, np.uint8)
    [ends] = (characters < _FIRST_CHARACTER + _CONTINUES).nonzero()
    starts = np.concatenate(([0], ends[:-1] + 1))
    places = np.arange(len(text)) - starts.repeat(ends - starts + 1)
    runs = np.add.reduceat(_DIGITS.take(characters) << 5 * places, starts)
    runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()
    return runs


def _invalid(message: str) -> InvalidInput:
    return InvalidInput(message, code="invalid_mask")
