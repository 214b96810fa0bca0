"""Masks as image files: read however they were saved, written as 0/255 PNG."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..errors import InvalidInput
from ..imaging.loading import Plane, Source, load_raster
from ..imaging.rasters import Raster
from ..masks.geometry import Mask, Shape, check_mask_shape

UNKNOWN = 128  # the level of pixels that a reference leaves undecided
LARGEST_LABEL = 63  # whole numbers that stop here number objects; they are not shades
WHITES = (255, 65535)


def load_mask(source: Source, shape: Shape | None = None, plane: Plane | None = None) -> Mask:
    """Read 0/1, 0/255, labels, a palette, colour on black, alpha, soft edges or a JPEG."""
    return _binarise(_load_levels(source, shape, plane))


def load_reference(source: Source, shape: Shape | None = None) -> tuple[Mask, Mask]:
    """A labelled mask, and the pixels where it is known. Unknown pixels are not in the mask."""
    levels = _load_levels(source, shape)
    known = levels != UNKNOWN if levels.max() == 255 else np.ones(levels.shape, bool)
    return _binarise(levels) & known, known


def to_png(mask: Mask) -> bytes:
    """An 8-bit PNG. A 1-bit file is smaller, but many programs read that back as 0/1."""
    levels = np.multiply(mask, 255, dtype=np.uint8)
    options = [
        cv2.IMWRITE_PNG_COMPRESSION,
        1,
        cv2.IMWRITE_PNG_STRATEGY,
        cv2.IMWRITE_PNG_STRATEGY_RLE,
    ]
    options += [cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE]
    return bytes(cv2.imencode(".png", levels, options)[1])


def _load_levels(source: Source, shape: Shape | None, plane: Plane | None = None) -> NDArray[Any]:
    raster = load_raster(source, plane)
    check_mask_shape((raster.values.shape[0], raster.values.shape[1]), shape)
    levels = _levels(raster)
    return np.nan_to_num(levels) if levels.dtype.kind == "f" else levels


def _levels(raster: Raster) -> NDArray[Any]:
    """One value a pixel, higher on the object."""
    values, alpha, indices = raster
    if alpha is not None and (_varies(alpha) or not alpha.any()):
        return alpha
    if values.shape[2] == 1:
        return values[..., 0] if indices is None else indices
    red, green, blue = np.moveaxis(values, 2, 0)
    brightest: NDArray[Any] = np.maximum(np.maximum(red, green), blue)
    is_grey = (red == green).all() and (red == blue).all()
    if indices is not None and is_grey and (indices == 255 - brightest).all():
        return indices  # ImageJ's inverting table, which shows the object black
    if indices is not None and not (is_grey and _varies(brightest)):
        if not _varies(indices):
            return brightest if is_grey else indices != 0
        is_on_black = _varies(brightest) and brightest.min() == 0
        return np.asarray((brightest if is_on_black else indices) != 0)
    if not is_grey and brightest.min() > brightest.max() / 2 and (values != values[0, 0]).any():
        raise InvalidInput(
            "The mask has no dark or transparent background, so either colour could be the "
            "object. Save it with the object white on black.",
            code="invalid_mask",
        )
    return brightest


def _binarise(levels: NDArray[Any]) -> Mask:
    if levels.dtype == np.bool_:
        return levels
    peak = levels.max()
    if levels.dtype.kind == "f" and peak < 2:  # resampling overshoots 1
        return np.asarray(levels >= 0.5)
    return np.asarray(levels > 0 if _holds_labels(levels, peak) else levels > peak // 2)


def _holds_labels(levels: NDArray[Any], peak: float) -> bool:
    """More than 8 bits are spent on a mask to number many objects, unless it reaches white."""
    if peak <= LARGEST_LABEL:
        return True
    is_whole = levels.dtype.kind != "f" or bool((levels == np.rint(levels)).all())
    return levels.itemsize > 1 and peak not in WHITES and is_whole


def _varies(values: NDArray[Any]) -> bool:
    return bool(values.min() < values.max())
