"""Label Studio's brush RLE, which is unrelated to COCO's.

It is a stream of bits over the row-major RGBA buffer, whose alpha channel is the mask. A header
gives the number of values, the bits in a value, and four widths for run lengths. Each record then
has a repeat flag, the choice of a width, the length less one, and one value or that many.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import InvalidInput, TooLarge
from ..limits import MAX_RLE_LENGTH, check_shape
from ..masks.geometry import Mask, Shape

_CHANNELS = 4
_VALUE_BITS = 8
_LENGTH_BITS = (3, 4, 8, 16)
_LONGEST_RUN = 2 ** _LENGTH_BITS[-1]


def encode(mask: Mask) -> list[int]:
    flat = mask.astype(bool, copy=False).ravel()
    starts = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1])
    runs = np.diff(starts, append=flat.size) * _CHANNELS
    pieces = -(-runs // _LONGEST_RUN)
    lengths = np.full(pieces.sum(), _LONGEST_RUN)
    lengths[np.cumsum(pieces) - 1] = runs - (pieces - 1) * _LONGEST_RUN
    choices = np.searchsorted(1 << np.array(_LENGTH_BITS), lengths)
    widths = np.take(_LENGTH_BITS, choices)
    values = np.repeat(flat[starts], pieces) * 255
    records = ((0b100 | choices) << widths | lengths - 1) << _VALUE_BITS | values
    header = [flat.size * _CHANNELS, _VALUE_BITS - 1, *(bits - 1 for bits in _LENGTH_BITS)]
    fields = np.concatenate([header, records]).astype(">u4")
    field_bits = np.concatenate([[32, 5, 4, 4, 4, 4], 3 + widths + _VALUE_BITS])
    bits = np.unpackbits(fields.view(np.uint8)).reshape(-1, 32)
    stream = bits[np.arange(32) >= 32 - field_bits[:, None]]
    padded = np.append(stream, np.uint8(0))  # as Label Studio does, even on a whole byte
    return list(np.packbits(padded).tobytes())


def decode(data: Sequence[int], shape: Shape) -> Mask:
    """Pixels that are at least half as opaque as the most opaque one, since strokes are soft."""
    check_shape(*shape)
    stream = _BitStream(data)
    total = stream.take(32)
    if total != shape[0] * shape[1] * _CHANNELS:
        raise InvalidInput(
            f"The brush mask has {total // _CHANNELS} pixels, "
            f"but the image is {shape[1]} x {shape[0]}.",
            code="wrong_mask_size",
        )
    value_bits = stream.take(5) + 1
    length_bits = [stream.take(4) + 1 for _ in range(4)]
    values: list[int] = []
    ends = [0]
    while ends[-1] < total:
        repeats, choice = divmod(stream.take(3), 4)
        start = ends[-1]
        end = start + stream.take(length_bits[choice]) + 1
        if end > total:
            raise _invalid("its runs pass the end of the image")
        for stop in [end] if repeats else range(start + 1, end + 1):
            values.append(stream.take(value_bits))
            ends.append(stop)
    alphas = np.diff(np.array(ends) // _CHANNELS)  # how many of each run's values are alpha
    opacity = np.array(values)
    return np.repeat(opacity > opacity[alphas > 0].max() // 2, alphas).reshape(shape)


def region(mask: Mask, label: str) -> dict[str, Any]:
    """A result for `<BrushLabels name="mask" toName="image">`."""
    return {
        "id": "mask",
        "from_name": "mask",
        "to_name": "image",
        "type": "brushlabels",
        "original_width": mask.shape[1],
        "original_height": mask.shape[0],
        "image_rotation": 0,
        "value": {"format": "rle", "rle": encode(mask), "brushlabels": [label]},
    }


class _BitStream:
    def __init__(self, data: Sequence[int]) -> None:
        if not isinstance(data, list | tuple | bytes):
            raise _invalid("it is not a list of bytes")
        if len(data) > MAX_RLE_LENGTH:
            raise TooLarge(f"The brush mask is past the limit of {MAX_RLE_LENGTH:,} bytes.")
        try:
            self._bytes = bytes(data)
        except (TypeError, ValueError) as error:
            raise _invalid("it is not a list of bytes") from error
        self._position = 0

    def take(self, bits: int) -> int:
        first = self._position >> 3
        self._position += bits
        stop = (self._position + 7) >> 3
        if stop > len(self._bytes):
            raise _invalid("it stops before the end of the image")
        return int.from_bytes(self._bytes[first:stop]) >> (-self._position & 7) & (1 << bits) - 1


def _invalid(cause: str) -> InvalidInput:
    return InvalidInput(f"The mask is not Label Studio brush RLE: {cause}.", code="invalid_mask")
