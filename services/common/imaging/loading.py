"""The one loader: any image file or array becomes an upright, 8-bit RGB picture."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..errors import InvalidInput, TooLarge
from ..limits import MAX_PROJECTED_PIXELS, check_shape
from ..masks.geometry import Shape
from .contrast import strips, to_8_bit
from .picture import Picture
from .rasters import Raster, RasterFile, open_raster

Source = str | Path | bytes | NDArray[Any]
Plane = int | str  # one plane, counted from 0, or a projection of them all: "max" or "mean"

_QUARTER_TURNS = (5, 6, 7, 8)  # EXIF orientations that swap rows and columns
_FLIPS = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}  # OpenCV's flip code, after any such swap


def load_picture(source: Source, plane: Plane | None = None) -> Picture:
    """Read a path, a file's bytes or an array. `plane` matters only if there are several."""
    values, alpha, _ = load_raster(source, plane)
    if values.dtype == np.bool_:
        values = values * np.uint8(255)
    pixels = np.ascontiguousarray(to_8_bit(values))
    del values  # deep values are the largest thing held, unless `alpha` is a view of them
    if pixels.shape[2] == 1:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
    return Picture(pixels if alpha is None else _flatten(pixels, alpha))


def read_shape(source: str | Path | bytes, plane: Plane | None = None) -> Shape:
    """The upright height and width, from the header alone. Refuses what is past the limits."""
    with open_raster(source) as file:
        rows, columns = file.shape(_chosen_planes(file, plane)[0])
        return (columns, rows) if file.orientation in _QUARTER_TURNS else (rows, columns)


def load_raster(source: Source, plane: Plane | None = None) -> Raster:
    """Upright values at their stored depth."""
    if not isinstance(source, str | Path | bytes):
        return _from_array(np.asarray(source))
    with open_raster(source) as file:
        planes = _chosen_planes(file, plane)
        is_max = parse_plane(plane) == "max"
        raster = file.read(planes[0]) if len(planes) == 1 else _project(file, planes, is_max)
        orientation = file.orientation
    del file  # frees the decoder's own copy before any other is made
    _check_numbers(raster.values)
    values, *others = raster
    return Raster(
        _upright(values, orientation),
        *(None if layer is None else _upright(layer, orientation) for layer in others),
    )


def parse_plane(plane: Plane | None) -> Plane | None:
    """Read a plane as it is typed in an option or a form."""
    text = "" if plane is None else str(plane).strip().lower()
    if text in ("", "max", "mean"):
        return text or None
    if text.isdecimal() and len(text) < 10:
        return int(text)
    raise InvalidInput(f"The plane must be a number from 0, 'max' or 'mean', not {plane!r}.")


def _chosen_planes(file: RasterFile, plane: Plane | None) -> range:
    count, plane = file.plane_count, parse_plane(plane)
    if count == 1:
        planes = range(1)
    elif plane in ("max", "mean"):
        planes = range(count)
    elif isinstance(plane, int) and plane < count:
        planes = range(plane, plane + 1)
    else:
        raise InvalidInput(
            f"The file holds {count} planes ({file.layout}). Choose one with --plane 0 to "
            f"--plane {count - 1}, or project them with --plane max or --plane mean "
            "(in Python and in uploads, the option is `plane`).",
            code="several_planes",
        )
    rows, columns = file.shape(planes[0])
    check_shape(rows, columns)
    if len(planes) * rows * columns > MAX_PROJECTED_PIXELS:
        raise TooLarge(
            f"{count} planes of {columns} x {rows} pixels are past the limit of "
            f"{MAX_PROJECTED_PIXELS // 10**6:,} megapixels for a projection. Choose one plane."
        )
    if any(file.shape(other) != (rows, columns) for other in planes):
        raise InvalidInput("The planes differ in size, so they have no projection. Choose one.")
    return planes


def _project(file: RasterFile, planes: range, is_max: bool) -> Raster:
    """The maximum or the mean, holding two planes at a time."""
    result = file.read(planes[0]).values
    result = result.astype(result.dtype if is_max else np.float32)  # a copy to write into
    combine = np.fmax if is_max else np.add
    for plane in planes[1:]:
        result = _combined(combine, result, file.read(plane).values)
    if not is_max:
        result /= len(planes)
    return Raster(result)


def _combined(combine: np.ufunc, result: NDArray[Any], values: NDArray[Any]) -> NDArray[Any]:
    """In place, unless a later plane has more channels or a deeper type."""
    fits = result.shape == values.shape and np.can_cast(values.dtype, result.dtype)
    return np.asarray(combine(result, values, out=result if fits else None))


def _from_array(array: NDArray[Any]) -> Raster:
    if array.ndim != 2 and not (array.ndim == 3 and 1 <= array.shape[2] <= 4):
        raise InvalidInput(
            "An image array has the shape (rows, columns) or (rows, columns, 1 to 4 channels), "
            f"not {array.shape}. Move the channels last, or choose one plane."
        )
    check_shape(*array.shape[:2])
    _check_numbers(array)
    return Raster.of(array)


def _check_numbers(values: NDArray[Any]) -> None:
    if values.dtype.kind not in "buif":
        raise InvalidInput(f"Pixel values must be real numbers, not {values.dtype}.")


def _upright(values: NDArray[Any], orientation: int) -> NDArray[Any]:
    if values.dtype == np.uint8:  # OpenCV does this several times as fast as a strided copy
        channels = values.shape[2:]
        if orientation in _QUARTER_TURNS:
            values = cv2.transpose(values)
        if orientation in _FLIPS:
            is_a_copy = orientation in _QUARTER_TURNS
            values = cv2.flip(values, _FLIPS[orientation], dst=values if is_a_copy else None)
        return values.reshape(values.shape[:2] + channels)
    if orientation in _QUARTER_TURNS:
        values = values.swapaxes(0, 1)
    if orientation in _FLIPS:
        code = _FLIPS[orientation]
        values = np.flip(values, (0, 1) if code < 0 else code)
    return values


def _flatten(pixels: NDArray[np.uint8], alpha: NDArray[Any]) -> NDArray[np.uint8]:
    """Lay the picture on white, or on black if it is so pale that white would hide it."""
    faintest, strongest = alpha.min(), alpha.max()
    if not faintest < strongest:
        return pixels
    if alpha.dtype != np.uint8:
        deep, alpha = alpha, np.empty(alpha.shape, np.uint8)
        for rows in strips(deep):
            alpha[rows] = np.clip(deep[rows] / np.float32(strongest), 0, 1) * 255
    is_pale = min(cv2.mean(pixels, mask=(alpha > alpha.max() // 2).view(np.uint8))[:3]) > 200
    opacity = cv2.cvtColor(alpha, cv2.COLOR_GRAY2RGB)
    shown = cv2.multiply(pixels, opacity, scale=1 / 255)
    return np.asarray(shown if is_pale else cv2.add(shown, ~opacity, dst=shown))
