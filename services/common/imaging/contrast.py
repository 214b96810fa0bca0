"""Bring pixel values of any depth to 8 bits, judging only by the values themselves.

A well-exposed image keeps its levels. Any other is stretched over the range of its data, so that
a dim, a 12-bit and a floating-point copy of one scene all become much the same picture.
"""

from math import ceil
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

WELL_EXPOSED = 2 / 3  # the share of full scale that the data must span
FULL_SCALES = (1, 255, 1023, 4095, 16383, 65535)
SAMPLE_SIDE = 1024
STRIP_VALUES = 2**20  # converted at a time, so that no floating-point copy of the image is made

Range = tuple[float, float]


def to_8_bit(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Scale (rows, columns, channels) values. All channels share one scale, which keeps hues."""
    low, high = _display_range(values)
    if values.dtype == np.uint8:
        if (low, high) == (0, 255):
            return values
        table = _scale(np.arange(256), low, high)
        return np.asarray(cv2.LUT(values, table)).reshape(values.shape)
    scaled = np.empty(values.shape, np.uint8)
    for rows in strips(values):
        scaled[rows] = _scale(values[rows], low, high)
    if values.dtype.kind == "f":
        _fill_missing(scaled, values)
    return scaled


def strips(values: NDArray[Any]) -> list[slice]:
    rows = max(1, STRIP_VALUES // values[0].size)
    return [slice(top, top + rows) for top in range(0, len(values), rows)]


def _fill_missing(scaled: NDArray[np.uint8], values: NDArray[Any]) -> None:
    """Give each pixel that has no value the median of its surroundings."""
    if gaps := [rows for rows in strips(values) if not np.isfinite(values[rows]).all()]:
        median = _median(scaled)
        for rows in gaps:
            np.copyto(scaled[rows], median[rows], where=~np.isfinite(values[rows]))


def _scale(values: NDArray[Any], low: float, high: float) -> NDArray[np.uint8]:
    with np.errstate(over="ignore", invalid="ignore"):
        levels = np.subtract(values, low, dtype=np.float64)
        levels *= 255 / (high - low)
    levels += 0.5
    np.fmin(np.fmax(levels, 0, out=levels), 255, out=levels)  # NaN gives 0
    return np.asarray(levels, np.uint8)


def _display_range(values: NDArray[Any]) -> Range:
    """The values that become black and white."""
    step = ceil(max(values.shape[:2]) / SAMPLE_SIDE)
    sample = _finite(np.ascontiguousarray(values[::step, ::step]))
    low, high = _range_of_regions(sample)
    if not _is_well_exposed(low, high, values):
        if (sample == sample[0, 0]).all():
            # A speck on a blank field can fall between the samples.
            sample = _finite(_extremes(values))
            if (sample == sample[0, 0]).all():
                return _unstretched(high, values)
        low, high = _widen_to_detail(sample, low, high)
    return _unstretched(high, values) if _is_well_exposed(low, high, values) else (low, high)


def _extremes(values: NDArray[Any]) -> NDArray[Any]:
    """An image of two pixels: the least and the greatest finite values of each channel."""
    ends = []
    for rows in strips(values):
        strip = values[rows]
        if values.dtype.kind == "f":
            strip = np.where(np.isfinite(strip), strip, np.nan)
        ends += [np.fmin.reduce(strip, axis=(0, 1)), np.fmax.reduce(strip, axis=(0, 1))]
    return np.array([[np.fmin.reduce(ends), np.fmax.reduce(ends)]])


def _finite(values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype.kind != "f" or (finite := np.isfinite(values)).all():
        return values
    return np.where(finite, values, np.median(values[finite]) if finite.any() else 0)


def _range_of_regions(sample: NDArray[Any]) -> Range:
    """A median filter drops hot pixels but keeps a small object, which a percentile would not."""
    if min(sample.shape[:2]) >= 16:
        with np.errstate(over="ignore"):
            filterable = sample if sample.dtype == np.uint8 else _finite(sample.astype(np.float32))
        sample = _median(filterable)[2:-2, 2:-2]
    return float(sample.min()), float(sample.max())


def _widen_to_detail(sample: NDArray[Any], low: float, high: float) -> Range:
    """Take in the fine detail that the median removed, short of outliers."""
    span = high - low
    if span == 0:
        return float(sample.min()), float(sample.max())
    ordinary = sample[(sample >= low - span) & (sample <= high + span)]
    darkest, brightest = np.percentile(ordinary.astype(np.float64), [0.1, 99.9])
    return min(low, float(darkest)), max(high, float(brightest))


def _median(values: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(cv2.medianBlur(values, 5)).reshape(values.shape)


def _full_scale(high: float, values: NDArray[Any]) -> float:
    if values.dtype == np.uint8:
        return 255
    return next((scale for scale in FULL_SCALES if high <= scale), high)


def _unstretched(high: float, values: NDArray[Any]) -> Range:
    """Dropping the low bits undoes both of the usual ways to deepen 8-bit levels, exactly."""
    full = _full_scale(high, values)
    if full not in FULL_SCALES[1:]:
        return 0, full
    step = (full + 1) / 256
    return (step - 1) / 2, full - (step - 1) / 2


def _is_well_exposed(low: float, high: float, values: NDArray[Any]) -> bool:
    return low >= 0 and high - low >= WELL_EXPOSED * _full_scale(high, values)
